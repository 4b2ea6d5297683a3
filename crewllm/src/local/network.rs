//! The Llama network, with a cache of the tokens that it has read.
//!
//! It is our own and not candle-transformers', whose cache cannot be cut back to a shared prefix, takes twice the
//! memory, and ends at 4,096 tokens.

use std::fs::File;

use candle_core::quantized::QMatMul;
use candle_core::quantized::gguf_file::Content;
use candle_core::{D, DType, Device, Module, Tensor};
use candle_nn::RmsNorm;
use candle_nn::ops::softmax_last_dim;
use candle_nn::rotary_emb::rope_i;

use super::{Caller, Result};

/// Tokens read at once. It bounds memory, and the wait for a cancellation.
const BATCH: usize = 64;
/// The cache grows by this many tokens at a time.
const GROWTH: usize = 256;

pub(super) struct Network {
    pub window: usize,
    pub vocabulary_size: usize,
    embedding: QMatMul,
    layers: Vec<Layer>,
    norm: RmsNorm,
    output: QMatMul,
    frequencies: Tensor,
    /// The tokens whose keys and values the layers hold.
    cached: Vec<u32>,
}

struct Layer {
    heads: usize,
    key_heads: usize,
    attention_norm: RmsNorm,
    query: QMatMul,
    key: QMatMul,
    value: QMatMul,
    mix: QMatMul,
    feed_norm: RmsNorm,
    gate: QMatMul,
    up: QMatMul,
    down: QMatMul,
    keys: Tensor,
    values: Tensor,
}

/// Where a batch stands in the sequence.
struct Position {
    start: usize,
    cos: Tensor,
    sin: Tensor,
    /// Minus infinity wherever a token would see a later one.
    mask: Tensor,
}

impl Network {
    pub fn load(content: &Content, file: &File, caller: &Caller) -> Result<Self> {
        let setting = |key: &str| content.metadata.get(key).ok_or_else(|| format!("its GGUF file lacks `{key}`"));
        super::convert::refuse_unless_llama(setting("general.architecture")?.to_string()?)?;
        if let Some(name) =
            content.tensor_infos.keys().find(|name| name.ends_with(".bias") || name.contains("ffn_gate_inp"))
        {
            return Err(format!("it has `{name}`, and Llama variants with biases or experts do not run here").into());
        }
        let count = |key: &str| -> Result<usize> { Ok(usize::try_from(setting(key)?.to_u64()?)?) };
        let heads = count("llama.attention.head_count")?.max(1);
        let key_heads = count("llama.attention.head_count_kv").unwrap_or(heads);
        let epsilon = f64::from(setting("llama.attention.layer_norm_rms_epsilon")?.to_f32()?);
        let shape = |name: &str| {
            content.tensor_infos.get(name).map(|tensor| tensor.shape.dims2()).ok_or(format!("it lacks `{name}`"))
        };
        let vocabulary_size = shape("token_embd.weight")??.0;
        let head_size = shape("blk.0.attn_q.weight")??.0 / heads;

        let read = |name: &str| content.tensor(&mut { file }, &format!("{name}.weight"), &Device::Cpu);
        let matrix = |name: &str| QMatMul::from_qtensor(read(name)?);
        let norm =
            |name: &str| Ok::<_, candle_core::Error>(RmsNorm::new(read(name)?.dequantize(&Device::Cpu)?, epsilon));
        let layer = |index: usize| -> Result<Layer> {
            caller.is_still_there()?;
            let own = |name: &str| format!("blk.{index}.{name}");
            let empty = || Tensor::zeros((key_heads, 0, head_size), DType::F16, &Device::Cpu);
            Ok(Layer {
                heads,
                key_heads,
                attention_norm: norm(&own("attn_norm"))?,
                query: matrix(&own("attn_q"))?,
                key: matrix(&own("attn_k"))?,
                value: matrix(&own("attn_v"))?,
                mix: matrix(&own("attn_output"))?,
                feed_norm: norm(&own("ffn_norm"))?,
                gate: matrix(&own("ffn_gate"))?,
                up: matrix(&own("ffn_up"))?,
                down: matrix(&own("ffn_down"))?,
                keys: empty()?,
                values: empty()?,
            })
        };
        let base = setting("llama.rope.freq_base").map_or(Ok(10_000.0), |base| base.to_f32())?;
        let frequencies = (0..head_size / 2).map(|pair| base.powf(-2.0 * pair as f32 / head_size as f32));
        let mut frequencies = Tensor::from_iter(frequencies, &Device::Cpu)?;
        let has = |name: &str| content.tensor_infos.contains_key(name);
        if has("rope_freqs.weight") {
            frequencies = (frequencies / read("rope_freqs")?.dequantize(&Device::Cpu)?)?;
        }
        let embedding = matrix("token_embd")?;
        Ok(Self {
            window: count("llama.context_length")?,
            vocabulary_size,
            layers: (0..count("llama.block_count")?).map(layer).collect::<Result<_>>()?,
            norm: norm("output_norm")?,
            output: if has("output.weight") { matrix("output")? } else { embedding.clone() },
            embedding,
            frequencies: frequencies.unsqueeze(0)?,
            cached: Vec::new(),
        })
    }

