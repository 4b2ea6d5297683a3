//! A CrewAI project's Python: parsed always, and run only under `CREW_PYTHON`, when parsing leaves holes.

mod bridge;
mod code;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crewcore::base::problem::{ConfigError, Place, Problem, ProblemKind, fail_on_errors, has_kind, with_fix};
use crewcore::load::replacements::SET_CREW_PYTHON;
use crewcore::load::{self, Found, Hole, Part, SourceFile, shown};
use crewcore::plan::expand::PYTHON_VARIABLE;
use crewcore::spec::{Builtin, CrewSpec, ToolSpec};
use crewcore::values::reading::Reading;
use crewpython::{NoCrew, Parsed};

use self::bridge::Bridge;
use crate::CrewBuilder;
use crate::folder::Folder;

/// `None` if the project has no crew in Python. `found` is what it has beside that.
pub(crate) fn read(path: &Path, found: &Found, furthest: Reading) -> Option<CrewBuilder> {
    let (dir, files) = found.as_ref().map_or((path, &[][..]), |(dir, files)| (dir, files));
    let read = match files.iter().find(|file| file.part == Part::JsonCrew) {
        Some(file) => read_jsonc(dir, files, Path::new(&file.name), furthest),
        None => crew_file(dir, files, found.as_ref().err())?
            .map_err(ConfigError::from)
            .and_then(|file| read_python(dir, files, &file, furthest)),
    };
    Some(read.unwrap_or_else(|error| CrewBuilder::of_read(dir.to_owned(), Err(error))))
}

/// The `crew.py` beside the YAML. Another file is looked for only if the YAML is CrewAI's, or is no crew by itself.
fn crew_file(dir: &Path, files: &[SourceFile], unread: Option<&ConfigError>) -> Option<Result<PathBuf, Problem>> {
    let file = |part| files.iter().find(|file| file.part == part).map(|file| Path::new(&file.name));
    if let Some(python) = file(Part::Python) {
        return Some(Ok(python.to_owned()));
    }
    let package = file(Part::Agents).and_then(|agents| agents.parent()?.parent());
    let candidates =
        crewpython::crew_files(dir, package.filter(|package| dir.starts_with(".") || package.starts_with(dir)));
    let stands_alone = || {
        load::parse(files, Reading::Parsed)
            .is_ok_and(|(spec, problems)| !spec.tasks.is_empty() && fail_on_errors(problems).is_ok())
    };
    let has_no_files = |error: &ConfigError| {
        error.problems().iter().all(|problem| problem.file().is_some_and(|file| Path::new(file) == dir))
    };
    if candidates.is_empty() || !unread.is_none_or(has_no_files) {
        return None;
    }
    match candidates.as_slice() {
        [only] if package.is_some() || !stands_alone() => Some(Ok(only.clone())),
        [first, second, ..] if !stands_alone() => {
            let fault = format!("{} has a crew too", shown(second));
            Some(Err(Place::file(&shown(first)).error(fault, "name the folder of the one to run")))
        }
        _ => None,
    }
}

fn read_python(dir: &Path, files: &[SourceFile], file: &Path, furthest: Reading) -> Result<CrewBuilder, ConfigError> {
    // A fault in `.env` is reported when the crew is built.
    let folder = Folder::open(Some(dir), &mut Vec::new());
    let Parsed { crew, losses } = crewpython::read(dir, file, files, &folder.environment)?;
    let place = Place::file(&shown(file));
    let (spec, mut problems, holes) = match crew {
        Ok(description) => load::parse_described(files, description, Reading::Parsed)?,
        Err(reason) => from_the_yaml_alone(files, reason, &place)?,
    };
    let has_python = folder.environment.get(PYTHON_VARIABLE).is_some();
    if holes.is_empty() || !has_python || furthest != Reading::Bridged {
        problems.extend(holes.iter().map(|hole| warning(hole, has_python)).chain(losses));
        return Ok(CrewBuilder::of_read(dir.to_owned(), Ok((spec, problems))));
    }
    bridged(dir, &folder, files, file, losses)
}

