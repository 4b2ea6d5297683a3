//! Reading a project's files into a [`CrewSpec`], with every fault reported and none fatal to the rest.

mod agent;
mod checks;
mod crew;
mod described;
pub mod dotenv;
mod embedder;
mod fields;
mod files;
mod jsonc;
mod knowledge;
mod layers;
mod llm;
mod material;
pub mod mcp_config;
mod node;
mod oauth;
mod remote_agent;
pub mod replacements;
mod server;
mod task;
mod tool;
mod values;
mod wrapped;
mod yaml;

use indexmap::IndexMap;

pub use crew::stubs;
pub use described::{Description, Hole, Section};
pub use fields::{Fields, entries};
pub use files::{MAX_FILE_BYTES, Part, SourceFile, find_declaration, find_project, read_text, read_text_within, shown};
pub use node::{Node, Shape};
pub use values::{FromNode, flag, scalar};
pub use yaml::{parse as parse_yaml, parse_as_crewai, parse_document};

use crate::base::problem::{ConfigError, Located, Place, Problem, ProblemKind, as_warning, fail_on_errors, has_kind};
use crate::base::text::suggest;
use crate::spec::{Code, CrewSpec};
use crate::values::reading::Reading;

/// A project's folder and its files.
pub type Found = Result<(std::path::PathBuf, Vec<SourceFile>), ConfigError>;

/// Reads the files of one project. The problems returned beside the crew still need [`crate::plan::validate`]'s.
///
/// Fails only if a file is not YAML at all, when checking names across files would report false faults.
pub fn parse(files: &[SourceFile], reading: Reading) -> Result<(CrewSpec, Vec<Problem>), ConfigError> {
    let mut problems = Vec::new();
    let tree = layers::combine(trees(files, false)?, &mut problems);
    let has_tasks = |file: &&SourceFile| matches!(file.part, Part::Crew | Part::Tasks | Part::JsonCrew);
    let mut spec = CrewSpec {
        place: files.iter().rfind(has_tasks).map(|file| Place::file(&file.name)).unwrap_or_default(),
        is_from_crewai: files.iter().any(|file| matches!(file.part, Part::JsonCrew | Part::Python)),
        reading,
        ..CrewSpec::default()
    };
    crew::read(&tree, &mut spec, &mut problems);
    put_in_order(&mut spec, &mut problems);
    if reading == Reading::Yaml {
        forget_crewai_tools(&mut spec);
    }
    if let Some(python) = files.iter().find(|file| file.part == Part::Python) {
        let fault = "this file is not read, so any tools, schemas, files and order of tasks that it sets are missing";
        let fix = "start a new run with the `crew` command, or with `Crew::from_dir` and crewkit's feature `crewai`";
        problems.push(Place::file(&python.name).warning(fault, fix));
    }
    Ok((spec, problems))
}

/// As [`parse`], for a crew that the project's Python describes. Also returns the holes that crew.yaml leaves open.
pub fn parse_described(
    files: &[SourceFile],
    description: Description,
    reading: Reading,
) -> Result<(CrewSpec, Vec<Problem>, Vec<Hole>), ConfigError> {
    let mut problems = Vec::new();
    let place = description.crew.place.clone();
    let (tree, holes) = description.under_overlay(trees(files, true)?, &mut problems);
    let mut spec = CrewSpec { place, is_from_crewai: true, reading, ..CrewSpec::default() };
    crew::read(&tree, &mut spec, &mut problems);
    put_in_order(&mut spec, &mut problems);
    // CrewAI drops a key that it does not know, so its own files may have some.
    let overlay = files.iter().find(|file| file.part == Part::Crew).map(|file| file.name.as_str());
    let lenient = |problem: Problem| {
        if has_kind(&problem, ProblemKind::StrayKey) && problem.file() != overlay {
            as_warning(problem)
        } else {
            problem
        }
    };
    Ok((spec, problems.into_iter().map(lenient).collect(), holes))
}

/// Reads a crew that stands within another file, in the shape of crew.yaml.
pub fn parse_node(node: &Node, problems: &mut Vec<Problem>) -> CrewSpec {
    let mut spec = CrewSpec { place: node.place.clone(), ..CrewSpec::default() };
    crew::read(node, &mut spec, problems);
    put_in_order(&mut spec, problems);
    spec
}

/// With `has_python`, the agents and tasks files are CrewAI's, and the reader of that Python warns of their faults.
fn trees(files: &[SourceFile], has_python: bool) -> Result<Vec<(&SourceFile, Node)>, ConfigError> {
    let mut problems = Vec::new();
    let mut trees = Vec::new();
    for file in files {
        let parsed = match file.part {
            Part::Python => continue,
            Part::JsonCrew | Part::JsonAgent => jsonc::parse(&file.name, &file.text),
            Part::Agents | Part::Tasks if has_python => parse_as_crewai(&file.name, &file.text, &mut Vec::new()),
            Part::Crew | Part::Agents | Part::Tasks => yaml::parse(&file.name, &file.text),
        };
        parsed.map_or_else(|problem| problems.push(problem), |node| trees.push((file, node)));
    }
    fail_on_errors(problems).map(|_| trees)
}

fn forget_crewai_tools(spec: &mut CrewSpec) {
    for tool in spec.toolboxes_mut().flatten() {
        if let Some(builtin) = tool.builtin.as_ref().filter(|builtin| builtin.crewai_name().is_some()) {
            tool.value = Code::unbound(builtin.name()).into();
        }
    }
}

/// Keeps only the tasks of `task_order`, in that order.
fn put_in_order(spec: &mut CrewSpec, problems: &mut Vec<Problem>) {
    if spec.task_order.is_empty() {
        return;
    }
    let mut declared = std::mem::take(&mut spec.tasks);
    for name in &spec.task_order {
        match declared.swap_remove_entry(&name.value) {
            Some((name, task)) => drop(spec.tasks.insert(name, task)),
            None => problems.push(name.place.error(
                format!("`task_order` names `{}`, which is no task or is there twice", name.value),
                suggest(name, declared.keys().map(String::as_str), "remove it"),
            )),
        }
    }
}

/// Reads a JSON Schema from a JSON or YAML file's text.
pub fn parse_schema(name: &str, text: &str) -> Result<serde_json::Value, Problem> {
    yaml::parse(name, text).map(|node| node.to_schema())
}

/// Adds an agent, task or server under a name that must be new.
pub fn declare<T>(
    kind: &str,
    name: String,
    item: Located<T>,
    items: &mut IndexMap<String, Located<T>>,
    problems: &mut Vec<Problem>,
) {
    if items.contains_key(&name) {
        problems.push(item.place.error(format!("the {kind} `{name}` is declared twice"), "rename or remove one"));
    } else {
        items.insert(name, item);
    }
}
