//! The Llama network, with a cache of the tokens that it has read.
//!
//! It is our own and not candle-transformers', whose cache cannot be cut back to a shared prefix, takes twice the
//! memory, and ends at 4,096 tokens.

use std::fs::File;

use candle_core::quantized::gguf_file::{Content, Value};
use rayon::prelude::*;

use crate::Result;
use crate::attention::{Cache, Query};
use crate::gguf::Gguf;
use crate::matrix::Matrix;
use crate::vectors::{add, normalize, rotate};

/// Tokens read at once. It bounds memory, and the wait for a cancellation.
const BATCH: usize = 64;

/// Asked between pieces of work. An error stops it.
type GoOn<'a> = &'a (dyn Fn() -> Result<()> + Sync);

#[derive(Clone, Copy, PartialEq)]
pub enum Architecture {
    Llama,
    /// Llama, but that every fourth layer takes no account of position.
    SmolLm3,
}

impl Architecture {
    pub fn named(name: &str) -> Result<Self> {
        let fix = "serve it with Ollama or llama.cpp";
        match name {
            "llama" => Ok(Self::Llama),
            "smollm3" => Ok(Self::SmolLm3),
            _ => Err(format!("its architecture is `{name}`, and only `llama` and `smollm3` run here; {fix}").into()),
        }
    }

    pub fn rotates(self, layer: usize) -> bool {
        self == Self::Llama || layer % 4 != 3
    }
}

pub struct Llama {
    pub window: usize,
    pub vocabulary_size: usize,
    embedding: Matrix,
    layers: Vec<Layer>,
    norm: Norm,
    /// A model may use its embedding here too.
    output: Option<Matrix>,
    frequencies: Vec<f32>,
    /// The tokens whose keys and values the layers hold.
    cached: Vec<u32>,
}

struct Layer {
    heads: usize,
    head_size: usize,
    rotates: bool,
    attention_norm: Norm,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    mix: Matrix,
    feed_norm: Norm,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
    /// One for each group of heads that share their keys.
    caches: Vec<Cache>,
}

struct Norm {
    weights: Vec<f32>,
    epsilon: f32,
}

/// Where a token stands in the sequence.
struct Position {
    index: usize,
    angles: Vec<(f32, f32)>,
}

impl Llama {
    pub fn load(content: &Content, file: &File, go_on: GoOn<'_>) -> Result<Self> {
        let name =
            content.metadata.get("general.architecture").ok_or("its GGUF file names no architecture")?.to_string()?;
        let architecture = Architecture::named(name)?;
        let gguf = Gguf { content, file, architecture: name };
        let is_foreign = |name: &&String| name.ends_with(".bias") || name.contains("ffn_gate_inp");
        if let Some(name) = content.tensor_infos.keys().find(is_foreign) {
            return Err(format!("it has `{name}`, and Llama variants with biases or experts do not run here").into());
        }
        let heads = gguf.count("attention.head_count")?;
        let key_heads = gguf.count("attention.head_count_kv").unwrap_or(heads);
        if !heads.is_multiple_of(key_heads) {
            return Err(format!("its {heads} heads cannot share {key_heads} sets of keys").into());
        }
        let [vocabulary_size, width] = gguf.rows_and_columns("token_embd")?;
        let head_size = gguf.rows_and_columns("blk.0.attn_q")?[0] / heads;
        let epsilon = gguf.setting("attention.layer_norm_rms_epsilon")?.to_f32()?;
        let norm = |name: &str| gguf.vector(name, width).map(|weights| Norm { weights, epsilon });
        let layer = |index: usize| -> Result<Layer> {
            go_on()?;
            let own = |name: &str| format!("blk.{index}.{name}");
            let [inner, _] = gguf.rows_and_columns(&own("ffn_up"))?;
            Ok(Layer {
                heads,
                head_size,
                rotates: architecture.rotates(index),
                attention_norm: norm(&own("attn_norm"))?,
                query: gguf.matrix(&own("attn_q"), heads * head_size, width)?,
                key: gguf.matrix(&own("attn_k"), key_heads * head_size, width)?,
                value: gguf.matrix(&own("attn_v"), key_heads * head_size, width)?,
                mix: gguf.matrix(&own("attn_output"), width, heads * head_size)?,
                feed_norm: norm(&own("ffn_norm"))?,
                gate: gguf.matrix(&own("ffn_gate"), inner, width)?,
                up: gguf.matrix(&own("ffn_up"), inner, width)?,
                down: gguf.matrix(&own("ffn_down"), width, inner)?,
                caches: vec![Cache::new(head_size); key_heads],
            })
        };
        let has_output = gguf.shape("output").is_ok();
        Ok(Self {
            window: gguf.count("context_length")?,
            vocabulary_size,
            embedding: gguf.matrix("token_embd", vocabulary_size, width)?,
            output: has_output.then(|| gguf.matrix("output", vocabulary_size, width)).transpose()?,
            layers: (0..gguf.count("block_count")?).map(layer).collect::<Result<_>>()?,
            norm: norm("output_norm")?,
            frequencies: frequencies(&gguf, head_size)?,
            cached: Vec::new(),
        })
    }

    /// How many of `tokens` need not be read again.
    pub fn known(&self, tokens: &[u32]) -> usize {
        let shared = self.cached.iter().zip(tokens).take_while(|(known, token)| known == token).count();
        shared.min(tokens.len().saturating_sub(1))
    }

