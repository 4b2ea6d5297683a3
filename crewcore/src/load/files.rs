//! Finding a project's files and turning them into text.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::problem::{ConfigError, Place, Problem, fail_on_errors};

/// The largest configuration file.
pub const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;

/// What a file holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Part {
    Crew,
    Agents,
    Tasks,
    /// CrewAI's `crew.jsonc`, one of its `agents/`, and its `crew.py`.
    JsonCrew,
    JsonAgent,
    Python,
}

/// One file of a project.
#[derive(Clone)]
pub struct SourceFile {
    pub part: Part,
    /// The path, as messages show it.
    pub name: String,
    pub text: String,
}

impl SourceFile {
    pub fn stem(&self) -> &str {
        Path::new(&self.name).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }

    pub fn read(part: Part, path: &Path) -> Result<Self, Problem> {
        Ok(Self { part, name: shown(path), text: read_text(path)? })
    }
}

/// Reads the project at `path`, a folder or a crew file, and returns its folder and files.
pub fn find_project(path: &Path) -> Result<(PathBuf, Vec<SourceFile>), ConfigError> {
    find(path, |file| file.file_stem().is_some_and(|stem| stem == "crew"))
}

/// As [`find_project`], for a crew that a flow names. There a JSON file of any name is one of CrewAI's.
pub fn find_declaration(path: &Path) -> Result<(PathBuf, Vec<SourceFile>), ConfigError> {
    find(path, |_| true)
}

fn find(path: &Path, is_crewais: fn(&Path) -> bool) -> Result<(PathBuf, Vec<SourceFile>), ConfigError> {
    let named_file = path.is_file().then(|| path.to_owned());
    let dir = match path.parent().filter(|_| named_file.is_some()) {
        Some(parent) if parent.as_os_str().is_empty() => Path::new("."),
        Some(parent) => parent,
        None => path,
    };
    let config_dirs = config_dirs(dir);
    let is_json = |path: &PathBuf| path.extension().is_some_and(|kind| kind == "jsonc" || kind == "json");
    let json_crew = named_file.clone().filter(|file| is_json(file) && is_crewais(file));
    let named_file = named_file.filter(|_| json_crew.is_none());
    let json_crew = json_crew.or_else(|| json_file(&dir.join("crew.json")));
    let agents = existing("agents", &config_dirs);
    let python = agents
        .iter()
        .filter_map(|agents| Some(agents.parent()?.parent()?.join("crew.py")))
        .find(|path| path.starts_with(dir) && path.is_file());
    let mut candidates = vec![
        (Part::Crew, named_file.map_or_else(|| existing("crew", &[dir.to_owned()]), |file| vec![file])),
        (Part::Agents, agents),
        (Part::Tasks, existing("tasks", &config_dirs)),
        (Part::Python, python.into_iter().collect()),
    ];
    if let Some(json_crew) = json_crew {
        let agent_files = fs::read_dir(dir.join("agents")).into_iter().flatten().flatten().map(|entry| entry.path());
        let agent_files: BTreeSet<_> = agent_files.filter(is_json).filter_map(|path| json_file(&path)).collect();
        candidates.truncate(1);
        candidates.push((Part::JsonCrew, vec![json_crew]));
        candidates.extend(agent_files.into_iter().map(|path| (Part::JsonAgent, vec![path])));
    }
    let mut files = Vec::new();
    let mut problems = Vec::new();
    for (part, paths) in candidates {
        match paths.as_slice() {
            [] => {}
            [only] => {
                SourceFile::read(part, only).map_or_else(|problem| problems.push(problem), |file| files.push(file))
            }
            [first, second, ..] => problems.push(
                Place::file(&shown(first))
                    .error(format!("{} is another file for the same purpose", shown(second)), "keep one of them"),
            ),
        }
    }
    if files.is_empty() && problems.is_empty() {
        let fault = if dir.is_dir() { "there is no crew in this folder" } else { "there is no such folder" };
        let fix = "name a folder that holds crew.yaml, crew.jsonc, or config/agents.yaml and config/tasks.yaml";
        problems.push(Place::file(&path.display().to_string()).error(fault, fix));
    }
    fail_on_errors(problems).map(|_| (dir.to_owned(), files))
}

/// `.jsonc` is preferred to `.json`.
fn json_file(path: &Path) -> Option<PathBuf> {
    ["jsonc", "json"].map(|extension| path.with_extension(extension)).into_iter().find(|path| path.is_file())
}

fn config_dirs(dir: &Path) -> Vec<PathBuf> {
    let packages = fs::read_dir(dir.join("src")).into_iter().flatten().flatten();
    let mut in_packages: Vec<_> = packages.map(|package| package.path().join("config")).collect();
    in_packages.sort();
    [dir.join("config"), dir.to_owned()].into_iter().chain(in_packages).collect()
}

fn existing(stem: &str, dirs: &[PathBuf]) -> Vec<PathBuf> {
    let spellings = |dir: &PathBuf| ["yaml", "yml"].map(|extension| dir.join(stem).with_extension(extension));
    dirs.iter().flat_map(spellings).filter(|path| path.is_file()).collect()
}

/// A path as messages show it.
pub fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}

/// Reads a configuration file: UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    read_text_within(path, MAX_FILE_BYTES)
}

pub fn read_text_within(path: &Path, limit: u64) -> Result<String, Problem> {
    let place = Place::file(&shown(path));
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| place.error(format!("cannot read the file: {error}"), "check its path and permissions"))?;
    if bytes.len() as u64 > limit {
        let fault = format!("the file is larger than the limit of {} MiB", limit >> 20);
        return Err(place.error(fault, "move long text into files that an agent reads with a tool"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        let line = text.lines().position(|line| line.contains(['\u{FFFD}', '\0'])).map_or(0, |index| index + 1);
        return Err(place.at_line(line as u64).error("the file is not UTF-8 text", "save it as UTF-8"));
    }
    Ok(text.into_owned())
}
