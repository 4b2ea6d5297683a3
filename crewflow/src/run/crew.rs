//! Agents, crews and tools, each of which is run by crewcore's own loop.

use std::sync::Arc;

use crewcore::base::json;
use crewcore::plan::knowledge::scope_inputs;
use crewcore::plan::{Origin, Plan, Wiring, window_key};
use crewcore::run::{LoneCall, PlannedCrew, call_alone, fit_chat, run_crew};
use crewcore::spec::{Limits, Wrapped};
use crewcore::step::requests::RunHook;
use crewcore::step::{Backend, Hook, Segment};
use crewcore::values::chat::Chat;
use crewcore::values::event::{Event, task_of};
use crewcore::values::failure::refusal;
use crewcore::values::output::{CrewOutput, TaskOutput};
use crewcore::values::report::Report;
use crewcore::values::usage::Usage;
use serde_json::{Map, Value, json};

use super::action::{Fault, Work};
use crate::crews::{self, InnerCrew};
use crate::expression::as_text;
use crate::spec::ToolAction;

impl<'a, B: Backend> Work<'a, B> {
    pub(super) async fn agent(&self, input: Value) -> Result<Value, Fault> {
        let (name, crew) = self.inner_crew()?;
        let mut inputs = crews::inputs_of_agent(crew.spec(), request_in(&input));
        inputs.extend(self.scope_inputs(crew));
        let plan = self.plan(&name, crew, &inputs)?;
        let CrewOutput { raw, json, usage, .. } = self.run_tasks(crew, &plan).await?;
        let role = plan.agents.first().map(|agent| agent.role());
        Ok(json!({ "raw": raw, "json": json, "pydantic": json, "agent_role": role, "usage_metrics": metrics(usage) }))
    }

    pub(super) async fn crew(&self, inputs: Map<String, Value>) -> Result<Value, Fault> {
        let (output, plan) = self.kickoff(inputs).await?;
        let described = |task: &TaskOutput| {
            let spec = plan.tasks.iter().find(|planned| planned.name == task.name).map(|task| plan.filled(task, None));
            let TaskOutput { name, agent, raw, json, .. } = task;
            json!({
                "name": name, "agent": agent, "raw": raw, "json": json, "json_dict": json, "pydantic": json,
                "description": spec.as_ref().map(|spec| &spec.description),
                "expected_output": spec.as_ref().map(|spec| &spec.expected_output),
            })
        };
        let CrewOutput { raw, json, usage, tasks, .. } = output;
        Ok(json!({
            "raw": raw, "json": json, "json_dict": json, "pydantic": json, "token_usage": metrics(usage),
            "tasks_output": tasks.iter().map(described).collect::<Vec<_>>(),
        }))
    }

    /// Runs the crew that this path names, between its own hooks.
    pub(super) async fn kickoff(&self, inputs: Map<String, Value>) -> Result<(CrewOutput, Plan), Fault> {
        let (name, crew) = self.inner_crew()?;
        let mut inputs = crew.spec().inputs.clone().into_iter().chain(self.scope_inputs(crew)).chain(inputs).collect();
        self.hook("before", Hook::BeforeKickoff(&mut inputs)).await?;
        let plan = self.plan(&name, crew, &inputs)?;
        let mut output = self.run_tasks(crew, &plan).await?;
        self.hook("after", Hook::AfterKickoff(&mut output)).await?;
        Ok((output, plan))
    }

    /// The tool's structured content, else its text.
    pub(super) async fn tool(&self, action: &ToolAction, arguments: Value) -> Result<Value, Fault> {
        let (name, crew) = self.inner_crew()?;
        let plan = self.plan(&name, crew, &Map::new())?;
        let check_answer = |task: &str, answer: &Value| crew.check_answer(task, answer);
        let planned = PlannedCrew { plan: &plan, wiring: crew.wiring(), check_answer: &check_answer };
        let report = self.report_of_crew();
        let turn = self.path.child(Segment::Turn(1));
        let task = plan.agents.first().map_or("", |agent| &agent.name);
        let call = LoneCall { task, tool: action.tool.as_deref(), arguments };
        let result = call_alone(&self.run.steps.reporting_to(&report), &turn, planned, call).await?;
        if result.is_error() {
            self.give_up(&turn).await;
            return Err(format!("the tool `{}` failed: {}", action.reference(), result.text()).into());
        }
        // What a Python function returns reaches us as text, in which a dict or a list is JSON.
        let returned = || json::parse(result.text()).ok().filter(|value| value.is_object() || value.is_array());
        let data = result.json().cloned().or_else(|| is_python(crew.wiring()).then(returned).flatten());
        Ok(data.unwrap_or_else(|| result.text().into()))
    }

