//! From a project's files to one tree. The crew file is an overlay: its keys replace those of the other files.

use indexmap::IndexMap;

use super::fields::entries;
use super::files::{Part, SourceFile};
use super::node::{Node, Shape};
use crate::base::problem::{Located, Place, Problem};

type Entries = Vec<(Located<String>, Node)>;

pub(super) fn combine(files: Vec<(&SourceFile, Node)>, problems: &mut Vec<Problem>) -> Node {
    let mut base = Vec::new();
    let mut overlay = None;
    let mut agent_files = IndexMap::new();
    let mut json_crew = None;
    for (file, node) in files {
        let key = |name: &str| Located { value: name.to_owned(), place: node.place.clone() };
        match file.part {
            Part::Crew => overlay = Some(node),
            Part::Agents => base.push((key("agents"), node)),
            Part::Tasks => base.push((key("tasks"), node)),
            Part::JsonCrew => json_crew = Some(node),
            Part::JsonAgent => drop(agent_files.insert(file.stem().to_owned(), node)),
            Part::Python => {}
        }
    }
    let mut root = Node { place: Place::default(), shape: Shape::Map(base) };
    for layer in json_crew.map(|node| from_json(node, agent_files, problems)).into_iter().chain(overlay) {
        if entries("crew.yaml", &layer, problems).is_some() {
            lay(&mut root, layer, 3);
        }
    }
    root
}

/// Maps are merged `depth` levels down, which for a crew reaches the keys of an agent or a task.
pub(super) fn lay(base: &mut Node, layer: Node, depth: u8) {
    match (&mut base.shape, layer.shape) {
        (Shape::Map(below), Shape::Map(above)) if depth > 0 => {
            let positions: IndexMap<_, _> = below.iter().map(|(key, _)| key.value.clone()).zip(0usize..).collect();
            for (key, node) in above {
                let is_merged = depth < 3 || ["agents", "tasks", "inputs"].contains(&key.as_str());
                match positions.get(&key.value) {
                    Some(position) => lay(&mut below[*position].1, node, if is_merged { depth - 1 } else { 0 }),
                    None => below.push((key, node)),
                }
            }
        }
        (Shape::Map(_), Shape::Null) if depth > 0 => {}
        (_, shape) => *base = Node { place: layer.place, shape },
    }
}

/// CrewAI's `crew.jsonc`, whose `agents` name files and whose `tasks` are a list, in the shape of `crew.yaml`.
fn from_json(mut crew: Node, mut files: IndexMap<String, Node>, problems: &mut Vec<Problem>) -> Node {
    let manager = crew
        .get("manager_agent")
        .and_then(|name| Some(Located { value: name.text()?.to_owned(), place: name.place.clone() }));
    let Shape::Map(settings) = &mut crew.shape else { return crew };
    for (key, node) in settings {
        let Shape::List(items) = &mut node.shape else { continue };
        node.shape = Shape::Map(match key.as_str() {
            "tasks" => items.drain(..).zip(1..).map(|(task, number)| (task_name(&task, number), task)).collect(),
            "agents" => {
                let stems = items.iter().map(|item| Located {
                    value: item.text().unwrap_or_default().to_owned(),
                    place: item.place.clone(),
                });
                let stems: IndexMap<_, _> =
                    stems.chain(manager.clone()).map(|stem| (stem.value.clone(), stem)).collect();
                stems.into_values().filter_map(|stem| agent(stem, &mut files, problems)).collect::<Entries>()
            }
            _ => continue,
        });
    }
    crew
}

fn task_name(task: &Node, number: usize) -> Located<String> {
    let name =
        task.get("name").and_then(Node::text).map_or_else(|| format!("task_{number}"), |name| name.trim().to_owned());
    Located { value: name, place: task.place.clone() }
}

/// An agent's file, with its `settings` laid over its other keys.
fn agent(
    stem: Located<String>,
    files: &mut IndexMap<String, Node>,
    problems: &mut Vec<Problem>,
) -> Option<(Located<String>, Node)> {
    let Some(mut agent) = files.swap_remove(&stem.value) else {
        problems.push(
            stem.place.error(format!("there is no file agents/{}.jsonc", stem.value), "add it, or remove the name"),
        );
        return None;
    };
    if let Shape::Map(keys) = &mut agent.shape
        && let Some(position) = keys
            .iter()
            .position(|(key, node)| key.value == "settings" && matches!(node.shape, Shape::Map(_) | Shape::Null))
    {
        let (_, settings) = keys.remove(position);
        lay(&mut agent, settings, 1);
    }
    Some((Located { value: stem.value, place: agent.place.clone() }, agent))
}
