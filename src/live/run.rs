//! Each kind of step, carried out at once.

use std::sync::Arc;

use crewcore::base::panics::catch_panic;
use crewcore::base::secrets::stand_in_within;
use crewcore::plan::{AgentGuards, Offer, approval};
use crewcore::prompts;
use crewcore::spec::Material;
use crewcore::step::requests::{CallTool, ToolOutcome, WriteOutput};
use crewcore::step::{Answer, Hook, Live, Objection, Step};
use crewcore::values::context::States;
use crewcore::values::failure::server_unavailable;
use crewcore::values::report::Report;
use crewcore::values::verdict::Verdict;
use serde_json::Value;

use super::guardrails::Guardrails;
use super::models::Models;
use super::person::ask_person;
use super::{Budget, CallHost, Toolbox, retry};
use crate::crew::Definition;
use crate::{ConditionContext, Failure, ModelError, ModelReply, ModelRequest, Person, Question, RunContext};
use crate::{TaskOutput, ToolResult, hooks, output_file};

pub(crate) struct LiveRun<'a> {
    pub crew: &'a Definition,
    pub run_id: String,
    pub states: States,
    pub person: Option<Arc<dyn Person>>,
    pub budget: Arc<Budget>,
    pub models: Models,
    pub toolbox: Toolbox<'a>,
    pub guardrails: Guardrails<'a>,
    pub report: Arc<Report>,
}

impl LiveRun<'_> {
    /// No time limit runs meanwhile.
    pub async fn ask_person(&self, question: &Question) -> Option<Answer> {
        let person = self.person.as_deref()?;
        self.budget.paused(ask_person(person, question, &self.run_id, &self.states, &self.report)).await
    }

    pub fn warn_of_resuming(&self) {
        if let Some(loss) = self.crew.companion.as_ref().and_then(|companion| companion.loss_on_resuming()) {
            self.report.warn(loss);
        }
    }

    /// A context through which a server can reach the run during this step.
    fn hosted_context(&self, step: Step<'_>) -> RunContext {
        let host = CallHost {
            report: self.report.clone(),
            person: self.person.clone(),
            model: self.models.of_agent(step.scope.agent).ok().cloned(),
            budget: Some(self.budget.clone()),
            context: self.states.context(&self.run_id, step.scope),
            path: step.path.clone(),
        };
        host.into_context()
    }

    fn scrubbed(&self, reason: String) -> String {
        self.report.secrets.scrub(&reason).into_owned()
    }
}

impl Live for LiveRun<'_> {
    async fn list_tools(&self, step: Step<'_>, sources: &[usize]) -> Result<Offer, Failure> {
        let mut offer = self.toolbox.offer(sources).await;
        if let Some(agent) = self.crew.spec.agents.get(step.scope.agent) {
            AgentGuards::of(step.scope.agent, agent).apply(&mut offer);
        }
        self.toolbox.check_pins().map(|()| offer)
    }

    async fn read_material(
        &self,
        step: Step<'_>,
        source: usize,
        material: Material<'_>,
    ) -> Result<ToolResult, Failure> {
        self.toolbox.read(source, material, &self.hosted_context(step)).await
    }

    async fn call_model(&self, step: Step<'_>, request: &ModelRequest) -> Result<ModelReply, ModelError> {
        let models = self.models.of_agent(step.scope.agent)?;
        retry::complete(models, &retry::Call { scope: step.scope, request }, &self.report).await.map(|(reply, _)| reply)
    }

    async fn check_call(&self, call: &CallTool<'_>) -> Result<(), Objection<ToolOutcome>> {
        let offer = self.toolbox.offer(&[call.source]).await;
        self.toolbox.check_pins().map_err(Objection::Halt)?;
        let needs_approval = match (offer.unavailable.first(), offer.tools.iter().find(|it| it.own_name == call.tool)) {
            (Some(server), _) if server.required => {
                return Err(Objection::Halt(server_unavailable(&server.name, server.reason.clone())));
            }
            // The server may be up again by the time of the call.
            (Some(_), _) => {
                let source = &self.crew.wiring.sources[call.source];
                let holds = |when: &String| approval::is_needed(when, &call.arguments, &Value::Null);
                source.requires_approval(&call.tool) || source.approval_conditions(&call.tool).iter().any(holds)
            }
            (None, Some(tool)) => tool.needs_approval_for(&call.arguments),
            (None, None) => return Err(Objection::Outcome(ToolResult::error(prompts::TOOL_WITHDRAWN).into())),
        };
        if needs_approval && call.lacks_approval { Err(Objection::NeedsApproval) } else { Ok(()) }
    }

    async fn call_tool(&self, step: Step<'_>, call: &CallTool<'_>) -> ToolOutcome {
        self.toolbox.call(call, &self.hosted_context(step)).await
    }

    fn cache_result(&self, call: &CallTool<'_>, result: &ToolResult) {
        self.toolbox.remember(call, result);
    }

    async fn run_hook(&self, step: Step<'_>, hook: Hook<'_>) -> Result<(), String> {
        hooks::run(&self.crew.hooks, &self.hosted_context(step), hook).await.map_err(|reason| self.scrubbed(reason))
    }

    async fn run_guardrail(&self, step: Step<'_>, index: usize, draft: &TaskOutput) -> Verdict {
        self.guardrails.run(index, draft, &self.hosted_context(step), &self.report.secrets).await
    }

    async fn run_condition(&self, step: Step<'_>, facts: &ConditionContext<'_>) -> Result<bool, String> {
        let task = self.crew.spec.tasks.get(step.scope.task);
        let condition =
            task.and_then(|task| task.condition.as_deref()?.value.as_ref()).ok_or("its function is missing")?;
        let outcome = catch_panic(condition.holds(facts, &self.hosted_context(step))).await.flatten();
        outcome.map_err(|reason| self.scrubbed(reason))
    }

    async fn write_output(&self, request: &WriteOutput<'_>) -> Result<(), String> {
        let path = self.crew.folder.path.join(&request.path);
        if let Some(stand_in) = stand_in_within(&request.text) {
            self.report.warn(format!(
                "{} is written with {stand_in} where a secret stood; if the value is no secret, name it under `not_secret`",
                request.path.display()
            ));
        }
        let text = request.text.to_string();
        let create_directory = request.create_directory;
        let written = tokio::task::spawn_blocking(move || output_file::replace(&path, &text, create_directory)).await;
        written.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }
}
