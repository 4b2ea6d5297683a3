//! What an answer or a call must pass.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;

use super::setting::or_string;
use super::{Code, Endpoint, Secret};
use crate::values::condition::ConditionContext;
use crate::values::context::RunContext;
use crate::values::output::TaskOutput;
use crate::values::seconds::Seconds;
use crate::values::verdict::Verdict;

#[async_trait]
pub trait GuardrailFn: Send + Sync {
    async fn check(&self, draft: &TaskOutput, context: &RunContext) -> Verdict;
}

#[async_trait]
pub trait ConditionFn: Send + Sync {
    async fn holds(&self, facts: &ConditionContext<'_>, context: &RunContext) -> Result<bool, String>;
}

pub enum GuardrailCode {
    Function(Box<dyn GuardrailFn>),
    Command(Box<CommandCheck>),
}

/// A command that gets the answer on standard input, and passes it by exiting with 0.
#[derive(Debug, Clone)]
pub struct CommandCheck {
    pub endpoint: Endpoint,
    pub call_timeout: Option<Seconds>,
}

impl CommandCheck {
    pub fn call_timeout(&self) -> Duration {
        self.call_timeout.map_or(Duration::from_secs(120), |seconds| seconds.0)
    }

    pub fn into_guardrail(self) -> Guardrail {
        Code::new(self.endpoint.to_string(), Arc::new(GuardrailCode::Command(Box::new(self))))
    }
}

/// Code or, until some is bound to it, a rule in plain language.
pub type Guardrail = Code<GuardrailCode>;
/// A function or, until one is bound to it, an expression.
pub type Condition = Code<dyn ConditionFn>;

impl Guardrail {
    pub fn command(&self) -> Option<&CommandCheck> {
        match self.value.as_deref()? {
            GuardrailCode::Command(command) => Some(command),
            GuardrailCode::Function(_) => None,
        }
    }
}

/// A rule in plain language, the name of a registered function, or a command.
#[derive(JsonSchema)]
#[schemars(transform = or_string, rename = "Guardrail")]
#[allow(dead_code)] // It is only there to be described.
pub(super) struct GuardrailKeys {
    /// A program and its arguments. It gets the answer on standard input, and passes it by exiting with 0.
    #[schemars(extend("type" = ["array", "string"]))]
    command: Vec<Secret>,
    /// Variables to set for it.
    env: Option<BTreeMap<String, Secret>>,
    /// Seconds that it may take. Default: 120.
    call_timeout: Option<Seconds>,
}

/// A tool whose calls wait for a person only if their arguments say so.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct ApprovalRule {
    /// The tool's name, or a glob.
    pub tool: String,
    /// A Jinja expression over the call's arguments, such as `amount > 100`. If it cannot be evaluated, the call waits.
    pub when: String,
}

/// One entry of `require_approval`.
#[derive(Debug, Clone, Serialize)]
pub enum ApprovalEntry {
    Always(String),
    When(ApprovalRule),
}

impl JsonSchema for ApprovalEntry {
    fn schema_name() -> Cow<'static, str> {
        "ApprovalEntry".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<ApprovalRule>()] })
    }
}

/// A second agent's review, as that agent's name or as a map.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(transform = or_string)]
pub struct ReviewSpec {
    /// The name of the agent that approves the answer or sends it back.
    pub agent: String,
    /// What becomes of an answer that is not approved in the last round. Default: `accept`.
    #[serde(default, skip_serializing_if = "OnReject::is_default")]
    pub on_reject: OnReject,
    /// How often it reviews. Default: 3.
    pub max_rounds: Option<NonZeroU32>,
}

impl ReviewSpec {
    pub fn max_rounds(&self) -> u32 {
        self.max_rounds.map_or(3, NonZeroU32::get)
    }
}

/// What becomes of an answer that its reviewer has not approved when the rounds run out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnReject {
    /// It stands, with a warning.
    #[default]
    Accept,
    /// The run fails.
    Fail,
}

impl OnReject {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
