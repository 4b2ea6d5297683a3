//! From a flow's file to a builder.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use crewcore::base::problem::{Place, Problem};
use crewcore::load::{find_project, shown};
use crewcore::values::reading::Reading;
use crewflow::crews::path_within;
use crewflow::load::{self, FlowFile, names_a_flow};
use serde_json::Value;

use crate::CrewBuilder;
use crate::define::{DEFAULT_READING, FlowDraft, Origin};

/// A folder that has a crew runs that crew. `file` is the flow that a run was begun with, from the project's folder.
pub(crate) fn read_crew_or_flow(path: &Path, file: Option<&str>, furthest: Reading) -> CrewBuilder {
    let found = match file {
        _ if names_a_flow(path) => load::find(path),
        Some(file) => file_of_a_run(path, file).map(Some),
        None => {
            let files = find_project(path);
            let has_files = files.is_ok();
            let crew = crate::project::read_found(path, files, furthest);
            let flow = (!has_files && crew.unreadable.is_some() && path.is_dir()).then(|| load::find(path));
            match flow {
                None | Some(Ok(None)) => return crew,
                Some(found) => found,
            }
        }
    };
    let (mut settings, draft) = read(path, found, furthest);
    settings.flow = Some(Box::new(draft));
    settings
}

fn file_of_a_run(project: &Path, file: &str) -> Result<FlowFile, Problem> {
    let refused =
        |reason| Place::default().error(format!("the run {reason}"), "give the folder or the file of its flow");
    Ok(FlowFile { path: path_within(project, file).map_err(refused)?, project: project.to_owned() })
}

/// The project's folder, if `path` is a flow's file.
pub(crate) fn project_of(path: &Path) -> Option<PathBuf> {
    Some(names_a_flow(path).then(|| load::find(path))?.ok()??.project)
}

pub(super) fn flow_at(path: &Path, furthest: Reading) -> (CrewBuilder, FlowDraft) {
    read(path, load::find(path), furthest)
}

fn read(path: &Path, found: Result<Option<FlowFile>, Problem>, furthest: Reading) -> (CrewBuilder, FlowDraft) {
    let missing =
        || Place::file(&shown(path)).error("there is no flow here", "name a flow.yaml, or the folder that has one");
    let (file, node) =
        match found.and_then(|file| file.ok_or_else(missing)).and_then(|file| file.read().map(|node| (file, node))) {
            Ok(read) => read,
            Err(problem) => return (CrewBuilder::of_read(path.to_owned(), Err(problem.into())), FlowDraft::default()),
        };
    let mut problems = Vec::new();
    let of_python = RefCell::new(Vec::new());
    let schema_of = |class: &str, place: &Place| schema_of_class(&file, class, place, &mut of_python.borrow_mut());
    let (mut settings, spec) = load::parse(node, &schema_of, &mut problems);
    problems.extend(of_python.into_inner());
    settings.reading = DEFAULT_READING;
    let name = file.path.strip_prefix(&file.project).unwrap_or(&file.path).to_string_lossy().replace('\\', "/");
    let read_crew = Box::new(move |path: &Path| crate::project::read_declaration(path, furthest));
    let origin = Origin { name, folder: file.folder().to_owned(), read_crew };
    let draft = FlowDraft { spec, origin: Some(origin), ..FlowDraft::default() };
    (CrewBuilder::of_read(file.project, Ok((settings, problems))), draft)
}

#[cfg(feature = "crewai")]
fn schema_of_class(file: &FlowFile, class: &str, place: &Place, problems: &mut Vec<Problem>) -> Option<Value> {
    // A fault in `.env` is reported when the flow is built.
    let folder = crate::folder::Folder::open(Some(&file.project), &mut Vec::new());
    let read = crewpython::read_class(&file.project, &file.path, class, place, &folder.environment);
    let (schema, warnings) = read.map_err(|error| problems.extend_from_slice(error.problems())).ok()??;
    problems.extend(warnings);
    Some(schema)
}

#[cfg(not(feature = "crewai"))]
fn schema_of_class(_: &FlowFile, _: &str, _: &Place, _: &mut Vec<Problem>) -> Option<Value> {
    None
}
