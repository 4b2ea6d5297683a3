//! Whether the methods connect: each event can be fired, each method can run, and each cycle can end.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::base::problem::{Problem, as_warning};
use crewcore::base::text::{quoted, suggest};

use crate::graph::Edge;
use crate::spec::{FlowSpec, Trigger, event_of};

pub(super) fn check_names(flow: &FlowSpec, has_faults: bool, problems: &mut Vec<Problem>) {
    let emitters = flow.emitters();
    let open_routers: Vec<_> = flow.open_routers().into_iter().map(|index| name_of(flow, index)).collect();
    let known = || flow.methods.keys().map(String::as_str).chain(emitters.keys().copied());
    let mut awaited = BTreeSet::new();
    for (name, method) in &flow.methods {
        for event in method.listen.iter().flat_map(Trigger::events).filter(|event| event.value == *name) {
            problems.push(event.place.error(format!("`{name}` listens to itself"), "loop through a router's label"));
        }
        for event in method.triggers().flat_map(Trigger::events) {
            awaited.insert(event_of(event));
            if flow.methods.contains_key(&event.value) || emitters.contains_key(event_of(event)) {
                continue;
            }
            let fault = format!("`{name}` waits for `{}`, which is no method", event.value);
            let problem = match open_routers.as_slice() {
                [] => event.place.error(fault + " and no label", suggest(event, known(), "correct it")),
                routers => {
                    let fix = format!("give {} an `emit`, so that labels can be checked", quoted(routers));
                    event.place.warning(fault + " and no label that is known", fix)
                }
            };
            let is_only_a_missing_router =
                flow.methods.values().any(|other| other.emit.iter().flatten().any(|label| *label == event.value));
            problems
                .extend((!is_only_a_missing_router).then(|| if has_faults { as_warning(problem) } else { problem }));
        }
    }
    for (name, method) in &flow.methods {
        if let Some(label) = method.on_error.as_ref().filter(|label| !awaited.contains(event_of(label))) {
            let fault = format!("nothing waits for `{label}`, so a failure of `{name}` would end its branch unhandled");
            problems.push(method.place.warning(fault, format!("add a method with `listen: {label}`")));
        }
    }
}

pub(super) fn check_paths(flow: &FlowSpec, problems: &mut Vec<Problem>) {
    if flow.methods.is_empty() {
        return problems.push(flow.place.error("the flow has no methods", "add one, with `start: true` and a `do`"));
    }
    if flow.starts().is_empty() {
        return problems.push(flow.place.error("no method starts the flow", "give one `start: true`"));
    }
    let edges = flow.edges();
    if let Some(cycle) = endless_cycle(flow, &edges) {
        let names = quoted(cycle.iter().map(|index| name_of(flow, *index)));
        let fault = format!("{names} follow each other in a cycle that no router's label can end");
        problems.push(
            flow.methods[cycle[0]].place.error(fault, "go round again on a label, from a router that can also stop"),
        );
    }
    let choices = choices_before(flow, &edges);
    for (_, (name, method)) in flow.methods.iter().enumerate().filter(|(index, _)| !choices.contains_key(index)) {
        let fix = "give it `start: true`, or let it listen to something that runs";
        problems.push(method.place.warning(format!("`{name}` can never run"), fix));
    }
}

fn name_of(flow: &FlowSpec, index: usize) -> &str {
    flow.methods.get_index(index).map_or("", |(name, _)| name)
}

/// A method that needs a label, or that can leave by `on_error`, can end a cycle.
fn endless_cycle(flow: &FlowSpec, edges: &[Edge<'_>]) -> Option<Vec<usize>> {
    let is_unconditional = |edge: &&Edge<'_>| {
        edge.label.is_none()
            && flow.methods[edge.from].on_error.is_none()
            && edge.trigger.is_met(&|event| flow.methods.contains_key(event))
    };
    let mut left: Vec<_> = edges.iter().filter(is_unconditional).collect();
    loop {
        let (sources, targets): (BTreeSet<_>, BTreeSet<_>) = left.iter().map(|edge| (edge.from, edge.to)).unzip();
        let count = left.len();
        // An `and` that waits for something outside the cycle goes round only as often as that comes.
        let is_fed = |edge: &Edge<'_>| {
            edge.trigger.is_met(&|event| flow.methods.get_index_of(event).is_some_and(|from| targets.contains(&from)))
        };
        left.retain(|edge| sources.contains(&edge.to) && targets.contains(&edge.from) && is_fed(edge));
        if left.len() == count {
            return (count > 0).then(|| sources.into_iter().collect());
        }
    }
}

