//! Each effect: read back if an earlier execution made it, and otherwise decided here or sent to the host.

use std::pin::pin;
use std::time::Duration;

use crewcore::plan::Offer;
use crewcore::spec::Material;
use crewcore::step::effects::{
    CallModel, CallTool, Draw, EffectId, Effects, Hook, ListTools, ReadMaterial, ToolOutcome, WriteOutput,
    about_answer, about_call,
};
use crewcore::values::condition::ConditionContext;
use crewcore::values::event::Event;
use crewcore::values::failure::{Failure, on_temporal};
use crewcore::values::model::{ModelError, ModelReply, ToolCall};
use crewcore::values::output::TaskOutput;
use crewcore::values::question::{Approval, Question, QuestionKind, Review};
use crewcore::values::scope::Scope;
use crewcore::values::tools::ToolResult;
use futures::future::{Either, select};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use temporalio_sdk::{TimerOptions, WorkflowCancellationToken};

use crate::dispatch::{Dispatch, Sent, Stop};
use crate::memory::Step;
use crate::wire::{Point, Work};

const LONGEST_TIMER: Duration = Duration::from_secs(365 * 24 * 3600);

impl Dispatch<'_> {
    async fn recall<T: DeserializeOwned>(&self, id: &EffectId) -> Option<T> {
        let outcome = self.ctx.state(|run| Some(run.memory.steps.get(id.as_str())?.outcome.clone()))?;
        Some(self.read(id, outcome).await)
    }

    async fn read<T: DeserializeOwned>(&self, id: &EffectId, outcome: Value) -> T {
        let fault = |error| {
            format!(
                "the outcome of the step {} cannot be read: {error}\n  fix: run one release of crewkit everywhere",
                id.as_str()
            )
        };
        match serde_json::from_value(outcome) {
            Ok(outcome) => outcome,
            Err(error) => self.halt(Stop::Failure(on_temporal(fault(error)))).await,
        }
    }

    fn keep(&self, id: &EffectId, outcome: impl Serialize, failed: bool) {
        self.ctx.state_mut(|run| run.memory.keep(id.as_str(), Step { outcome: json!(outcome), failed }));
    }

    /// Work that may be done again if its host is lost.
    async fn once<T: Serialize + DeserializeOwned>(
        &self,
        id: &EffectId,
        scope: Scope<'_>,
        work: Work,
        has_failed: fn(&T) -> bool,
    ) -> T {
        if let Some(outcome) = self.recall(id).await {
            return outcome;
        }
        loop {
            self.proceed().await;
            if let Sent::Done(outcome) = self.send(id, scope, work.clone()).await {
                let outcome = self.read(id, outcome).await;
                self.keep(id, &outcome, has_failed(&outcome));
                return outcome;
            }
        }
    }

    async fn decision<T: DeserializeOwned>(&self, id: &EffectId, question: Question) -> T {
        loop {
            match self.recall(id).await {
                Some(decision) => return decision,
                None => self.ask(question.clone()).await,
            }
        }
    }
}

