//! Each kind of step, carried out at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use crewcore::base::json;
use crewcore::base::panics::catch_panic;
use crewcore::base::secrets::stand_in_within;
use crewcore::plan::{AgentGuards, Offer, approval};
use crewcore::prompts;
use crewcore::run::join_in_order;
use crewcore::spec::Material;
use crewcore::step::requests::{CallTool, Invocation, StepOutcome, ToolOutcome, WriteOutput};
use crewcore::step::{Answer, Hook, Live, Objection, Step, StepPath};
use crewcore::values::context::States;
use crewcore::values::failure::server_unavailable;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use crewcore::values::verdict::Verdict;
use serde_json::Value;

use super::guardrails::Guardrails;
use super::knowledge::Library;
use super::models::Models;
use super::person::ask_person;
use super::{Budget, CallHost, Toolbox, retry};
use crate::checked_flow::WaitingSteps;
use crate::crew::Definition;
use crate::{ConditionContext, Failure, ModelError, ModelReply, ModelRequest, Person, Question, RunContext};
use crate::{TaskOutput, ToolResult, hooks, output_file};

pub(crate) struct LiveRun<'a> {
    pub own: LiveCrew<'a>,
    /// A flow's crews.
    pub inner: BTreeMap<&'a str, LiveCrew<'a>>,
    pub run_id: String,
    pub person: Option<Arc<dyn Person>>,
    pub budget: Arc<Budget>,
    pub waiting_steps: WaitingSteps,
    pub report: Arc<Report>,
}

/// What each crew of a run has for itself. Their toolboxes share one connection to each server.
pub(crate) struct LiveCrew<'a> {
    pub crew: &'a Definition,
    pub states: States,
    pub models: Models,
    pub toolbox: Toolbox<'a>,
    pub guardrails: Guardrails<'a>,
    pub library: Library,
}

impl<'a> LiveRun<'a> {
    /// The crew whose step this is.
    pub fn at(&self, path: &StepPath) -> &LiveCrew<'a> {
        path.crew_name().and_then(|name| self.inner.get(name.as_str())).unwrap_or(&self.own)
    }

    /// No time limit around it runs meanwhile.
    pub async fn ask_person(&self, path: &StepPath, question: &Question) -> Option<Answer> {
        let person = self.person.as_deref()?;
        self.budget.paused(path, ask_person(person, question, &self.run_id, &self.at(path).states, &self.report)).await
    }

    pub fn warn_of_resuming(&self) {
        let companions = self.own.crew.crews().filter_map(|crew| crew.companion.as_ref());
        companions.filter_map(|companion| companion.loss_on_resuming()).for_each(|loss| self.report.warn(loss));
    }

    /// Stops the run's servers, and the companions of a flow's crews.
    pub async fn shutdown(&self) {
        self.own.toolbox.shutdown().await;
        let leaving = self.inner.values().filter_map(|live| Some(live.crew.companion.as_ref()?.leave(&live.states)));
        join_in_order(leaving.collect::<Vec<_>>()).await;
    }

    /// A context through which a server can reach the run during this step.
    fn hosted_context(&self, step: Step<'_>) -> RunContext {
        let live = self.at(step.path);
        let host = CallHost {
            report: self.report.clone(),
            person: self.person.clone(),
            model: live.models.of_agent(step.scope.agent).ok().cloned(),
            budget: Some(self.budget.clone()),
            context: live.states.context(&self.run_id, step.scope),
            path: step.path.clone(),
        };
        host.into_context()
    }

    fn context_of_a_step(&self, step: Step<'_>) -> RunContext {
        let method = step.path.visit().map_or("", |(method, _)| method);
        self.own.states.context(&self.run_id, Scope { task: method, ..Scope::default() })
    }

    fn scrubbed(&self, reason: String) -> String {
        self.report.secrets.scrub(&reason).into_owned()
    }
}

