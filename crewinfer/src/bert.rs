//! The BERT network.
//!
//! Sums are loops of our own. candle shares each of its own among all cores, and waits for them, while they are busy
//! with other texts.

use std::convert::identity;

use candle_core::{D, DType, Device, Tensor};
use serde::Deserialize;
use serde_json::Value;

use crate::Result;
use crate::matrix::numbers;
use crate::vectors::{add, normalize, softmax};

#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    layer_norm_eps: f32,
}

pub struct Bert {
    pub window: usize,
    words: Tensor,
    /// With the embedding of the first kind of token added, since no other kind is used.
    positions: Tensor,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    mix: Linear,
    attention_norm: Norm,
    up: Linear,
    down: Linear,
    feed_norm: Norm,
}

struct Linear {
    weight: Tensor,
    bias: Vec<f32>,
}

struct Norm {
    weight: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Bert {
    /// From the contents of `config.json` and `model.safetensors`.
    pub fn load(config: Value, safetensors: &[u8]) -> Result<Self> {
        let fix = "name one such as sentence-transformers/all-MiniLM-L6-v2";
        if config["model_type"] != "bert" {
            return Err(format!("it is of the type {}, and only BERT runs here; {fix}", config["model_type"]).into());
        } else if config["hidden_act"] != "gelu" {
            return Err(format!("its activation is {}, and only gelu runs here; {fix}", config["hidden_act"]).into());
        }
        let config: Config = serde_json::from_value(config)?;
        if config.hidden_size.checked_rem(config.num_attention_heads) != Some(0) {
            return Err("its `hidden_size` is no multiple of its `num_attention_heads`".into());
        }
        let weights = candle_core::safetensors::load_buffer(safetensors, &Device::Cpu)?;
        let tensor = |name: String| -> Result<Tensor> {
            Ok(weights.get(&name).ok_or(format!("it lacks `{name}`"))?.to_dtype(DType::F32)?)
        };
        let vector = |name: String, length: usize| numbers(&tensor(name)?.reshape(length)?);
        let width = config.hidden_size;
        let linear = |name: String, inputs: usize, outputs: usize| -> Result<Linear> {
            let weight = tensor(format!("{name}.weight"))?.reshape((outputs, inputs))?.t()?;
            Ok(Linear { weight, bias: vector(format!("{name}.bias"), outputs)? })
        };
        let norm = |name: String| -> Result<Norm> {
            let [weight, bias] = ["weight", "bias"].map(|part| vector(format!("{name}.LayerNorm.{part}"), width));
            Ok(Norm { weight: weight?, bias: bias?, epsilon: config.layer_norm_eps })
        };
        let layer = |number: usize| -> Result<Layer> {
            let name = |part: &str| format!("encoder.layer.{number}.{part}");
            Ok(Layer {
                heads: config.num_attention_heads,
                query: linear(name("attention.self.query"), width, width)?,
                key: linear(name("attention.self.key"), width, width)?,
                value: linear(name("attention.self.value"), width, width)?,
                mix: linear(name("attention.output.dense"), width, width)?,
                attention_norm: norm(name("attention.output"))?,
                up: linear(name("intermediate.dense"), width, config.intermediate_size)?,
                down: linear(name("output.dense"), config.intermediate_size, width)?,
                feed_norm: norm(name("output"))?,
            })
        };
        let table = |name: &str| -> Result<Tensor> {
            Ok(tensor(format!("embeddings.{name}_embeddings.weight"))?.reshape(((), width))?)
        };
        Ok(Self {
            window: config.max_position_embeddings,
            words: table("word")?,
            positions: table("position")?
                .narrow(0, 0, config.max_position_embeddings)?
                .broadcast_add(&table("token_type")?.narrow(0, 0, 1)?)?,
            norm: norm("embeddings".to_owned())?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// A row for each token.
    pub fn states(&self, tokens: &[u32]) -> Result<Tensor> {
        let words = self.words.index_select(&Tensor::new(tokens, &Device::Cpu)?, 0)?;
        let states = self.norm.of_sum(&words, &self.positions.narrow(0, 0, tokens.len())?)?;
        self.layers.iter().try_fold(states, |states, layer| layer.forward(&states))
    }
}

impl Layer {
    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let (tokens, width) = states.dims2()?;
        let by_head = |linear: &Linear, scale: f32| -> Result<Tensor> {
            Ok(linear
                .forward(states, |x| x * scale)?
                .reshape((tokens, self.heads, ()))?
                .transpose(0, 1)?
                .contiguous()?)
        };
        let query = by_head(&self.query, ((width / self.heads) as f32).sqrt().recip())?;
        let attention = change_rows(&query.matmul(&by_head(&self.key, 1.0)?.t()?)?, softmax)?;
        let attended = attention.matmul(&by_head(&self.value, 1.0)?)?.transpose(0, 1)?.reshape((tokens, width))?;
        let states = self.attention_norm.of_sum(states, &self.mix.forward(&attended, identity)?)?;
        self.feed_norm.of_sum(&states, &self.down.forward(&self.up.forward(&states, gelu)?, identity)?)
    }
}

impl Linear {
    fn forward(&self, states: &Tensor, activation: impl Fn(f32) -> f32) -> Result<Tensor> {
        change_rows(&states.matmul(&self.weight)?, |row| {
            row.iter_mut().zip(&self.bias).for_each(|(value, bias)| *value = activation(*value + bias));
        })
    }
}

impl Norm {
    fn of_sum(&self, one: &Tensor, other: &Tensor) -> Result<Tensor> {
        let other = numbers(other)?;
        let mut terms = other.chunks(self.weight.len().max(1));
        change_rows(one, |row| {
            add(row, terms.next().unwrap_or_default());
            let mean = row.iter().sum::<f32>() / row.len() as f32;
            row.iter_mut().for_each(|value| *value -= mean);
            normalize(row, &self.weight, self.epsilon);
            add(row, &self.bias);
        })
    }
}

fn change_rows(rows: &Tensor, change: impl FnMut(&mut [f32])) -> Result<Tensor> {
    let mut values = numbers(rows)?;
    values.chunks_mut(rows.dim(D::Minus1)?.max(1)).for_each(change);
    Ok(Tensor::from_vec(values, rows.shape(), &Device::Cpu)?)
}

/// With the error function as in Abramowitz and Stegun, 7.1.28, which needs no exponential.
fn gelu(x: f32) -> f32 {
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let high = 0.000_152_014_3 + z * (0.000_276_567_2 + z * 0.000_043_063_8);
    let series = 1.0 + z * (0.070_523_08 + z * (0.042_282_01 + z * (0.009_270_527 + z * high)));
    let fourth = (series * series) * (series * series);
    let erf = 1.0 - ((fourth * fourth) * (fourth * fourth)).recip();
    0.5 * (x + x.abs() * erf)
}