/// The label that each of some routers must have emitted. `None` stands for a method that did not fail.
type Choices<'f> = BTreeMap<usize, Option<&'f str>>;

/// For each method that can run, what must have been chosen before it first does.
fn choices_before<'f>(flow: &'f FlowSpec, edges: &[Edge<'f>]) -> BTreeMap<usize, Choices<'f>> {
    let mut reached: BTreeMap<_, _> = flow.starts().into_iter().map(|start| (start, Choices::new())).collect();
    let mut by_target = BTreeMap::<_, Vec<_>>::new();
    edges.iter().for_each(|edge| by_target.entry(edge.to).or_default().push(edge));
    loop {
        let count = reached.len();
        for (to, edges) in &by_target {
            let after_event = |event: &str| {
                let fires =
                    |edge: &&&Edge<'f>| event_of(edge.label.unwrap_or(name_of(flow, edge.from))) == event_of(event);
                let after = |edge: &&Edge<'f>| {
                    let mut choices = reached.get(&edge.from)?.clone();
                    let source = &flow.methods[edge.from];
                    if edge.label.is_some() || (source.on_error.is_some() && !source.is_router()) {
                        choices.insert(edge.from, edge.label);
                    }
                    Some(choices)
                };
                edges.iter().filter(fires).filter_map(after).reduce(common)
            };
            if !reached.contains_key(to)
                && let Some(choices) =
                    flow.methods[*to].triggers().find_map(|trigger| choices_for(trigger, &after_event))
            {
                reached.insert(*to, choices);
            }
        }
        if reached.len() == count {
            return reached;
        }
    }
}

fn choices_for<'f>(trigger: &Trigger, after_event: &impl Fn(&str) -> Option<Choices<'f>>) -> Option<Choices<'f>> {
    match trigger {
        Trigger::Event(event) => after_event(event),
        Trigger::Or(parts) => parts.iter().filter_map(|part| choices_for(part, after_event)).reduce(common),
        Trigger::And(parts) => {
            let all: Option<Vec<_>> = parts.iter().map(|part| choices_for(part, after_event)).collect();
            Some(all?.into_iter().flatten().collect())
        }
    }
}

fn common<'f>(mut one: Choices<'f>, other: Choices<'f>) -> Choices<'f> {
    one.retain(|router, label| other.get(router) == Some(label));
    one
}

/// Advice for a flow in which two last methods can both run, so that its result depends on which is slower.
pub fn rival_results(flow: &FlowSpec) -> Option<Problem> {
    let edges = flow.edges();
    let followed: BTreeSet<_> = edges.iter().map(|edge| edge.from).collect();
    let mut last = choices_before(flow, &edges);
    last.retain(|index, _| !followed.contains(index) && flow.output.is_none());
    let exclude_each_other = |one: &Choices<'_>, other: &Choices<'_>| {
        one.iter().any(|(router, label)| other.get(router).is_some_and(|theirs| theirs != label))
    };
    let mut pairs = last.iter().flat_map(|one| last.range(one.0 + 1..).map(move |other| (one, other)));
    let ((one, _), (other, _)) = pairs.find(|((_, one), (_, other))| !exclude_each_other(one, other))?;
    let [one, other] = [one, other].map(|index| name_of(flow, *index));
    let fault = format!("`{one}` and `{other}` can both run, and the result is the output of whichever finishes last");
    Some(flow.methods[other].place.warning(fault, format!("say which it is, as in `output: ${{outputs.{other}}}`")))
}
