//! The BERT network.

use std::path::Path;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_nn::ops::{layer_norm, softmax_last_dim};
use serde::Deserialize;

use super::Result;
use super::convert::read_json;

#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    layer_norm_eps: f32,
}

pub(super) struct Bert {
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
    bias: Tensor,
}

struct Norm {
    weight: Tensor,
    bias: Tensor,
    epsilon: f32,
}

impl Bert {
    pub fn load(folder: &Path) -> Result<Self> {
        let config = read_json(&folder.join("config.json"))?;
        if config["model_type"] != "bert" || config["hidden_act"] != "gelu" {
            let fix = "name one such as sentence-transformers/all-MiniLM-L6-v2";
            return Err(format!("it is of the type {}, and only BERT runs here; {fix}", config["model_type"]).into());
        }
        let config: Config = serde_json::from_value(config)?;
        let file = std::fs::read(folder.join("model.safetensors"))?;
        let weights = VarBuilder::from_slice_safetensors(&file, DType::F32, &Device::Cpu)?;
        let width = config.hidden_size;
        let linear = |name: String, inputs: usize, outputs: usize| -> Result<Linear> {
            let weight = weights.get((outputs, inputs), &format!("{name}.weight"))?.t()?;
            Ok(Linear { weight, bias: weights.get(outputs, &format!("{name}.bias"))? })
        };
        let norm = |name: String| -> Result<Norm> {
            let [weight, bias] = ["weight", "bias"].map(|part| weights.get(width, &format!("{name}.LayerNorm.{part}")));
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
        let table = |name: &str| weights.get_unchecked(&format!("embeddings.{name}_embeddings.weight"));
        Ok(Self {
            window: config.max_position_embeddings,
            words: table("word")?,
            positions: table("position")?.broadcast_add(&table("token_type")?.narrow(0, 0, 1)?)?,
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
        let by_head = |linear: &Linear| -> Result<Tensor> {
            Ok(linear.forward(states)?.reshape((tokens, self.heads, ()))?.transpose(0, 1)?.contiguous()?)
        };
        let query = (by_head(&self.query)? / ((width / self.heads) as f64).sqrt())?;
        let attention = softmax_last_dim(&query.matmul(&by_head(&self.key)?.t()?)?)?;
        let attended = attention.matmul(&by_head(&self.value)?)?.transpose(0, 1)?.reshape((tokens, width))?;
        let states = self.attention_norm.of_sum(states, &self.mix.forward(&attended)?)?;
        self.feed_norm.of_sum(&states, &self.down.forward(&self.up.forward(&states)?.gelu_erf()?)?)
    }
}

impl Linear {
    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        Ok(states.matmul(&self.weight)?.broadcast_add(&self.bias)?)
    }
}

impl Norm {
    fn of_sum(&self, one: &Tensor, other: &Tensor) -> Result<Tensor> {
        Ok(layer_norm(&(one + other)?, &self.weight, &self.bias, self.epsilon)?)
    }
}
