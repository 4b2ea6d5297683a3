//! Finding a flow's file.

use std::fs;
use std::path::{Path, PathBuf};

use crewcore::base::problem::{Place, Problem};
use crewcore::load::{Node, parse_yaml, read_text, shown};

pub struct FlowFile {
    /// Where `.env`, `crew.lock` and the journal are, and where the paths of tools and servers start.
    pub project: PathBuf,
    pub path: PathBuf,
}

impl FlowFile {
    pub fn read(&self) -> Result<Node, Problem> {
        parse_yaml(&shown(&self.path), &read_text(&self.path)?)
    }

    /// Where the paths of `from_declaration` start.
    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }
}

/// Whether `path` is a file that holds a flow. One that cannot be read goes by its name.
pub fn names_a_flow(path: &Path) -> bool {
    if !path.is_file() || path.file_stem().is_some_and(|stem| stem == "crew") {
        return false;
    }
    match read_text(path).and_then(|text| parse_yaml("", &text)) {
        Ok(file) if file.get("methods").or(file.get("schema")).is_some() => true,
        Ok(file) if file.get("tasks").or(file.get("agents")).is_some() => false,
        _ => path.file_stem().is_some_and(|stem| stem.to_string_lossy().contains("flow")),
    }
}

/// The flow that `path` is or holds, if there is one.
pub fn find(path: &Path) -> Result<Option<FlowFile>, Problem> {
    if path.is_file() {
        return Ok(Some(FlowFile { project: project_of(path), path: path.to_owned() }));
    }
    let file = match named_in_pyproject(path) {
        Some(named) => Some(named?),
        None => only_flow_in([path.to_owned()])?.or(only_flow_in(packages(path))?),
    };
    Ok(file.map(|file| FlowFile { project: path.to_owned(), path: file }))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A flow in `src/PACKAGE` belongs to the project above, so that it is the same whichever of the two is named.
fn project_of(file: &Path) -> PathBuf {
    let sources = folder_of(file).parent().filter(|sources| sources.ends_with("src"));
    sources.map_or(folder_of(file), folder_of).to_owned()
}

fn packages(project: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(project.join("src")).into_iter().flatten().flatten();
    let mut packages: Vec<_> = entries.map(|package| package.path()).collect();
    packages.sort();
    packages
}

fn only_flow_in(folders: impl IntoIterator<Item = PathBuf>) -> Result<Option<PathBuf>, Problem> {
    let files = folders.into_iter().flat_map(|folder| ["flow.yaml", "flow.yml"].map(|name| folder.join(name)));
    match files.filter(|file| file.is_file()).collect::<Vec<_>>().as_slice() {
        [first, second, ..] => {
            let fault = format!("{} is a flow too", shown(second));
            Err(Place::file(&shown(first)).error(fault, "name the file of the one to run"))
        }
        only => Ok(only.first().cloned()),
    }
}

/// `None` unless the project says that it is a flow.
fn named_in_pyproject(project: &Path) -> Option<Result<PathBuf, Problem>> {
    let path = project.join("pyproject.toml");
    let pyproject: toml::Table = path.is_file().then(|| read_text(&path))?.ok()?.parse().ok()?;
    let crewai = pyproject.get("tool")?.get("crewai")?;
    crewai.get("type").filter(|kind| kind.as_str() == Some("flow"))?;
    let place = Place::file(&shown(&path));
    let Some(definition) = crewai.get("definition").and_then(toml::Value::as_str) else {
        let fault = "this project is a flow that is written in Python, which does not run here";
        let fix =
            "write it as a flow.yaml and name that as `definition` under [tool.crewai], or name one crew's folder";
        return Some(Err(place.error(fault, fix)));
    };
    Some(crate::crews::path_within(project, definition).map_err(|reason| {
        place.error(format!("`definition` {reason}"), "write the path of the flow's file from the project's folder")
    }))
}
