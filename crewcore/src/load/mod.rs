//! Reading a project's files into a [`CrewSpec`], with every fault reported and none fatal to the rest.

mod agent;
mod crew;
pub mod dotenv;
mod fields;
mod files;
mod jsonc;
mod layers;
mod llm;
mod material;
pub mod mcp_config;
mod node;
mod oauth;
mod python;
pub mod replacements;
mod server;
mod task;
mod tool;
mod values;
mod yaml;

use indexmap::IndexMap;

pub use files::{MAX_FILE_BYTES, Part, SourceFile, find_project, read_text, read_text_within, shown};

use crate::base::problem::{ConfigError, Located, Place, Problem, fail_on_errors};
use crate::base::text::suggest;
use crate::spec::CrewSpec;

/// Reads the files of one project. The problems returned beside the crew still need [`crate::plan::validate`]'s.
///
/// Fails only if a file is not YAML at all, when checking names across files would report false faults.
pub fn parse(files: &[SourceFile]) -> Result<(CrewSpec, Vec<Problem>), ConfigError> {
    let mut problems = Vec::new();
    let mut trees = Vec::new();
    for file in files {
        let parsed = match file.part {
            Part::Python => continue,
            Part::JsonCrew | Part::JsonAgent => jsonc::parse(&file.name, &file.text),
            Part::Crew | Part::Agents | Part::Tasks => yaml::parse(&file.name, &file.text),
        };
        parsed.map_or_else(|problem| problems.push(problem), |node| trees.push((file, node)));
    }
    let mut problems = fail_on_errors(problems)?;
    let has_tasks = |file: &&SourceFile| matches!(file.part, Part::Crew | Part::Tasks | Part::JsonCrew);
    let mut spec = CrewSpec {
        place: files.iter().rfind(has_tasks).map(|file| Place::file(&file.name)).unwrap_or_default(),
        is_from_crewai: files.iter().any(|file| matches!(file.part, Part::JsonCrew | Part::Python)),
        ..CrewSpec::default()
    };
    crew::read(&layers::combine(trees, &mut problems), &mut spec, &mut problems);
    put_in_order(&mut spec, &mut problems);
    problems.extend(
        files.iter().filter(|file| file.part == Part::Python).flat_map(|file| python::missing_pieces(file, &spec)),
    );
    Ok((spec, problems))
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
