//! What model requests used.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Tokens and requests, as providers reported them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens read, cached ones included.
    pub prompt_tokens: u64,
    /// Tokens written, reasoning included.
    pub completion_tokens: u64,
    /// The sum of the two.
    pub total_tokens: u64,
    /// Requests that were answered.
    pub requests: u64,
    /// The part of `prompt_tokens` that came from the provider's cache.
    pub cached_prompt_tokens: u64,
    /// The part of `prompt_tokens` that was written to the provider's cache, which costs more.
    #[serde(default)]
    pub cache_write_tokens: u64,
    /// What the requests to models with a price cost, if there were any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Usage {
    /// The usage of one request.
    pub fn of_request(prompt_tokens: u64, completion_tokens: u64) -> Self {
        let total_tokens = prompt_tokens.saturating_add(completion_tokens);
        Self { prompt_tokens, completion_tokens, total_tokens, requests: 1, ..Self::default() }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(other.completion_tokens);
        self.total_tokens = self.total_tokens.saturating_add(other.total_tokens);
        self.requests = self.requests.saturating_add(other.requests);
        self.cached_prompt_tokens = self.cached_prompt_tokens.saturating_add(other.cached_prompt_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|ours, theirs| ours + theirs);
    }
}