/// A `crew.jsonc` says all but its code, which it only names.
fn read_jsonc(dir: &Path, files: &[SourceFile], file: &Path, furthest: Reading) -> Result<CrewBuilder, ConfigError> {
    let (mut spec, problems) = load::parse(files, Reading::Parsed)?;
    let is_code = |problem: &Problem| has_kind(problem, ProblemKind::PythonCode);
    let is_python = |tool: &ToolSpec| {
        tool.is_named_like_python() && tool.is_only_a_name() && Builtin::named(&tool.code.name).is_none()
    };
    let has_code = problems.iter().any(is_code) || spec.toolboxes_mut().flatten().any(|tool| is_python(tool));
    let folder = Folder::open(Some(dir), &mut Vec::new());
    if has_code && furthest == Reading::Bridged && folder.environment.get(PYTHON_VARIABLE).is_some() {
        return bridged(dir, &folder, files, file, Vec::new());
    }
    let advised = |problem: Problem| match is_code(&problem) {
        true => with_fix(problem.clone(), format!("{SET_CREW_PYTHON}; or {}", problem.fix())),
        false => problem,
    };
    Ok(CrewBuilder::of_read(dir.to_owned(), Ok((spec, problems.into_iter().map(advised).collect()))))
}

/// The crew as CrewAI constructs it from `file`.
fn bridged(
    dir: &Path,
    folder: &Folder,
    files: &[SourceFile],
    file: &Path,
    losses: Vec<Problem>,
) -> Result<CrewBuilder, ConfigError> {
    let place = Place::file(&shown(file));
    let (bridge, described) = Bridge::start(folder, file)?;
    let (spec, mut problems, _) = load::parse_described(files, described.description(&place), Reading::Bridged)?;
    problems.extend(described.losses.iter().map(|(fault, fix)| place.warning(fault, fix)).chain(losses));
    let mut builder = CrewBuilder::of_read(dir.to_owned(), Ok((spec, problems)));
    builder.companion = Some(Arc::new(bridge));
    Ok(code::register(builder, described, &place))
}

fn from_the_yaml_alone(
    files: &[SourceFile],
    reason: NoCrew,
    place: &Place,
) -> Result<(CrewSpec, Vec<Problem>, Vec<Hole>), ConfigError> {
    let others: Vec<_> = files.iter().filter(|file| file.part != Part::Python).cloned().collect();
    let (spec, mut problems) = load::parse(&others, Reading::Parsed)?;
    let mut holes = Vec::new();
    match reason {
        NoCrew::NoClass => {
            let fault = "this file has no class with @CrewBase, so the crew is that of the YAML alone";
            problems.push(place.warning(fault, "put what it sets into such a class, or into crew.yaml"));
        }
        NoCrew::TooMuchWork => {
            let fault = "to read this file takes more than the limit of two million steps or 2,000 levels, so the crew is that of the YAML alone";
            holes.push(Hole { owner: None, key: None, place: place.clone(), fault: fault.to_owned() });
        }
    }
    Ok((CrewSpec { is_from_crewai: true, ..spec }, problems, holes))
}

fn warning(hole: &Hole, has_python: bool) -> Problem {
    let bridge = match has_python {
        true => format!("none for a new run, which has {PYTHON_VARIABLE} and so runs the project's own code"),
        false => SET_CREW_PYTHON.to_owned(),
    };
    let owner =
        hole.owner.iter().map(|(section, name)| format!(" under `{}: {name}:`", section.key())).collect::<String>();
    let overlay = hole.key.iter().filter(|_| !has_python).map(|key| format!("; or set `{key}`{owner} in crew.yaml"));
    hole.place.warning(&hole.fault, bridge + &overlay.collect::<String>())
}
