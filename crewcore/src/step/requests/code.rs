//! The crew's own code, and the writing of its files.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::step::{Hook, Kind, Live, Request, Retry, Step};
use crate::values::condition::ConditionContext;
use crate::values::model::ToolCall;
use crate::values::output::TaskOutput;
use crate::values::scope::Scope;
use crate::values::verdict::Verdict;

#[derive(Serialize, Deserialize)]
pub struct RunHook<'a> {
    pub point: HookPoint<'a>,
    /// What the hook may change.
    pub subject: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookPoint<'a> {
    BeforeKickoff,
    AfterKickoff,
    BeforeTask,
    AfterTask,
    BeforeModel,
    AfterModel,
    BeforeTool(Cow<'a, str>),
    AfterTool(Cow<'a, ToolCall>),
}

impl<'a> RunHook<'a> {
    pub fn new(hook: &Hook<'a>) -> Self {
        let point = match *hook {
            Hook::BeforeKickoff(_) => HookPoint::BeforeKickoff,
            Hook::AfterKickoff(_) => HookPoint::AfterKickoff,
            Hook::BeforeTask(_) => HookPoint::BeforeTask,
            Hook::AfterTask(_) => HookPoint::AfterTask,
            Hook::BeforeModel(_) => HookPoint::BeforeModel,
            Hook::AfterModel(_) => HookPoint::AfterModel,
            Hook::BeforeTool(name, _) => HookPoint::BeforeTool(name.into()),
            Hook::AfterTool(call, _) => HookPoint::AfterTool(Cow::Borrowed(call)),
        };
        Self { point, subject: hook.subject() }
    }

    fn subject_as<T: serde::de::DeserializeOwned>(&self) -> Result<T, String> {
        T::deserialize(&self.subject).map_err(|error| error.to_string())
    }

    async fn run(&self, live: &impl Live, step: Step<'_>, mut hook: Hook<'_>) -> Result<Option<Value>, String> {
        live.run_hook(step, hook.reborrow()).await?;
        Ok(Some(hook.subject()).filter(|after| *after != self.subject))
    }
}

impl Request for RunHook<'_> {
    /// The subject if it was changed, or the reason for a refusal.
    type Outcome = Result<Option<Value>, String>;

    const KIND: Kind = Kind::Code;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        match &self.point {
            HookPoint::BeforeKickoff => self.run(live, step, Hook::BeforeKickoff(&mut self.subject_as()?)).await,
            HookPoint::AfterKickoff => self.run(live, step, Hook::AfterKickoff(&mut self.subject_as()?)).await,
            HookPoint::BeforeTask => self.run(live, step, Hook::BeforeTask(&mut self.subject_as()?)).await,
            HookPoint::AfterTask => self.run(live, step, Hook::AfterTask(&mut self.subject_as()?)).await,
            HookPoint::BeforeModel => self.run(live, step, Hook::BeforeModel(&mut self.subject_as()?)).await,
            HookPoint::AfterModel => self.run(live, step, Hook::AfterModel(&mut self.subject_as()?)).await,
            HookPoint::BeforeTool(name) => {
                self.run(live, step, Hook::BeforeTool(name, &mut self.subject.clone())).await
            }
            HookPoint::AfterTool(call) => self.run(live, step, Hook::AfterTool(call, &mut self.subject_as()?)).await,
        }
    }

    fn summary(&self, _: Scope<'_>) -> String {
        "run the hooks".to_owned()
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        outcome.is_err()
    }

    /// A refusal of a call or of its result is told to the model, and any other ends the run.
    fn retry(&self) -> Retry {
        match self.point {
            HookPoint::BeforeTool(_) | HookPoint::AfterTool(_) => Retry::IfLast,
            _ => Retry::Always,
        }
    }
}

/// A guardrail of the task that its step's scope names.
#[derive(Serialize, Deserialize)]
pub struct RunGuardrail<'a> {
    pub index: usize,
    pub draft: Cow<'a, TaskOutput>,
}

impl Request for RunGuardrail<'_> {
    type Outcome = Verdict;

    const KIND: Kind = Kind::Code;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        live.run_guardrail(step, self.index, &self.draft).await
    }

    fn summary(&self, _: Scope<'_>) -> String {
        "run a guardrail".to_owned()
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        !matches!(outcome, Verdict::Passed(_))
    }
}

/// The condition of the task that its step's scope names.
#[derive(Serialize, Deserialize)]
pub struct RunCondition<'a> {
    pub inputs: Cow<'a, Map<String, Value>>,
    pub earlier: Vec<Cow<'a, TaskOutput>>,
}

impl Request for RunCondition<'_> {
    type Outcome = Result<bool, String>;

    const KIND: Kind = Kind::Code;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        let earlier = self.earlier.iter().map(Cow::as_ref).collect();
        live.run_condition(step, &ConditionContext { inputs: &self.inputs, earlier }).await
    }

    fn summary(&self, _: Scope<'_>) -> String {
        "run its condition".to_owned()
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        outcome.is_err()
    }
}

#[derive(Serialize, Deserialize)]
pub struct WriteOutput<'a> {
    pub path: Cow<'a, Path>,
    pub text: Cow<'a, str>,
    pub create_directory: bool,
}

impl Request for WriteOutput<'_> {
    type Outcome = Result<(), String>;

    const KIND: Kind = Kind::Code;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        live.write_output(step, self).await
    }

    fn summary(&self, _: Scope<'_>) -> String {
        format!("write {}", self.path.display())
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        outcome.is_err()
    }
}
