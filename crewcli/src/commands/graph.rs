//! `crew check --graph`. Nodes are numbered, so that no name can be read as Mermaid's syntax.

use std::collections::BTreeSet;

use crewcore::base::text::excerpt;
use crewcore::plan::{context_of, list_source_of};
use crewcore::spec::CrewSpec;
use crewflow::graph::Edge;
use crewflow::spec::{FlowSpec, event_of};
use crewkit::Crew;
use crewkit::internal::project;

use super::flow_plan::action;

pub(super) fn graph(crew: &Crew) -> Vec<String> {
    let spec = project::spec(crew);
    let wiring = project::wiring(crew);
    let agent = |name: &str| format!("a{}", spec.agents.get_index_of(name).unwrap_or_default());
    let mut lines = Vec::new();
    for (index, (name, task)) in spec.tasks.iter().enumerate() {
        let notes = [
            task.async_execution.then(|| "async".to_owned()),
            task.for_each.as_ref().map(|list| format!("for each of {}", list.value)),
            task.condition.as_ref().map(|condition| format!("if {}", condition.name)),
        ];
        let label: Vec<_> = [name].into_iter().chain(notes.iter().flatten()).map(|text| escaped(text)).collect();
        lines.push(format!("t{index}[\"{}\"]", label.join("<br>")));
        lines.extend(waits_for(spec, index).iter().map(|earlier| format!("t{earlier} --> t{index}")));
        lines.extend(spec.leader_of(task).map(|leader| format!("{} -.-> t{index}", agent(leader))));
        lines.extend(
            spec.manager().and(spec.agent_of(task)).map(|assignee| format!("{} -.-> t{index}", agent(assignee))),
        );
        lines.extend(task.review.iter().map(|review| format!("{} -. reviews .-> t{index}", agent(&review.agent))));
        lines.extend(
            wiring.of_materials(task).collect::<BTreeSet<_>>().iter().map(|server| format!("s{server} --- t{index}")),
        );
    }
    for (name, declared) in &spec.agents {
        lines.push(format!("{}([\"{}\"])", agent(name), escaped(&format!("{name}: {}", declared.role.value))));
        let delegates = declared.allow_delegation || spec.manager() == Some(name);
        let coworkers = spec.workers().filter(|other| delegates && other != name);
        lines.extend(coworkers.map(|other| format!("{} -. delegates .-> {}", agent(name), agent(other))));
        let servers = wiring
            .of_agent(name)
            .iter()
            .map(|index| &wiring.sources[*index])
            .filter(|source| source.server().is_some());
        let servers: BTreeSet<_> = servers.filter_map(|source| wiring.of_server(&source.name)).collect();
        lines.extend(servers.iter().map(|server| format!("s{server} --- {}", agent(name))));
    }
    lines.extend(
        wiring.distinct_servers().map(|index| format!("s{index}[(\"{}\")]", escaped(&wiring.sources[index].name))),
    );
    flowchart(&lines)
}

/// A start is round and a router is a diamond. Labels are dotted, and what an `and` waits for is thick.
pub(super) fn flow_graph(flow: &FlowSpec) -> Vec<String> {
    let starts = flow.starts();
    let mut lines = Vec::new();
    for (index, (name, method)) in flow.methods.iter().enumerate() {
        let (open, close) = match method.is_router() {
            true => ("{", "}"),
            false if starts.contains(&index) => ("([", "])"),
            false => ("[", "]"),
        };
        let person = if method.human_feedback.is_some() { "<br>asks a person" } else { "" };
        lines.push(format!(
            "m{index}{open}\"{}<br>{}{person}\"{close}",
            escaped(name),
            escaped(&action(&method.action))
        ));
    }
    for Edge { from, to, label, trigger } in flow.edges() {
        let event = label.unwrap_or_else(|| flow.methods.get_index(from).map_or("", |(name, _)| name));
        let is_enough = trigger.is_met(&|fired| fired == event_of(event));
        lines.push(match (label.map(escaped), is_enough) {
            (None, true) => format!("m{from} --> m{to}"),
            (None, false) => format!("m{from} == and ==> m{to}"),
            (Some(label), true) => format!("m{from} -. \"{label}\" .-> m{to}"),
            (Some(label), false) => format!("m{from} == \"and {label}\" ==> m{to}"),
        });
    }
    flowchart(&lines)
}

fn flowchart(lines: &[String]) -> Vec<String> {
    ["flowchart TD".to_owned()].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect()
}

/// The tasks that it follows directly or names.
fn waits_for(spec: &CrewSpec, index: usize) -> BTreeSet<usize> {
    let task = &spec.tasks[index];
    let last_ordinary = (0..index).rfind(|earlier| !spec.tasks[*earlier].async_execution);
    let async_run = last_ordinary.map_or(0, |earlier| earlier + 1)..index;
    let joins = (!task.async_execution || task.condition.is_some()) && !async_run.is_empty();
    let named = context_of(spec, index).into_iter().filter(|_| task.context.is_some());
    let before: Vec<_> = if joins { async_run.collect() } else { last_ordinary.into_iter().collect() };
    named.chain(list_source_of(spec, index).and_then(|source| source.task)).chain(before).collect()
}

fn escaped(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " _-.,:'?!=".contains(c);
    excerpt(text, 80).chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}
