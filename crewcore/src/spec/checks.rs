use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Serialize;

use super::Code;
use super::setting::or_string;
use crate::values::condition::ConditionContext;
use crate::values::output::TaskOutput;

/// Says what is wrong with an answer.
pub type GuardrailFn = dyn Fn(&TaskOutput) -> Result<(), String> + Send + Sync;
pub type ConditionFn = dyn Fn(&ConditionContext<'_>) -> bool + Send + Sync;

/// A function or, until one is bound to it, a rule in plain language.
pub type Guardrail = Code<GuardrailFn>;
/// A function or, until one is bound to it, an expression.
pub type Condition = Code<ConditionFn>;

/// A second agent's review, as that agent's name or as a map.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(transform = or_string)]
pub struct ReviewSpec {
    /// The name of the agent that approves the answer or sends it back.
    pub agent: String,
    /// How often it reviews. Default: 3.
    pub max_rounds: Option<NonZeroU32>,
}

impl ReviewSpec {
    pub fn max_rounds(&self) -> u32 {
        self.max_rounds.map_or(3, NonZeroU32::get)
    }
}
