//! The agents and crews that stand within a flow's file, brought into the shape of crew.yaml.

use crewcore::base::problem::{Located, Place, Problem};
use crewcore::load::{Fields, FromNode, Node, Shape, entries, parse_node};
use crewcore::spec::{AgentSpec, TaskSpec};
use indexmap::IndexMap;

use super::{entry, given, needed};
use crate::expression::Template;
use crate::spec::{Action, AgentAction, CrewAction, CrewSource};

type Entries = Vec<(Located<String>, Node)>;

/// The keys of an agent's action that belong to its one task.
pub const TASK_KEYS: [&str; 4] = ["guardrail", "guardrails", "guardrail_max_retries", "require_tool_use"];

pub(super) fn agent(name: &str, fields: &mut Fields<'_>, place: &Place) -> Option<Action> {
    let with = needed(fields, "with", "an agent's action", place)?;
    let problems = &mut *fields.problems;
    let place = &with.place;
    let mut keys = without_settings(entries("with", with, problems)?.to_vec());
    let input = take(&mut keys, "input").map(|input| Template::of_node(&input, problems));
    let mut task: Entries = TASK_KEYS.iter().filter_map(|key| Some(entry(key, take(&mut keys, key)?))).collect();
    task.extend(take(&mut keys, "response_format").map(|schema| entry("output_json", schema)));
    task.extend(["description", "expected_output"].map(|key| entry(key, Node::of_text("", place))));
    let task = TaskSpec::from_node(name, &map(task, place), problems);
    let agent = Located::<AgentSpec>::from_node("with", &map(keys, place), problems);
    if input.is_none() {
        problems.push(place.error("an agent's action needs `input`", "add `input: …` under `with`"));
    }
    Some(Action::Agent(Box::new(AgentAction::new(agent?, task?, input?))))
}

pub(super) fn crew(fields: &mut Fields<'_>, place: &Place) -> Option<Action> {
    let mut inputs = IndexMap::new();
    let with = given(fields, "with");
    let declared = fields.optional::<Located<String>>("from_declaration");
    let source = match (with, declared) {
        (None, Some(path)) => Some(CrewSource::Declared(Located { value: path.trim().to_owned(), ..path })),
        (Some(with), None) => inline_crew(with, &mut inputs, fields.problems),
        _ => {
            let fault = "a crew's action takes one of `with` and `from_declaration`";
            fields.problems.push(place.error(fault, "write the crew under `with`, or name its file or folder"));
            None
        }
    };
    if let Some(given) = fields.node("inputs") {
        read_inputs(given, &mut inputs, fields.problems);
    }
    Some(Action::Crew(CrewAction { source: source?, inputs }))
}

fn inline_crew(
    with: &Node,
    inputs: &mut IndexMap<String, Template>,
    problems: &mut Vec<Problem>,
) -> Option<CrewSource> {
    let mut keys = entries("with", with, problems)?.to_vec();
    if let Some(defaults) = take(&mut keys, "inputs") {
        read_inputs(&defaults, inputs, problems);
    }
    for (key, node) in &mut keys {
        let members = match (key.as_str(), &node.shape) {
            ("agents", Shape::Map(agents)) => agents.clone(),
            ("agents", Shape::List(agents)) => agents.iter().filter_map(|agent| named_agent(agent, problems)).collect(),
            ("tasks", Shape::List(tasks)) => tasks.iter().zip(1..).map(named_task).collect(),
            _ => continue,
        };
        let flattened = |(name, member): (_, Node)| match member.shape {
            Shape::Map(keys) => (name, map(without_settings(keys), &member.place)),
            _ => (name, member),
        };
        node.shape = Shape::Map(members.into_iter().map(flattened).collect());
    }
    Some(CrewSource::Inline(Box::new(parse_node(&map(keys, &with.place), problems))))
}

fn read_inputs(node: &Node, inputs: &mut IndexMap<String, Template>, problems: &mut Vec<Problem>) {
    for (name, template) in entries("inputs", node, problems).unwrap_or_default() {
        inputs.insert(name.value.clone(), Template::of_node(template, problems));
    }
}

/// In a list, an agent has a `name`, or is a map whose one key is its name.
fn named_agent(agent: &Node, problems: &mut Vec<Problem>) -> Option<(Located<String>, Node)> {
    let mut keys = agent.entries().to_vec();
    match (take(&mut keys, "name"), keys.as_slice()) {
        (Some(name), _) => Some((Located::from_node("name", &name, problems)?, map(keys, &agent.place))),
        (None, [only]) => Some(only.clone()),
        _ => {
            problems.push(agent.place.error("an agent in a list needs `name`", "add `name: …`"));
            None
        }
    }
}

fn named_task((task, number): (&Node, usize)) -> (Located<String>, Node) {
    let name = task.get("name").and_then(Node::text).map_or_else(|| format!("task_{number}"), str::to_owned);
    entry(&name, task.clone())
}

/// CrewAI lets an agent keep some of its keys under `settings`.
fn without_settings(mut keys: Entries) -> Entries {
    if let Some(settings) = take(&mut keys, "settings") {
        keys.extend_from_slice(settings.entries());
    }
    keys
}

fn take(keys: &mut Entries, key: &str) -> Option<Node> {
    let position = keys.iter().position(|(name, _)| name.eq_ignore_ascii_case(key))?;
    Some(keys.remove(position).1).filter(|node| !matches!(node.shape, Shape::Null))
}

fn map(entries: Entries, place: &Place) -> Node {
    Node { place: place.clone(), shape: Shape::Map(entries) }
}