impl Effects for Dispatch<'_> {
    /// The host says with each reply whether a list has changed, so most turns need no errand for this.
    async fn list_tools(&self, id: &EffectId, request: &ListTools<'_>) -> Result<Option<Offer>, Failure> {
        let (is_past, has_passed) =
            self.ctx.state(|run| (run.memory.steps.contains_key(id.as_str()), run.memory.has_passed(id)));
        if !is_past && request.known_revision.is_some_and(|known| has_passed || known == self.epoch.get()) {
            return Ok(None);
        }
        let has_failed = |listed: &Result<Offer, Failure>| {
            listed.as_ref().map_or(true, |offer| offer.unavailable.iter().any(|server| server.required))
        };
        let offer =
            self.once(id, request.scope, Work::ListTools { sources: request.sources.to_vec() }, has_failed).await?;
        Ok(Some(Offer { revision: if is_past { u64::MAX } else { self.epoch.get() }, ..offer }))
    }

    async fn read_material(&self, id: &EffectId, request: &ReadMaterial<'_>) -> Result<ToolResult, Failure> {
        let work = match request.material {
            Material::Resource(resource) => Work::Resource { source: request.source, resource: resource.clone() },
            Material::Prompt(prompt) => Work::Prompt { source: request.source, prompt: prompt.clone() },
        };
        self.once(id, request.scope, work, |read: &Result<ToolResult, _>| {
            read.as_ref().map_or(true, ToolResult::is_error)
        })
        .await
    }

    async fn call_model(&self, id: &EffectId, call: &CallModel<'_>) -> Result<ModelReply, ModelError> {
        if let Some(outcome) = self.recall(id).await {
            return outcome;
        }
        let outcome: Result<ModelReply, ModelError> = loop {
            self.proceed().await;
            let turn = self.conversations.borrow().difference(id, call.request);
            self.conversations.borrow_mut().advance(id, turn.clone());
            match self.send(id, call.scope, Work::Model(turn)).await {
                Sent::Done(outcome) => break self.read(id, outcome).await,
                Sent::Miss | Sent::Lost(_) => self.conversations.borrow_mut().forget(id),
            }
        };
        self.keep(id, &outcome, outcome.is_err());
        outcome.inspect(|reply| self.report.text(call.scope.task, call.scope.role, reply.text.clone()))
    }

    async fn call_tool(&self, id: &EffectId, call: &CallTool<'_>) -> ToolOutcome {
        let (CallTool { scope, source, name, tool, arguments, cacheable }, key) = (*call, id.as_str());
        let origin = self.workshop.wiring().sources.get(source);
        loop {
            if let Some(result) = self.recall::<ToolResult>(id).await {
                return result.into();
            }
            if self.ctx.state(|run| run.memory.state.sent.contains(key))
                && !origin.is_some_and(|origin| origin.may_repeat(tool))
            {
                self.ask(about_call(id, QuestionKind::UnknownOutcome, scope, name, arguments)).await;
                continue;
            }
            self.proceed().await;
            let server = origin.filter(|origin| origin.server().is_some()).map(|server| server.label());
            self.ctx.state_mut(|run| {
                run.memory.state.sent.insert(key.to_owned());
                run.memory.state.used_servers.extend(server);
            });
            let work = Work::Tool {
                source,
                name: name.to_owned(),
                tool: tool.to_owned(),
                arguments: arguments.clone(),
                cacheable,
            };
            match self.send(id, scope, work).await {
                Sent::Done(outcome) => {
                    let outcome: ToolOutcome = self.read(id, outcome).await;
                    self.keep(id, &outcome.result, false);
                    return outcome;
                }
                Sent::Lost(true) => {}
                Sent::Lost(false) | Sent::Miss => drop(self.ctx.state_mut(|run| run.memory.state.sent.take(key))),
            }
        }
    }

    async fn run_hook(&self, id: &EffectId, scope: Scope<'_>, hook: Hook<'_>) -> Result<(), String> {
        let point = match &hook {
            // The host runs this one within the model's errand, since only there is the request whole.
            Hook::BeforeModel(_) => return Ok(()),
            Hook::BeforeTask(_) => Point::BeforeTask,
            Hook::AfterTask(_) => Point::AfterTask,
            Hook::AfterModel(_) => Point::AfterModel,
            Hook::BeforeTool(name, _) => Point::BeforeTool((*name).to_owned()),
            Hook::AfterTool(call, _) => Point::AfterTool((*call).clone()),
        };
        let changed: Result<Option<Value>, String> =
            self.once(id, scope, Work::Hook { point, subject: hook.subject() }, Result::is_err).await;
        changed?.map_or(Ok(()), |subject| hook.replace_subject(subject).map_err(|error| error.to_string()))
    }

    async fn check_answer(&self, _: &EffectId, task: &str, answer: &Value) -> Result<(), String> {
        self.workshop.check_answer(task, answer)
    }

    async fn run_guardrail(&self, id: &EffectId, task: &str, index: usize, draft: &TaskOutput) -> Result<(), String> {
        self.once(
            id,
            Scope { task, ..Scope::default() },
            Work::Guardrail { index, draft: draft.clone() },
            Result::is_err,
        )
        .await
    }

    async fn run_condition(&self, id: &EffectId, task: &str, context: &ConditionContext<'_>) -> Result<bool, String> {
        let work = serde_json::from_value(json!({ "condition": context })).map_err(|error| error.to_string())?;
        self.once(id, Scope { task, ..Scope::default() }, work, Result::is_err).await
    }

    async fn ask_approval(&self, id: &EffectId, scope: Scope<'_>, call: &ToolCall) -> Approval {
        self.decision(id, about_call(id, QuestionKind::Approval, scope, &call.name, &call.arguments)).await
    }

    async fn ask_review(&self, id: &EffectId, scope: Scope<'_>, answer: &str) -> Review {
        let question = about_answer(id, scope, answer);
        self.decision(id, question).await
    }

    async fn draw(&self, id: &EffectId, what: Draw) -> Result<(), Failure> {
        let limits =
            self.ctx.state(|run| Some(run.memory.state.opened.as_ref().filter(|_| !run.memory.has_passed(id))?.limits));
        self.meter.borrow_mut().draw(what, &limits.unwrap_or_default(), self.report.usage())
    }

    async fn write_output(&self, id: &EffectId, request: &WriteOutput<'_>) -> Result<(), String> {
        let work = Work::Write {
            path: request.path.to_owned(),
            text: request.text.to_owned(),
            create_directory: request.create_directory,
        };
        self.once(id, Scope::default(), work, Result::is_err).await
    }

    async fn now(&self, id: &EffectId) -> jiff::ZonedDateTime {
        let time = self.ctx.workflow_time().and_then(|time| jiff::Timestamp::try_from(time).ok()).unwrap_or_default();
        let offset = jiff::tz::Offset::from_seconds(self.host().utc_offset).unwrap_or(jiff::tz::Offset::UTC);
        self.settle(id, time.to_zoned_datetime(offset.to_time_zone())).await
    }

    async fn settle<T: Serialize + DeserializeOwned>(&self, id: &EffectId, value: T) -> T {
        self.recall(id).await.unwrap_or_else(|| {
            self.keep(id, &value, false);
            value
        })
    }

    async fn within<T>(&self, id: &EffectId, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        if self.recall::<()>(id).await.is_some() {
            return None;
        }
        let (now, cancellation) = (self.clock(), WorkflowCancellationToken::new());
        let began = self.ctx.state_mut(|run| *run.memory.state.limits.entry(id.as_str().to_owned()).or_insert(now));
        let timer = async {
            while let Some(left) = limit.checked_sub(self.clock().saturating_sub(began)).filter(|left| !left.is_zero())
            {
                self.ctx
                    .timer(
                        TimerOptions::builder(left.min(LONGEST_TIMER)).cancellation_token(cancellation.clone()).build(),
                    )
                    .await;
                self.until(|run| run.questions.is_empty()).await;
            }
        };
        let outcome = match select(pin!(work), pin!(timer)).await {
            Either::Left((outcome, _)) => Some(outcome),
            Either::Right(_) => None,
        };
        cancellation.cancel();
        self.ctx.state_mut(|run| run.memory.state.limits.remove(id.as_str()));
        if outcome.is_none() {
            self.keep(id, (), true);
        }
        outcome
    }

    fn emit(&self, event: Event) {
        self.report.emit(event);
    }
}
