//! The loop's effects, carried out at once and in this process.

use std::sync::Arc;
use std::time::Duration;

use crewcore::base::panics::{catch_panic, catch_panic_now};
use crewcore::plan::Offer;
use crewcore::step::effects::{
    CallModel, CallTool, Draw, EffectId, Effects, Hook, ListTools, ReadMaterial, ToolOutcome, WriteOutput,
};
use crewcore::values::condition::ConditionContext;
use crewcore::values::context::{RunContext, States};
use crewcore::values::event::Event;
use crewcore::values::failure::Failure;
use crewcore::values::model::{ModelError, ModelReply, ToolCall};
use crewcore::values::output::TaskOutput;
use crewcore::values::person::Person;
use crewcore::values::question::{Approval, Review};
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use crewcore::values::tools::ToolResult;
use serde_json::Value;

use super::{Budget, CallHost, Models, Toolbox, output_file, retry};
use crate::crew::Definition;
use crate::hooks;

pub(crate) struct Local<'a> {
    pub crew: &'a Definition,
    pub run_id: String,
    pub states: States,
    pub person: Option<Arc<dyn Person>>,
    pub budget: Arc<Budget>,
    pub models: Models,
    pub toolbox: Toolbox<'a>,
    pub report: Arc<Report>,
}

impl Local<'_> {
    fn hosted_context(&self, id: &EffectId, scope: Scope<'_>) -> RunContext {
        let host = CallHost {
            report: self.report.clone(),
            person: self.person.clone(),
            model: self.models.of_agent(scope.agent).ok().cloned(),
            budget: Some(self.budget.clone()),
            context: self.states.context(&self.run_id, scope),
            call_id: id.as_str().to_owned(),
        };
        host.into_context()
    }
}

impl Effects for Local<'_> {
    async fn list_tools(&self, _: &EffectId, request: &ListTools<'_>) -> Result<Option<Offer>, Failure> {
        let has_changed = request.known_revision != Some(self.toolbox.revision(request.sources));
        let offer = if has_changed { Some(self.toolbox.offer(request.sources).await) } else { None };
        self.toolbox.check_pins().map(|()| offer)
    }

    async fn read_material(&self, id: &EffectId, request: &ReadMaterial<'_>) -> Result<ToolResult, Failure> {
        self.toolbox.read(request, &self.hosted_context(id, request.scope)).await
    }

    async fn call_model(&self, _: &EffectId, request: &CallModel<'_>) -> Result<ModelReply, ModelError> {
        retry::complete(self.models.of_agent(request.scope.agent)?, request, &self.report).await.map(|(reply, _)| reply)
    }

    async fn call_tool(&self, id: &EffectId, request: &CallTool<'_>) -> ToolOutcome {
        self.toolbox.call(request, &self.hosted_context(id, request.scope)).await
    }

    async fn run_hook(&self, _: &EffectId, scope: Scope<'_>, hook: Hook<'_>) -> Result<(), String> {
        let outcome = hooks::run(&self.crew.hooks, &self.states.context(&self.run_id, scope), hook).await;
        outcome.map_err(|reason| self.report.secrets.scrub(&reason).into_owned())
    }

    async fn check_answer(&self, _: &EffectId, task: &str, answer: &Value) -> Result<(), String> {
        self.crew.validators.get(task).map_or(Ok(()), |validator| validator.check(answer))
    }

    async fn run_guardrail(&self, _: &EffectId, task: &str, index: usize, draft: &TaskOutput) -> Result<(), String> {
        let check = self.crew.spec.tasks.get(task).and_then(|task| task.guardrails.get(index)?.value.value.as_ref());
        let verdict = catch_panic_now(|| check.ok_or("its function is missing")?(draft)).flatten();
        verdict.map_err(|reason| self.report.secrets.scrub(&reason).into_owned())
    }

    async fn run_condition(&self, _: &EffectId, task: &str, context: &ConditionContext<'_>) -> Result<bool, String> {
        let holds = self.crew.spec.tasks.get(task).and_then(|task| task.condition.as_deref()?.value.as_ref());
        catch_panic_now(|| Ok(holds.ok_or("its function is missing")?(context))).flatten()
    }

    async fn ask_approval(&self, _: &EffectId, scope: Scope<'_>, call: &ToolCall) -> Approval {
        let (Some(person), context) = (&self.person, self.states.context(&self.run_id, scope)) else {
            return Approval::Unanswered;
        };
        self.budget.paused(catch_panic(person.approve(&context, call))).await.unwrap_or(Approval::Unanswered)
    }

    async fn ask_review(&self, _: &EffectId, scope: Scope<'_>, answer: &str) -> Review {
        let (Some(person), context) = (&self.person, self.states.context(&self.run_id, scope)) else {
            return Review::Unanswered;
        };
        self.budget.paused(catch_panic(person.review(&context, answer))).await.unwrap_or(Review::Unanswered)
    }

    async fn draw(&self, _: &EffectId, what: Draw) -> Result<(), Failure> {
        self.budget.draw(what)
    }

    async fn write_output(&self, _: &EffectId, request: &WriteOutput<'_>) -> Result<(), String> {
        let (path, text) = (self.crew.folder.path.join(request.path), request.text.to_owned());
        let create_directory = request.create_directory;
        let written = tokio::task::spawn_blocking(move || output_file::replace(&path, &text, create_directory)).await;
        written.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }

    async fn now(&self, _: &EffectId) -> jiff::ZonedDateTime {
        jiff::ZonedDateTime::now()
    }

    async fn settle<T>(&self, _: &EffectId, value: T) -> T {
        value
    }

    async fn within<T>(&self, _: &EffectId, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.budget.within(limit, work).await
    }

    fn emit(&self, event: Event) {
        self.report.emit(event);
    }
}
