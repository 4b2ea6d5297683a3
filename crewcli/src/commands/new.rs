//! `crew new`.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use serde_json::Value;

use super::{dependency, schema};
use crate::arguments::{New, SchemaFile, Template};
use crate::exit::{Exit, Outcome, Stop};
use crate::screen;

type Files = &'static [(&'static str, &'static str)];

/// Each file's path in the project, and in `templates/`.
macro_rules! files {
    ($($path:literal: $source:literal),*) => { &[$(($path, include_str!(concat!("../../templates/", $source)))),*] };
}

const COMMON: Files = files!(".gitignore": "gitignore", ".env.example": "env.example");
const BASIC: Files =
    files!("config/agents.yaml": "agents.yaml", "config/tasks.yaml": "tasks.yaml", "evals.yaml": "evals.yaml");
const YAML: Files = files!("crew.yaml": "yaml/crew.yaml", "README.md": "yaml/README.md");
const RUST: Files =
    files!("Cargo.toml": "rust/manifest.toml", "src/main.rs": "rust/main.rs", "README.md": "rust/README.md");
const RESEARCH: Files = files!(
    "crew.yaml": "research/crew.yaml", "README.md": "research/README.md",
    "config/agents.yaml": "research/agents.yaml", "config/tasks.yaml": "research/tasks.yaml",
    "evals.yaml": "research/evals.yaml"
);
const REFLECTION: Files = files!(
    "crew.yaml": "reflection/crew.yaml", "README.md": "reflection/README.md",
    "config/agents.yaml": "reflection/agents.yaml", "config/tasks.yaml": "reflection/tasks.yaml",
    "evals.yaml": "reflection/evals.yaml"
);
const FLOW: Files = files!(
    "flow.yaml": "flow/flow.yaml", "README.md": "flow/README.md", "shop.py": "flow/shop.py",
    "evals.yaml": "flow/evals.yaml"
);
const KNOWLEDGE: Files = files!(
    "crew.yaml": "knowledge/crew.yaml", "README.md": "knowledge/README.md",
    "config/agents.yaml": "knowledge/agents.yaml", "config/tasks.yaml": "knowledge/tasks.yaml",
    "knowledge/handbook.md": "knowledge/handbook.md", "evals.yaml": "knowledge/evals.yaml"
);

pub fn new(arguments: &New) -> Outcome {
    let folder = &arguments.name;
    let shown = folder.display();
    if fs::read_dir(folder).map_or_else(|_| folder.symlink_metadata().is_ok(), |mut entries| entries.next().is_some()) {
        return Err(Stop::usage(format!(
            "{shown} already exists, and nothing is overwritten\n  fix: choose another name"
        )));
    }
    let name = std::path::absolute(folder).ok().and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
    let name = name
        .ok_or_else(|| Stop::usage(format!("{shown} is not a name for a folder\n  fix: write one such as my-crew")))?;
    let source = if arguments.rust { dependency::on_crewkit(arguments.crewkit.as_deref())? } else { String::new() };
    let values =
        [("name", Value::from(name.as_str()).to_string()), ("package", package_name(&name)), ("crewkit", source)];

    let (templates, run) = match arguments.template {
        _ if arguments.rust => ([COMMON, BASIC, RUST].concat(), "cargo test\n  cargo run"),
        Template::Basic => ([COMMON, BASIC, YAML].concat(), "crew run"),
        Template::Research => ([COMMON, RESEARCH].concat(), "crew run -i question='…' -i urls='https://…'"),
        Template::Reflection => ([COMMON, REFLECTION].concat(), "crew run -i url=https://…"),
        Template::Knowledge => {
            ([COMMON, KNOWLEDGE].concat(), "crew run -i question='How many vacation days do I get?'")
        }
        Template::Flow => {
            ([COMMON, FLOW].concat(), "crew run -i order=A-2 -i message='It came broken. I want my money back.'")
        }
    };
    let schemas = schema_files(matches!(arguments.template, Template::Flow));
    let files = templates.into_iter().map(|(path, text)| (path.to_owned(), fill(text, &values))).chain(schemas);
    for (path, text) in files {
        let path = folder.join(path);
        let failed = |error| {
            Stop::Other(
                Exit::Failed,
                format!("cannot write {}: {error}\n  fix: check the folder's permissions", path.display()),
            )
        };
        create(&path, &text).map_err(failed)?;
    }
    screen::print(&format!(
        "Made {shown}. Next:\n  cd {}\n  cp .env.example .env    # and name a model in it\n  {run}",
        screen::shell_word(&shown.to_string())
    ))?;
    Ok(Exit::Done)
}

/// Fills each `@@key@@`, in one pass.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    let value = |key: &str| values.iter().find(|(name, _)| *name == key).map_or("", |(_, value)| value);
    template.split("@@").enumerate().map(|(index, part)| if index % 2 == 0 { part } else { value(part) }).collect()
}

fn schema_files(is_a_flow: bool) -> impl Iterator<Item = (String, String)> {
    let is_wanted =
        move |file: &&SchemaFile| matches!(file, SchemaFile::Evals) || matches!(file, SchemaFile::Flow) == is_a_flow;
    let wanted = SchemaFile::value_variants().iter().filter(is_wanted);
    wanted.filter_map(|file| {
        let text = serde_json::to_string_pretty(&schema::of(*file)).ok()?;
        Some((format!(".schemas/{}.json", file.to_possible_value()?.get_name()), text + "\n"))
    })
}

/// A name that cargo accepts, and that is not that of the package's own dependency or of a folder of cargo's.
fn package_name(name: &str) -> String {
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    let package = words.join("-").to_lowercase();
    let is_reserved = ["crewkit", "build", "deps", "examples", "incremental", "test"].contains(&package.as_str());
    if package.starts_with(|c: char| c.is_ascii_alphabetic()) && !is_reserved {
        package
    } else {
        format!("my-crew-{package}").trim_end_matches('-').to_owned()
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::create_new(path)?.write_all(text.as_bytes())
}