    /// Has the crew that this path names sum up the start of the chat, if it is too long.
    pub(super) async fn fit_chat(&self) -> Result<Chat, Fault> {
        let (name, crew) = self.inner_crew()?;
        let plan = self.plan(&name, crew, &crews::literal_inputs(crew.spec()))?;
        let planned = PlannedCrew { plan: &plan, wiring: crew.wiring(), check_answer: &|_, _| Ok(()) };
        Ok(fit_chat(self.run.steps, &self.path, planned).await?)
    }

    /// What the scope of a crew's memory takes from the flow's inputs. The state may have been set by a model since.
    fn scope_inputs(&self, crew: &dyn InnerCrew) -> Map<String, Value> {
        let given = |name: String| Some((name.clone(), self.run.flow.plan.inputs.get(&name)?.clone()));
        scope_inputs(crew.spec()).into_keys().filter_map(given).collect()
    }

    fn inner_crew(&self) -> Result<(String, &'a dyn InnerCrew), String> {
        let name = self.path.crew_name().unwrap_or_default();
        let crews = &self.run.flow.crews;
        let crew = crews.get(name.as_str()).ok_or_else(|| {
            format!("the flow has no crew named `{name}`\n  fix: give the flow that crew, with `.crew(…)`")
        })?;
        Ok((name, *crew))
    }

    fn plan(&self, name: &str, crew: &dyn InnerCrew, inputs: &Map<String, Value>) -> Result<Plan, String> {
        let of_flow = self.run.flow.plan;
        let mut plan = Plan::new(crew.spec(), crew.wiring(), inputs).map_err(|error| error.to_string())?;
        // The flow's limits hold for the whole run.
        plan.limits = Limits::default();
        plan.has_hooks = of_flow.has_hooks;
        plan.chat = self.run.chat.get().unwrap_or(&of_flow.chat).clone();
        plan.labels = self.labels.to_vec();
        for agent in &mut plan.agents {
            agent.context_window = of_flow.inner_windows.get(&window_key(name, &agent.name)).copied();
        }
        Ok(plan)
    }

    async fn run_tasks(&self, crew: &dyn InnerCrew, plan: &Plan) -> Result<CrewOutput, Fault> {
        let check_answer = |task: &str, answer: &Value| crew.check_answer(task, answer);
        let planned = PlannedCrew { plan, wiring: crew.wiring(), check_answer: &check_answer };
        let report = self.report_of_crew();
        report.start(String::new(), crew.spec().name(), plan.tasks.iter().map(|task| task.name.clone()).collect());
        Box::pin(run_crew(&self.run.steps.reporting_to(&report), &self.path, planned)).await?;
        Ok(report.conclude(None))
    }

    /// It gathers one crew's output, and passes its events on with each task named after its place in the flow.
    fn report_of_crew(&self) -> Report {
        let (outer, path) = (self.report.clone(), self.path.clone());
        self.report.nested(Arc::new(move |event| {
            let mut event = event.clone();
            match &mut event {
                Event::RunStarted { .. } => return,
                // The outer report adds up the items itself.
                Event::TaskFinished { output, .. } if !output.items.is_empty() => {
                    output.usage = Usage::default();
                    output.tool_calls.clear();
                }
                _ => {}
            }
            if let Some(task) = task_of(&mut event) {
                *task = path.name_of_task(task).into_owned();
            }
            outer.forward(event);
        }))
    }

    async fn hook(&self, name: &'static str, hook: Hook<'_>) -> Result<(), Fault> {
        if !self.run.flow.plan.has_hooks {
            return Ok(());
        }
        let path = self.path.named(name);
        let changed = self.run.steps.run(self.step(&path), &RunHook::new(&hook)).await;
        let replace = |subject| hook.replace_subject(subject).map_err(|error| error.to_string());
        let replaced = changed.and_then(|changed| changed.map_or(Ok(()), replace));
        Ok(replaced.map_err(|reason| refusal(format!("the crew of `{}`", self.path.name_of_task("")), reason))?)
    }
}

/// An agent's input is text, or a list of messages.
fn request_in(input: &Value) -> String {
    let message = |message: &Value| match message["role"].as_str()? {
        "user" if input.get(1).is_none() => Some(as_text(message.get("content")?)),
        role => Some(format!("{role}: {}", as_text(message.get("content")?))),
    };
    let messages = input.as_array().filter(|messages| !messages.is_empty());
    let texts = messages.and_then(|messages| messages.iter().map(message).collect::<Option<Vec<_>>>());
    texts.map_or_else(|| as_text(input), |texts| texts.join("\n\n"))
}

/// Under CrewAI's names.
fn metrics(usage: Usage) -> Value {
    json!({
        "total_tokens": usage.total_tokens,
        "prompt_tokens": usage.prompt_tokens,
        "cached_prompt_tokens": usage.cached_prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "successful_requests": usage.requests,
    })
}

fn is_python(wiring: &Wiring) -> bool {
    wiring.sources.iter().any(|source| match &source.origin {
        Origin::Server(server) => matches!(server.endpoint.wraps, Some(Wrapped::Python { .. })),
        Origin::Code(_) | Origin::Knowledge(_) => false,
    })
}
