//! Reading the cases of an evaluation, and holding them to the crew.

use std::collections::BTreeSet;
use std::path::Path;

use crewcore::base::problem::{ConfigError, Located, Place, Problem};
use crewcore::base::text::{likely, suggest};
use crewcore::load::{parse_yaml, read_text, shown};
use crewcore::plan::condition;
use crewcore::spec::NameLists;
use crewdocs::table::is_table;
use creweval::check::Check;
use creweval::suite::Suite;

use super::{Source, sheet};
use crate::columns::{Need, wanted};
use crate::{Crew, Inputs};

const ROOTS: [&str; 7] = ["raw", "json", "inputs", "tasks", "previous", "state", "outputs"];

/// The cases that `patterns` pick, each laid over what they all share.
pub(super) fn read(
    source: &Source,
    patterns: &[String],
    crew: &Crew,
    problems: &mut Vec<Problem>,
) -> Result<Suite, ConfigError> {
    let (mut suite, folder) = match source {
        Source::File(path) if is_table(path) => {
            let place = Place::file(&shown(path));
            let sheet = Some(Located { value: path.display().to_string(), place: place.clone() });
            (Suite { place, sheet, ..Suite::default() }, Path::new(""))
        }
        Source::File(path) => {
            let file = parse_yaml(&shown(path), &read_text(path)?)?;
            (Suite::read(&file, problems), path.parent().unwrap_or(path))
        }
        Source::Yaml(text) => (Suite::read(&parse_yaml("the cases", text)?, problems), crew.0.folder.path.as_path()),
    };
    if let Some(path) = &suite.sheet {
        suite.cases = sheet::read(&folder.join(path.trim()), crew, &suite.shared, problems)?;
    }
    if suite.cases.is_empty() {
        problems.push(suite.place.error("there are no cases", "add one under `cases`, or with `crew eval add RUN`"));
    }
    for pattern in patterns.iter().filter(|pattern| !suite.cases.keys().any(|name| NameLists::matches(pattern, name))) {
        let fix = suggest(pattern, suite.cases.keys().map(String::as_str), "correct it");
        problems.push(suite.place.error(format!("no case is named `{pattern}`"), fix));
    }
    suite.cases.retain(|name, _| patterns.is_empty() || NameLists::any_matches(patterns, name));
    for case in suite.cases.values_mut() {
        case.value = std::mem::take(&mut case.value).over(&suite.shared);
    }
    problems.extend(missing_inputs(&suite, crew));
    problems.extend(unknown_names(&suite, crew));
    Ok(suite)
}

/// One for each input, at the first case that lacks it.
fn missing_inputs(suite: &Suite, crew: &Crew) -> Vec<Problem> {
    let required = wanted(crew, &Inputs::new()).into_iter().filter(|input| input.need == Need::Required);
    let problem = |input: String| {
        let (name, case) = suite.cases.iter().find(|(_, case)| !case.inputs.contains_key(&input))?;
        let fix = match likely(&input, case.inputs.keys().map(String::as_str)) {
            Some(near) => format!("is `{near}` meant to be it?"),
            None => "add it under `inputs`".to_owned(),
        };
        Some(case.place.error(format!("the case `{name}` lacks the input `{input}`"), fix))
    };
    required.filter_map(|input| problem(input.name)).collect()
}

/// A misspelt name in an expression would fail each trial only after it was paid for.
fn unknown_names(suite: &Suite, crew: &Crew) -> Vec<Problem> {
    let of_parts = if crew.0.flow.is_some() { "outputs" } else { "tasks" };
    let mut seen = BTreeSet::new();
    let mut problems = Vec::new();
    for Located { value, place } in suite.cases.values().flat_map(|case| &case.expect) {
        let Check::Expression(expression) = value else { continue };
        let paths = seen.insert(expression).then(|| condition::paths(expression).ok()).flatten();
        for path in paths.into_iter().flatten() {
            match path.split('.').collect::<Vec<_>>().as_slice() {
                [root, part, ..] if *root == of_parts => {
                    problems.extend(crew.0.check_part(part).map(|fault| place.error(fault.message(), fault.fix())));
                }
                [root, ..] if !ROOTS.contains(root) => {
                    let fault = format!("`check` names `{root}`, which does not exist");
                    problems.push(place.error(fault, suggest(root, ROOTS, "correct it")));
                }
                _ => {}
            }
        }
    }
    problems
}