    /// How many of `tokens` need not be read again.
    pub fn known(&self, tokens: &[u32]) -> usize {
        self.cached
            .iter()
            .zip(tokens)
            .take_while(|(known, token)| known == token)
            .count()
            .min(tokens.len().saturating_sub(1))
    }

    /// The score of each token that could follow `tokens`.
    pub fn next(&mut self, tokens: &[u32], caller: &Caller) -> Result<Vec<f32>> {
        let known = self.known(tokens);
        self.cached.truncate(known);
        let mut last = None;
        for batch in tokens[known..].chunks(BATCH) {
            caller.is_still_there()?;
            let position = self.position(batch.len())?;
            let mut hidden = self.embedding.embedding(&Tensor::new(batch, &Device::Cpu)?)?;
            for layer in &mut self.layers {
                hidden = layer.forward(&hidden, &position)?;
            }
            self.cached.extend(batch);
            last = Some(hidden.narrow(0, batch.len() - 1, 1)?);
        }
        let last = self.norm.forward(&last.ok_or("the prompt is empty")?)?;
        Ok(self.output.forward(&last)?.squeeze(0)?.to_vec1()?)
    }

    fn position(&self, length: usize) -> candle_core::Result<Position> {
        let start = self.cached.len();
        let end = self.cached.len() + length;
        let angles =
            Tensor::arange(start as f32, end as f32, &Device::Cpu)?.unsqueeze(1)?.broadcast_mul(&self.frequencies)?;
        let mask =
            (start..end).flat_map(|row| (0..end).map(move |column| if column > row { f32::NEG_INFINITY } else { 0.0 }));
        Ok(Position {
            start,
            cos: angles.cos()?,
            sin: angles.sin()?,
            mask: Tensor::from_iter(mask, &Device::Cpu)?.reshape((length, end))?,
        })
    }
}

impl Layer {
    fn forward(&mut self, hidden: &Tensor, position: &Position) -> candle_core::Result<Tensor> {
        let hidden = (hidden + self.attend(&self.attention_norm.forward(hidden)?, position)?)?;
        let normed = self.feed_norm.forward(&hidden)?;
        hidden + self.down.forward(&(self.gate.forward(&normed)?.silu()? * self.up.forward(&normed)?)?)?
    }

    fn attend(&mut self, normed: &Tensor, position: &Position) -> candle_core::Result<Tensor> {
        let length = normed.dim(0)?;
        let by_head = |matrix: &QMatMul, heads: usize| {
            matrix.forward(normed)?.reshape((1, length, heads, ()))?.transpose(1, 2)?.contiguous()
        };
        let rotated = |tensor: Tensor| rope_i(&tensor, &position.cos, &position.sin);
        let query = rotated(by_head(&self.query, self.heads)?)?;
        let keys = remember(&mut self.keys, &rotated(by_head(&self.key, self.key_heads)?)?, position.start)?;
        let values = remember(&mut self.values, &by_head(&self.value, self.key_heads)?, position.start)?;

        // The heads that share keys are stacked as rows, so that no key is copied.
        let head_size = query.dim(D::Minus1)?;
        let seen = keys.dim(1)?;
        let query = (query / (head_size as f64).sqrt())?.reshape((self.key_heads, (), head_size))?;
        let scores = query.matmul(&keys.t()?)?.reshape((self.heads, length, seen))?.broadcast_add(&position.mask)?;
        let mixed = softmax_last_dim(&scores)?.reshape((self.key_heads, (), seen))?.matmul(&values)?;
        self.mix.forward(&mixed.reshape((self.heads, length, head_size))?.transpose(0, 1)?.reshape((length, ()))?)
    }
}

/// Stores `new` at `start`, in half precision, and returns everything up to its end.
fn remember(cache: &mut Tensor, new: &Tensor, start: usize) -> candle_core::Result<Tensor> {
    let new = new.squeeze(0)?.to_dtype(DType::F16)?;
    let end = start + new.dim(1)?;
    if end > cache.dim(1)? {
        *cache = cache.pad_with_zeros(1, 0, end.next_multiple_of(GROWTH) - cache.dim(1)?)?;
    }
    cache.slice_set(&new, 1, start)?;
    cache.narrow(1, 0, end)?.to_dtype(DType::F32)
}