    /// The score of each token that could follow `tokens`.
    pub fn next(&mut self, tokens: &[u32], go_on: GoOn<'_>) -> Result<Vec<f32>> {
        let known = self.known(tokens);
        self.cached.truncate(known);
        // A thread of the pool shares out its many small jobs without being put to sleep for each.
        rayon::scope(|_| {
            let mut last = None;
            for batch in tokens[known..].chunks(BATCH) {
                go_on()?;
                last = Some(self.read(batch)?);
            }
            let last = self.norm.of(&last.ok_or("the prompt is empty")?);
            self.output.as_ref().unwrap_or(&self.embedding).multiply(&last)
        })
    }

    /// Returns the state of the last token.
    fn read(&mut self, batch: &[u32]) -> Result<Vec<f32>> {
        if batch.iter().any(|token| *token as usize >= self.vocabulary_size) {
            return Err("its tokenizer has tokens that its weights lack".into());
        }
        let position = |index: usize| {
            let angles = self.frequencies.iter().map(|frequency| (index as f32 * frequency).sin_cos());
            Position { index, angles: angles.collect() }
        };
        let positions: Vec<_> = (self.cached.len()..).take(batch.len()).map(position).collect();
        let mut states = batch.iter().map(|token| self.embedding.row(*token)).collect::<Result<Vec<_>>>()?.concat();
        for layer in &mut self.layers {
            let attended = layer.attend(&layer.attention_norm.of(&states), &positions)?;
            add(&mut states, &attended);
            let fed = layer.feed(&layer.feed_norm.of(&states))?;
            add(&mut states, &fed);
        }
        self.cached.extend(batch);
        Ok(states.split_off(states.len() - self.norm.weights.len()))
    }
}

/// How fast each pair of a head's numbers turns with the position.
fn frequencies(gguf: &Gguf<'_>, head_size: usize) -> Result<Vec<f32>> {
    let pairs = head_size / 2;
    if gguf.count("rope.dimension_count").is_ok_and(|rotated| rotated != head_size) {
        return Err("it rotates only a part of each head, which is not supported".into());
    }
    let scaling =
        gguf.setting("rope.scaling.type").map_or(Ok("linear"), |kind| kind.to_string().map(String::as_str))?;
    let stretch = match scaling {
        "none" => 1.0,
        "linear" => gguf.setting("rope.scaling.factor").map_or(Ok(1.0), Value::to_f32)?.max(1.0),
        other => return Err(format!("its rope scaling is `{other}`, which is not supported").into()),
    };
    let base = gguf.setting("rope.freq_base").map_or(Ok(10_000.0), Value::to_f32)?;
    let factors = if gguf.shape("rope_freqs").is_ok() { gguf.vector("rope_freqs", pairs)? } else { vec![1.0; pairs] };
    let frequency = |(pair, factor): (usize, &f32)| base.powf(-2.0 * pair as f32 / head_size as f32) / factor / stretch;
    Ok(factors.iter().enumerate().map(frequency).collect())
}

impl Layer {
    fn attend(&mut self, states: &[f32], positions: &[Position]) -> Result<Vec<f32>> {
        let (heads, head_size, groups) = (self.heads, self.head_size, self.caches.len());
        let queries = self.rotated(self.query.multiply(states)?, positions);
        let keys = self.rotated(self.key.multiply(states)?, positions);
        let values = self.value.multiply(states)?;
        let [queries, keys, values] = [&queries, &keys, &values].map(|all| Vec::from_iter(all.chunks(head_size)));

        let group_size = heads / groups;
        let attend = |(group, cache): (usize, &mut Cache)| {
            let mut own = Vec::new();
            for (token, position) in positions.iter().enumerate() {
                cache.store(position.index, keys[token * groups + group], values[token * groups + group]);
                let heads = &queries[token * heads + group * group_size..][..group_size];
                own.extend(heads.iter().map(|head| Query { head, position: position.index }));
            }
            cache.attend(&own)
        };
        let by_group: Vec<_> = self.caches.par_iter_mut().enumerate().map(attend).collect();
        let of_token = |token: usize| by_group.iter().flat_map(move |mixes| &mixes[token * group_size..][..group_size]);
        self.mix.multiply(&Vec::from_iter((0..positions.len()).flat_map(of_token).map(Vec::as_slice)).concat())
    }

    fn rotated(&self, mut rows: Vec<f32>, positions: &[Position]) -> Vec<f32> {
        let width = rows.len() / positions.len();
        for (row, position) in rows.chunks_mut(width).zip(positions).filter(|_| self.rotates) {
            row.chunks_mut(self.head_size).for_each(|head| rotate(head, &position.angles));
        }
        rows
    }

    fn feed(&self, states: &[f32]) -> Result<Vec<f32>> {
        let (gates, mut inner) = (self.gate.multiply(states)?, self.up.multiply(states)?);
        inner
            .par_iter_mut()
            .zip(gates)
            .with_min_len(2048)
            .for_each(|(value, gate)| *value *= gate / (1.0 + (-gate).exp()));
        self.down.multiply(&inner)
    }
}

impl Norm {
    fn of(&self, states: &[f32]) -> Vec<f32> {
        let mut states = states.to_vec();
        states.par_chunks_mut(self.weights.len()).for_each(|row| normalize(row, &self.weights, self.epsilon));
        states
    }
}
