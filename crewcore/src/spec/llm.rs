use std::num::NonZeroU32;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::Value;

use super::setting::or_string;
use super::{Address, Code, Secret};
use crate::values::model::Model;
use crate::values::seconds::Seconds;
use crate::values::usage::Usage;

/// A model, as `provider/name` or as a map of settings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(transform = name_or_map)]
pub struct LlmSpec {
    /// `provider/name`, such as `openai/gpt-6-luna`.
    pub model: String,
    /// The provider, when `model` has no prefix.
    pub provider: Option<String>,
    /// Where the provider's API is.
    pub base_url: Option<Address>,
    /// The key. Write `${VAR}` to read it from the environment.
    pub api_key: Option<Secret>,
    /// Azure's `api-version`.
    pub api_version: Option<String>,
    /// The region of Bedrock, or the location of Vertex. Default: the cloud's usual variable.
    pub region: Option<String>,
    /// The Google Cloud project of Vertex. Default: `GOOGLE_CLOUD_PROJECT`.
    pub project: Option<String>,
    /// Which of OpenAI's two APIs to speak. Default: `responses` at OpenAI's own address, else `completions`.
    pub api: Option<Api>,
    /// How hard a reasoning model thinks, such as `none`, `low` or `high`. Default: the model's own.
    pub reasoning_effort: Option<String>,
    /// Whether the reply is asked for in pieces. Default: true.
    pub stream: Option<bool>,
    /// More fields, merged into the body of each request. A null removes a field.
    pub extra_body: IndexMap<String, Value>,
    /// Sampling temperature.
    pub temperature: Option<f64>,
    /// Nucleus sampling.
    pub top_p: Option<f64>,
    /// The longest reply, in tokens.
    pub max_tokens: Option<NonZeroU32>,
    /// Seconds that one request may take. Default: 600.
    pub timeout: Option<Seconds>,
    /// How often a request is sent again after a passing fault. Default: 4, and 7 at a rate limit.
    pub max_retries: Option<u32>,
    /// Whether it can see images. Default: as the catalogue says, else judged by its name.
    pub vision: Option<bool>,
    /// The tokens that it can read at once. Default: the catalogue's, or 16,384 for Ollama.
    pub context_window: Option<NonZeroU32>,
    /// What its tokens cost. Default: the catalogue's price, in US dollars.
    pub price: Option<Price>,
    /// Models that take over, in order, when this one stays down.
    pub fallback: Vec<LlmSpec>,
    /// More HTTP headers.
    pub headers: IndexMap<String, Secret>,
    /// A model that was given as a value.
    #[serde(skip)]
    pub code: Option<Code<dyn Model>>,
}

/// One of OpenAI's two APIs, which many other servers speak too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
#[non_exhaustive]
pub enum Api {
    /// `/responses`.
    Responses,
    /// `/chat/completions`.
    Completions,
}

/// The price of a million tokens, in any one currency.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Price {
    /// Read.
    pub input: f64,
    /// Written.
    pub output: f64,
    /// Read from the provider's cache. Default: as `input`.
    pub cached_input: Option<f64>,
    /// Written to the provider's cache. Default: as `input`.
    pub cache_write: Option<f64>,
}

impl Price {
    pub fn of(&self, usage: &Usage) -> f64 {
        let cached = usage.cached_prompt_tokens.min(usage.prompt_tokens);
        let written = usage.cache_write_tokens.min(usage.prompt_tokens - cached);
        let read = (usage.prompt_tokens - cached - written) as f64 * self.input
            + cached as f64 * self.cached_input.unwrap_or(self.input)
            + written as f64 * self.cache_write.unwrap_or(self.input);
        (read + usage.completion_tokens as f64 * self.output) / 1e6
    }
}

impl LlmSpec {
    /// This model and its fallbacks, in the order in which they are tried.
    pub fn chain(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.fallback.iter().flat_map(Self::chain)).collect()
    }

    pub fn named(model: impl Into<String>) -> Self {
        Self { model: model.into(), ..Self::default() }
    }
}

/// A model's name, or a model. It is in this crate because only here can the two be told apart.
pub trait NameOrModel {
    fn into_spec(self) -> LlmSpec;
}

macro_rules! names {
    ($($text:ty),*) => {$(
        impl NameOrModel for $text {
            fn into_spec(self) -> LlmSpec {
                LlmSpec::named(self)
            }
        }
    )*};
}

names!(&str, String, &String);

impl<M: Model + 'static> NameOrModel for M {
    fn into_spec(self) -> LlmSpec {
        let name = std::any::type_name::<M>();
        LlmSpec { code: Some(Code::new(name, Arc::new(self) as Arc<dyn Model>)), ..LlmSpec::named(name) }
    }
}

fn name_or_map(schema: &mut Schema) {
    schema.insert("required".into(), ["model"].into());
    or_string(schema);
}
