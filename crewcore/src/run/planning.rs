//! `planning: true`: one request that gives each task its steps.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Run;
use super::job::Job;
use crate::base::embedded_json::json_in;
use crate::base::text::quoted;
use crate::prompts;
use crate::step::{Backend, Segment};
use crate::values::event::Event;
use crate::values::failure::Failure;

/// Each task's part, by name. A task that the planner leaves out runs without one.
pub(super) async fn draft<B: Backend>(run: &Run<'_, B>) -> Result<BTreeMap<String, String>, Failure> {
    let plan = run.crew.plan;
    let Some(planner) = plan.planner else { return Ok(BTreeMap::new()) };
    let names: Vec<_> = plan.tasks.iter().map(|task| &task.name).collect();
    let properties: Value = names.iter().map(|name| (*name, json!({ "type": "string" }))).collect();
    let schema = json!({ "type": "object", "properties": properties, "required": names });
    let tasks = plan.tasks.iter().map(|task| {
        prompts::task_to_plan(
            &task.name,
            plan.agents[task.assignee.unwrap_or(task.leader)].role(),
            &plan.filled(task, None),
        )
    });
    let request = tasks.chain([prompts::PLAN_NOW.to_owned(), prompts::json_answer(&schema)]).collect();
    let job = Job::new(run, run.root.child(Segment::Planning), "planning", planner, &[]);
    let job = Job { coworkers: Vec::new(), schema: Some(&schema), ..job };

    let drafted = json_in(&job.consult("", request).await?.answer).map(|(_, json)| json).unwrap_or_default();
    let part = |name: &String| {
        let steps = drafted.get(name)?;
        Some((name.clone(), steps.as_str().map_or_else(|| steps.to_string(), str::to_owned)))
    };
    let parts: BTreeMap<_, _> = names.iter().copied().filter_map(part).collect();
    if parts.len() < names.len() {
        let unplanned = quoted(names.iter().filter(|name| !parts.contains_key(**name)));
        job.warn(format!("the planner gave no plan for {unplanned}; try another `planning_llm`"));
    }
    run.steps.report.emit(|run_id| Event::Planned { run_id, parts: parts.clone() });
    Ok(parts)
}
