//! Each effect, read back if it was made before, and otherwise carried out and written down.

use std::time::Duration;

use crewcore::lock;
use crewcore::plan::Offer;
use crewcore::step::effects::{
    CallModel, CallTool, Draw, EffectId, Effects, Hook, ListTools, ReadMaterial, ToolOutcome, WriteOutput,
    about_answer, about_call,
};
use crewcore::values::condition::ConditionContext;
use crewcore::values::event::Event;
use crewcore::values::failure::Failure;
use crewcore::values::model::{ModelError, ModelReply, ToolCall};
use crewcore::values::output::TaskOutput;
use crewcore::values::question::{Approval, Question, QuestionKind, Review};
use crewcore::values::scope::Scope;
use crewcore::values::tools::ToolResult;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::entry::{Kind, Step};
use super::resume::request_of;
use super::{Sitting, comparison};

impl Sitting<'_> {
    /// With nobody to answer, a run that can be resumed waits for somebody.
    async fn decision<T: Serialize + DeserializeOwned + PartialEq>(
        &self,
        step: Step,
        question: Question,
        asking: impl Future<Output = T>,
        unanswered: T,
    ) -> T {
        let question = self.diary.masked_question(question);
        let step = Step { request: request_of(&question), ..step };
        if let Some(decision) = self.recall(&step).await {
            return decision;
        }
        let underway = self.proceed(&step).await;
        let decision = asking.await;
        if decision == unanswered && self.diary.is_kept() {
            drop(underway);
            return self.ask(question).await;
        }
        let stored = self.diary.masked(&decision);
        self.conclude(&underway, step, stored, Vec::new()).await;
        decision
    }

    pub(super) async fn approval(&self, id: &EffectId, scope: Scope<'_>, call: &ToolCall) -> Approval {
        let question = about_call(id, QuestionKind::Approval, scope, &call.name, &call.arguments);
        let step = self.step(id, Kind::Approval, scope, ());
        let approval =
            self.decision(step, question, self.live.ask_approval(id, scope, call), Approval::Unanswered).await;
        lock(&self.decided).insert(id.clone());
        approval
    }

    pub(super) fn has_decided(&self, id: &EffectId) -> bool {
        lock(&self.decided).contains(id)
    }

    fn code(&self, id: &EffectId, request: impl Serialize) -> Step {
        self.step(id, Kind::Code, Scope::default(), request)
    }
}

