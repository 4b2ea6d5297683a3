//! Whether a crew is still the one that began a run. Tasks are matched by name and content, never by position.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::base::problem::{Place, Problem, with_flag_fix};
use crewcore::base::text::{digest, quoted};
use crewcore::plan::{Plan, PlannedTask, Wiring};
use crewcore::spec::{Code, CrewSpec};
use crewcore::step::{Segment, StepPath};
use serde_json::{Value, json};

use super::entry::Fingerprints;
use super::history::History;

/// Why a run cannot go on as it stands.
pub(crate) struct Mismatch {
    /// The task or the method that has changed, if doing that again is a way on.
    pub part: Option<String>,
    pub problem: Problem,
}

impl Mismatch {
    pub fn whole(fault: impl Into<String>, fix: &str) -> Self {
        Self { part: None, problem: Place::default().error(fault, fix) }
    }
}

pub(super) fn of(plan: &Plan, wiring: &Wiring) -> Fingerprints {
    let digests = |task| {
        aspects(plan, wiring, task).into_iter().map(|(name, value)| (name.to_owned(), digest(&value.to_string())))
    };
    plan.tasks.iter().map(|task| (task.name.clone(), digests(task).collect())).collect()
}

/// Models, limits, retries and servers' settings are left out, since those are what one mends before resuming.
///
/// Journals hold these digests: never change what goes into one, and give anything new an aspect of its own.
fn aspects(plan: &Plan, wiring: &Wiring, task: &PlannedTask) -> [(&'static str, Value); 9] {
    let spec = plan.filled(task, None);
    let agents =
        [Some(task.leader), task.assignee, task.reviewer].into_iter().flatten().map(|index| &plan.agents[index]);
    let personas = agents
        .map(|agent| json!([agent.name, agent.spec.role, agent.spec.goal, agent.spec.backstory, agent.spec.max_iter]));
    let mut sources: Vec<_> = task.sources.iter().map(|index| &wiring.sources[*index].name).collect();
    sources.sort();
    let given_items = task.for_each.as_ref().and_then(|list| plan.inputs.get(list.input_name()?));
    let prompt = spec.prompt.as_ref().map(|prompt| json!([prompt.name, prompt.arguments]));
    let resources: Vec<_> = spec.resources.iter().map(|resource| &resource.uri).collect();
    let rules: Vec<_> = spec.guardrails.iter().map(|rule| as_written(rule)).collect();
    let rounds = spec.review.as_ref().map(|review| review.max_rounds());
    [
        ("description", json!([spec.description, prompt, resources])),
        ("expected output", json!([spec.expected_output, spec.output_schema(), spec.markdown])),
        ("agent", personas.collect()),
        ("context", task.context.iter().map(|earlier| json!(plan.tasks[*earlier].name)).collect()),
        ("tools", json!(sources)),
        ("items", json!([spec.for_each, given_items])),
        ("condition", json!(spec.condition.as_deref().map(as_written))),
        ("checks", json!([rules, spec.require_tool_use, spec.cite_sources, rounds, spec.human_input])),
        ("input files", json!(spec.input_files)),
    ]
}

/// A function's name may be its line in a file, which moves for no reason.
fn as_written<T: ?Sized>(code: &Code<T>) -> &str {
    if code.value.is_some() { "a function" } else { &code.name }
}

pub(super) fn changed_aspects<'a>(then: &'a BTreeMap<String, String>, now: &BTreeMap<String, String>) -> Vec<&'a str> {
    then.iter().filter(|(aspect, digest)| now.get(*aspect) != Some(digest)).map(|(aspect, _)| aspect.as_str()).collect()
}

/// A task that has not begun may change freely.
pub(super) fn mismatches(past: &History, now: &Fingerprints, spec: &CrewSpec) -> Vec<Mismatch> {
    let added: Vec<_> = spec.tasks.keys().filter(|name| !past.start.tasks.contains_key(*name)).collect();
    let added = if added.is_empty() { String::new() } else { format!(", and the crew has gained {}", quoted(added)) };
    let is_done = |name: &str| past.finished.iter().any(|output| output["name"] == name);
    let units: BTreeSet<_> = past.log.records().map(|(path, _)| path.unit()).collect();
    let has_steps = |root: StepPath| units.range(&root..).next().is_some_and(|unit| unit.is_within(&root));
    // A task that has been planned has begun.
    let is_planned = has_steps(StepPath::root().child(Segment::Planning));
    let has_begun = |name: &str| is_planned || has_steps(StepPath::root().task(name)) || is_done(name);
    let begun = past.start.tasks.iter().filter(|(name, _)| has_begun(name));
    let mismatch = |(name, then): (&String, &BTreeMap<String, String>)| {
        let (Some(now), Some(task)) = (now.get(name), spec.tasks.get(name)) else {
            let fault = format!("the run had begun the task `{name}`, which the crew no longer has{added}");
            return Some(Mismatch::whole(fault, "put it back, or start a new run"));
        };
        let changed = changed_aspects(then, now);
        let fault =
            format!("the task `{name}` has changed since the run began it, in its {}{added}", changed.join(" and "));
        let fix = format!("undo the change, or do the task again with `crew resume --from {name}`");
        let problem = task
            .place
            .error(fault, format!("undo the change, or do the task again with `Resume::from_task({name:?})`"));
        (!changed.is_empty()).then(|| Mismatch { part: Some(name.clone()), problem: with_flag_fix(problem, fix) })
    };
    begun.filter_map(mismatch).collect()
}