impl Live for LiveRun<'_> {
    type Knowledge = Library;

    async fn list_tools(&self, step: Step<'_>, sources: &[usize]) -> Result<Offer, Failure> {
        let LiveCrew { crew, toolbox, .. } = self.at(step.path);
        let mut offer = toolbox.offer(sources).await;
        if let Some(agent) = crew.spec.agents.get(step.scope.agent) {
            AgentGuards::of(step.scope.agent, agent).apply(&mut offer);
        }
        toolbox.check_pins().map(|()| offer)
    }

    async fn read_material(
        &self,
        step: Step<'_>,
        source: usize,
        material: Material<'_>,
    ) -> Result<ToolResult, Failure> {
        self.at(step.path).toolbox.read(source, material, &self.hosted_context(step)).await
    }

    async fn call_model(&self, step: Step<'_>, request: &ModelRequest) -> Result<ModelReply, ModelError> {
        let models = self.at(step.path).models.of_agent(step.scope.agent)?;
        let scope = Scope { task: &step.task_name(), ..step.scope };
        retry::complete(models, &retry::Call { scope, request }, &self.report).await.map(|(reply, _)| reply)
    }

    async fn check_call(&self, step: Step<'_>, call: &CallTool<'_>) -> Result<(), Objection<ToolOutcome>> {
        let LiveCrew { crew, toolbox, .. } = self.at(step.path);
        let offer = toolbox.offer(&[call.source]).await;
        toolbox.check_pins().map_err(Objection::Halt)?;
        let needs_approval = match (offer.unavailable.first(), offer.tools.iter().find(|it| it.own_name == call.tool)) {
            (Some(server), _) if server.required => {
                return Err(Objection::Halt(server_unavailable(&server.name, server.reason.clone())));
            }
            // The server may be up again by the time of the call.
            (Some(_), _) => {
                let source = &crew.wiring.sources[call.source];
                let holds = |when: &String| approval::is_needed(when, &call.arguments, &Value::Null);
                source.requires_approval(&call.tool) || source.approval_conditions(&call.tool).iter().any(holds)
            }
            (None, Some(tool)) => tool.needs_approval_for(&call.arguments),
            (None, None) => return Err(Objection::Outcome(ToolResult::error(prompts::TOOL_WITHDRAWN).into())),
        };
        if needs_approval && call.lacks_approval { Err(Objection::NeedsApproval) } else { Ok(()) }
    }

    async fn call_tool(&self, step: Step<'_>, call: &CallTool<'_>) -> ToolOutcome {
        let LiveCrew { crew, toolbox, library, .. } = self.at(step.path);
        match crew.wiring.knowledge_tools_at(call.source) {
            Some(_) => toolbox.run(call, Box::pin(library.call(step, call))).await,
            None => toolbox.call(call, &self.hosted_context(step)).await,
        }
    }

    fn cache_result(&self, step: Step<'_>, call: &CallTool<'_>, result: &ToolResult) {
        self.at(step.path).toolbox.remember(call, result);
    }

    async fn run_hook(&self, step: Step<'_>, hook: Hook<'_>) -> Result<(), String> {
        // A flow's hooks see the steps of all its crews, and only its own kickoff.
        let is_a_kickoff = matches!(hook, Hook::BeforeKickoff(_) | Hook::AfterKickoff(_));
        let of_flow = self.own.crew.hooks.iter().filter(|_| self.own.crew.flow.is_some() && !is_a_kickoff);
        let all: Vec<_> = of_flow.chain(&self.at(step.path).crew.hooks).cloned().collect();
        hooks::run(&all, &self.hosted_context(step), hook).await.map_err(|reason| self.scrubbed(reason))
    }

    async fn run_guardrail(&self, step: Step<'_>, index: usize, draft: &TaskOutput) -> Verdict {
        self.at(step.path).guardrails.run(index, draft, &self.hosted_context(step), &self.report.secrets).await
    }

    async fn run_condition(&self, step: Step<'_>, facts: &ConditionContext<'_>) -> Result<bool, String> {
        let task = self.at(step.path).crew.spec.tasks.get(step.scope.task);
        let condition =
            task.and_then(|task| task.condition.as_deref()?.value.as_ref()).ok_or("its function is missing")?;
        let outcome = catch_panic(condition.holds(facts, &self.hosted_context(step))).await.flatten();
        outcome.map_err(|reason| self.scrubbed(reason))
    }

    async fn write_output(&self, step: Step<'_>, request: &WriteOutput<'_>) -> Result<(), String> {
        let path = self.at(step.path).crew.folder.path.join(&request.path);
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

    async fn run_step(&self, step: Step<'_>, invocation: &Invocation) -> StepOutcome {
        match self.waiting_steps.run(self.own.crew, invocation, self.context_of_a_step(step)).await {
            StepOutcome::Failed(reason) => StepOutcome::Failed(self.scrubbed(reason)),
            outcome => outcome,
        }
    }

    async fn run_once(&self, step: Step<'_>, invocation: &Invocation, name: &str) -> ToolResult {
        let outcome = self.waiting_steps.once(self.own.crew, invocation, name, self.context_of_a_step(step)).await;
        outcome.map_or_else(
            |reason| ToolResult::error(self.scrubbed(reason)),
            |value| ToolResult::success(json::to_text(&value)),
        )
    }

    fn drop_steps(&self, within: &StepPath) {
        self.waiting_steps.drop_within(within);
    }

    fn knowledge(&self, step: Step<'_>) -> &Library {
        &self.at(step.path).library
    }
}
