//! What is wrong with a flow as a whole. Files and builders both pass through these checks.

mod events;
mod names;

use crewcore::base::problem::{Located, Problem};
use crewcore::base::text::{quoted, suggest};

pub use events::rival_results;

use crate::limits::{MAX_CONCURRENCY, MAX_METHODS, MAX_RETRIES};
use crate::spec::{Action, EachAction, FlowSpec, MethodSpec, event_of};

/// With `has_faults` the flow could not be read whole, and how its methods connect would only give false faults.
pub fn check(flow: &FlowSpec, has_faults: bool) -> Vec<Problem> {
    let mut problems = Vec::new();
    if flow.methods.len() > MAX_METHODS {
        let fault = format!("the flow has more than the limit of {MAX_METHODS} methods");
        return vec![flow.place.error(fault, "split it, or use `each` for work that repeats")];
    }
    for (name, method) in &flow.methods {
        check_name("method", &Located { value: name.clone(), place: method.place.clone() }, &mut problems);
        check_routing(name, method, &mut problems);
        if let Action::Each(each) = &method.action.value {
            check_each(each, &method.action, &mut problems);
        }
        if method.retry.times > MAX_RETRIES {
            problems.push(method.place.error(format!("`retry` is past the limit of {MAX_RETRIES}"), "lower it"));
        }
    }
    names::check(flow, &mut problems);
    events::check_names(flow, has_faults, &mut problems);
    if !has_faults && !problems.iter().any(Problem::is_error) {
        events::check_paths(flow, &mut problems);
    }
    problems
}

fn check_name(kind: &str, name: &Located<String>, problems: &mut Vec<Problem>) {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_plain || !name.starts_with(|c: char| !c.is_ascii_digit()) {
        let fault = format!("`{}` cannot be the name of a {kind}, since expressions could not name it", name.value);
        problems.push(name.place.error(fault, "use letters, digits and `_`, and start with a letter"));
    }
}

fn check_routing(name: &str, Located { value: method, place }: &Located<MethodSpec>, problems: &mut Vec<Problem>) {
    match &method.emit {
        Some(_) if !method.is_router() => {
            problems.push(place.error(format!("`{name}` has `emit`, and is no router"), "add `router: true`"));
        }
        Some(emit) if !method.routes_by_output() && emit != method.outcomes() => {
            let fault =
                format!("`emit` has no effect, because the labels of `{name}` are those of its `human_feedback`");
            problems.push(place.warning(fault, "remove it"));
        }
        _ => {}
    }
    if let (Some(emit), Action::Expression(expression)) = (&method.emit, &method.action.value) {
        let results = expression.literal_results().filter(|_| method.routes_by_output()).unwrap_or_default();
        for label in results.iter().filter(|label| !emit.iter().any(|known| event_of(known) == event_of(label))) {
            let fault = format!("`{name}` fails if it gives `{label}`, which is not in its `emit`");
            problems.push(expression.place.warning(fault, suggest(label, emit.iter().map(String::as_str), "add it")));
        }
    }
    if method.routes_by_output() && matches!(method.action.value, Action::Each(_)) {
        let fault = format!("`{name}` is a router, and an `each` gives a list, which is no label");
        problems.push(place.error(fault, "route in a method that listens to it"));
    }
    let Some(Located { value: feedback, place }) = &method.human_feedback else { return };
    if let Some(default) = feedback.default_outcome.as_ref().filter(|default| !feedback.emit.contains(default)) {
        let fix = suggest(default, feedback.emit.iter().map(String::as_str), "add it to `emit`");
        problems.push(place.error(format!("`default_outcome` is `{default}`, which is not in `emit`"), fix));
    }
    if feedback.llm.is_some() && feedback.emit.is_empty() {
        problems
            .push(place.warning("`llm` has no effect on feedback that chooses no label", "add `emit`, or remove it"));
    }
}

fn check_each(each: &EachAction, action: &Located<Action>, problems: &mut Vec<Problem>) {
    if each.steps.is_empty() {
        problems.push(action.place.error("this `each` has no steps", "add one, with a `name` and an `action`"));
    }
    if each.concurrency.is_some_and(|items| items.get() > MAX_CONCURRENCY) {
        problems.push(action.place.error(format!("`concurrency` is past the limit of {MAX_CONCURRENCY}"), "lower it"));
    }
    for (index, step) in each.steps.iter().enumerate() {
        check_name("step", &step.name, problems);
        if each.steps[..index].iter().any(|earlier| earlier.name == step.name) {
            problems
                .push(step.name.place.error(format!("two steps are named {}", quoted([&*step.name])), "rename one"));
        }
        if matches!(step.action.value, Action::Each(_)) {
            let fix = "flatten the list first, or use `map` in an expression";
            problems.push(step.action.place.error("a step of an `each` cannot be an `each`", fix));
        }
    }
}
