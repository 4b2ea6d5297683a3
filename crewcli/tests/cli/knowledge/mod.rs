//! Knowledge, memory, skills and input files.

mod citing;
mod crewai;
mod documents;
mod embedders;
mod index;
mod input_files;
mod memory;
mod runs;
mod skills;
mod stored;

use crewtest::{Project, Ran};
use serde_json::{Value, json};

use crate::{agent, crew, declare, each, task, with};

/// A crew with these settings, whose one task is `{question}` with `of_task`.
fn desk(settings: Value, of_task: Value) -> Project {
    let project = Project::empty();
    redeclare(&project, settings, of_task);
    project
}

fn redeclare(project: &Project, settings: Value, of_task: Value) {
    let agents = json!({ "clerk": agent("Clerk", json!({})) });
    let tasks = json!({ "answer": task("{question}", of_task) });
    let inputs = json!({ "question": "How many vacation days?" });
    declare(project, with(json!({ "name": "desk", "inputs": inputs, "agents": agents, "tasks": tasks }), settings));
}

/// A crew that knows these files.
fn knowing(files: &[(&str, &[u8])]) -> Project {
    let project = desk(json!({ "knowledge_sources": ["."] }), json!({}));
    for (name, content) in files {
        project.write(&format!("knowledge/{name}"), content);
    }
    project
}

fn command(project: &Project, arguments: &[&str]) -> Ran {
    Ran::of(crew(project, arguments).arg("--json"))
}

fn search(project: &Project, query: &str) -> Value {
    command(project, &["knowledge", "search", query]).exits(0).json()["results"].take()
}

fn remembered(project: &Project, arguments: &[&str]) -> Value {
    each(&command(project, &[&["memory"], arguments].concat()).exits(0).json()["results"], "text")
}

/// More than fits a prompt, so that passages have to be chosen.
fn filler() -> Vec<u8> {
    (0..60)
        .map(|number| format!("# Topic {number}\n\n{}\n\n", "Nothing of note stands here. ".repeat(5)))
        .collect::<String>()
        .into()
}

/// Whether any of the project's stored files that start with `name` holds `text`.
fn is_stored(project: &Project, name: &str, text: &str) -> bool {
    let files = project.path().join(".crew").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files = files.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(name));
    files.any(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(text))
}
