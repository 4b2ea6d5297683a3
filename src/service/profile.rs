//! What the job layer is told of a crew.

use crewcore::base::problem::{ConfigError, Problem, fail_on_errors};
use crewcore::base::secrets::Secrets;
use crewcore::plan::Plan;
use crewserve::Profile;
use serde_json::json;

use super::runner::Kickoffs;
use crate::Inputs;
use crate::crew::Definition;
use crate::live::expand_all;
use crate::serve::crew::definition_of;

pub(super) fn of(kickoffs: &Kickoffs) -> Profile {
    let crew = kickoffs.crew.clone();
    let tool = definition_of(&crew);
    let has_hooks = crew.0.crews().any(|crew| !crew.hooks.is_empty());
    Profile {
        name: crew.name().to_owned(),
        description: tool.description().to_owned(),
        inputs: tool.parameters().clone(),
        has_hooks: !crew.0.hooks.is_empty(),
        parts: crew.0.parts(),
        is_a_flow: crew.0.flow.is_some(),
        transient_fields: crew.0.flow.iter().flat_map(|flow| flow.transient_fields()).collect(),
        streamed_task: streamed_task(&crew.0).filter(|_| !has_hooks),
        secrets: expand_all(&crew.with_secrets(&kickoffs.secrets()).0).secrets,
        scope: json!([crew.name(), kickoffs.labels]).to_string(),
        check_inputs: Box::new(move |inputs| check(&crew.0, inputs).map_err(|error| without_places(&error))),
    }
}

fn check(crew: &Definition, inputs: &Inputs) -> Result<(), ConfigError> {
    let plan = Plan::new(&crew.spec, &crew.wiring, inputs)?;
    let mut problems = Vec::new();
    if let Some(flow) = &crew.flow {
        flow.initial_state(plan.inputs, &Secrets::default(), &mut problems);
    }
    fail_on_errors(problems).map(drop)
}

/// The server's files mean nothing to its client.
fn without_places(error: &ConfigError) -> String {
    Vec::from_iter(error.problems().iter().filter(|problem| problem.is_error()).map(Problem::message)).join("; ")
}

/// The task whose first reply is the result: nothing checks it, and it has no tool that it might call first.
fn streamed_task(crew: &Definition) -> Option<String> {
    let crew = match &crew.flow {
        Some(flow) => &*crew.inner.get(flow.replier()?)?.0,
        None => crew,
    };
    let (spec, (name, task)) = (&crew.spec, crew.spec.tasks.last()?);
    let agent = spec.agents.get(spec.agent_of(task)?)?;
    let has_tools = agent.allow_delegation || spec.manager().is_some() || !crew.wiring.of_task(spec, name).is_empty();
    (!has_tools && !task.has_checks() && task.output_json.is_none()).then(|| name.clone())
}