impl Effects for Sitting<'_> {
    async fn list_tools(&self, id: &EffectId, request: &ListTools<'_>) -> Result<Option<Offer>, Failure> {
        self.offer(id, request).await
    }

    async fn read_material(&self, id: &EffectId, request: &ReadMaterial<'_>) -> Result<ToolResult, Failure> {
        let step = self.step(id, Kind::Material, request.scope, request.material);
        self.once(step, self.live.read_material(id, request), |read| read.as_ref().map_or(true, ToolResult::is_error))
            .await
    }

    /// On resuming, the request is not compared: the fingerprints have matched.
    async fn call_model(&self, id: &EffectId, call: &CallModel<'_>) -> Result<ModelReply, ModelError> {
        let step = self.step(id, Kind::Model, call.scope, call.authored.stored());
        if let Some((past, first_text)) = self.past.steps.get(&step.id) {
            let difference = || comparison::difference(&self.past, past, *first_text, call.authored);
            if let Some((recorded, now)) = self.is_replay.then(difference).flatten() {
                return self.differ(&step, &recorded, &now).await;
            }
            return self.read_back(past).await;
        }
        let underway = self.proceed(&step).await;
        let outcome = self.live.call_model(id, call).await;
        let failed = outcome.as_ref().map_or(true, |reply| reply.text.trim().is_empty() && reply.tool_calls.is_empty());
        let (stored, texts) = (self.diary.masked(&outcome), self.diary.texts(&step, call.request));
        let written = self.conclude(&underway, Step { failed, ..step }, stored, texts);
        // A reply that calls tools is written together with their intents, which are waited for.
        if !outcome.as_ref().is_ok_and(|reply| !reply.tool_calls.is_empty()) {
            written.await;
        }
        outcome
    }

    async fn call_tool(&self, id: &EffectId, call: &CallTool<'_>) -> ToolOutcome {
        self.tool_call(id, call).await
    }

    /// Only what a hook changed is kept. Its change to a request is in that request's own text.
    async fn run_hook(&self, id: &EffectId, scope: Scope<'_>, mut hook: Hook<'_>) -> Result<(), String> {
        if let Hook::BeforeModel(_) = hook {
            let is_needed = self.is_replay || !self.past.has_passed(id);
            let _underway = self.proceed(&self.code(id, ())).await;
            return if is_needed { self.live.run_hook(id, scope, hook).await } else { Ok(()) };
        }
        // Any other refusal ended the run, so the hook is asked again.
        let is_about_a_tool = matches!(hook, Hook::BeforeTool(..) | Hook::AfterTool(..));
        let is_asked_again = !is_about_a_tool && self.past.steps.get(id.as_str()).is_some_and(|(step, _)| step.failed);
        let work = async {
            let before = hook.subject();
            self.live.run_hook(id, scope, hook.reborrow()).await?;
            Ok(Some(hook.subject()).filter(|after| *after != before))
        };
        let changed: Result<Option<Value>, String> = match is_asked_again {
            true => self.carry_out(self.code(id, ()), work, Result::is_err).await,
            false => self.once(self.code(id, ()), work, Result::is_err).await,
        };
        changed?.map_or(Ok(()), |subject| hook.replace_subject(subject).map_err(|error| error.to_string()))
    }

    async fn check_answer(&self, id: &EffectId, task: &str, answer: &Value) -> Result<(), String> {
        self.live.check_answer(id, task, answer).await
    }

    async fn run_guardrail(&self, id: &EffectId, task: &str, index: usize, draft: &TaskOutput) -> Result<(), String> {
        self.once(self.code(id, ()), self.live.run_guardrail(id, task, index, draft), Result::is_err).await
    }

    async fn run_condition(&self, id: &EffectId, task: &str, context: &ConditionContext<'_>) -> Result<bool, String> {
        self.once(self.code(id, ()), self.live.run_condition(id, task, context), Result::is_err).await
    }

    async fn ask_approval(&self, id: &EffectId, scope: Scope<'_>, call: &ToolCall) -> Approval {
        // A call that was made before it needed approval cannot be refused now.
        let is_too_late = !self.is_replay && self.past.has_passed(id) && !self.past.steps.contains_key(id.as_str());
        if is_too_late { Approval::Approve } else { self.approval(id, scope, call).await }
    }

    async fn ask_review(&self, id: &EffectId, scope: Scope<'_>, answer: &str) -> Review {
        let question = about_answer(id, scope, answer);
        let step = self.step(id, Kind::Review, scope, ());
        self.decision(step, question, self.live.ask_review(id, scope, answer), Review::Unanswered).await
    }

    async fn draw(&self, id: &EffectId, what: Draw) -> Result<(), Failure> {
        if self.past.has_passed(id) { Ok(()) } else { self.live.draw(id, what).await }
    }

    /// A file that was written is left alone, since somebody may have edited it.
    async fn write_output(&self, id: &EffectId, request: &WriteOutput<'_>) -> Result<(), String> {
        let step = self.code(&id.child("file", request.path.display()), ());
        self.once(step, self.live.write_output(id, request), Result::is_err).await
    }

    /// Kept with its offset alone, so that it reads the same on a machine that does not know the zone.
    async fn now(&self, id: &EffectId) -> jiff::ZonedDateTime {
        let now = self.live.now(id).await;
        // How long a coworker took is in no prompt.
        if id.as_str().ends_with("/date") {
            self.settle(id, now.with_time_zone(now.offset().to_time_zone())).await
        } else {
            now
        }
    }

    async fn settle<T: Serialize + DeserializeOwned>(&self, id: &EffectId, value: T) -> T {
        if self.is_replay && !self.past.steps.contains_key(id.as_str()) {
            return value;
        }
        self.once(self.step(id, Kind::Value, Scope::default(), ()), async { value }, |_| false).await
    }

    async fn within<T>(&self, id: &EffectId, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        if self.past.steps.contains_key(id.as_str()) {
            self.pass_over(id);
            return None;
        }
        let outcome = self.live.within(id, limit, work).await;
        if outcome.is_none() {
            drop(
                self.diary
                    .step(Step { failed: true, ..self.step(id, Kind::Timeout, Scope::default(), ()) }, Vec::new()),
            );
        }
        outcome
    }

    fn emit(&self, event: Event) {
        self.live.emit(event);
    }
}
