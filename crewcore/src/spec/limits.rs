use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::seconds::Seconds;

/// What one run may use, over all its tasks and agents. A run that reaches one stops, and keeps its finished tasks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// Tokens, read and written. No request starts once they are used.
    pub max_total_tokens: Option<NonZeroU32>,
    /// Model requests.
    pub max_requests: Option<NonZeroU32>,
    /// Tool calls.
    pub max_tool_calls: Option<u32>,
    /// Seconds, without the time spent waiting for a person.
    pub max_execution_time: Option<Seconds>,
    /// Cost, by each model's `price`. No request starts once it is spent.
    pub max_cost: Option<f64>,
}
