//! What a provider of the user's own is told.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Map, Value};

/// What a [provider of your own](crate::RuntimeBuilder::provider) is told of the model to make, with `${VAR}` expanded.
///
/// The runtime itself applies `timeout` and `max_retries`.
#[derive(Clone)]
#[non_exhaustive]
pub struct ModelSettings {
    /// The model's name, without the provider's prefix.
    pub model: String,
    /// Where its API is.
    pub base_url: Option<String>,
    /// The key.
    pub api_key: Option<String>,
    /// The version of the API.
    pub api_version: Option<String>,
    /// More HTTP headers, with their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// Sampling temperature.
    pub temperature: Option<f64>,
    /// Nucleus sampling.
    pub top_p: Option<f64>,
    /// The longest reply, in tokens.
    pub max_tokens: Option<u32>,
    /// Whether the user says that it can see images.
    pub vision: Option<bool>,
    /// How hard it should think, such as `low`.
    pub reasoning_effort: Option<String>,
    /// Whether the user asks for its reply in pieces.
    pub stream: Option<bool>,
    /// More fields for each request.
    pub extra_body: Map<String, Value>,
}

impl fmt::Debug for ModelSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelSettings").field("model", &self.model).finish_non_exhaustive()
    }
}
