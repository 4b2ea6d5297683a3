//! Cases in a spreadsheet: one to a row, with a column for each input and each check.

use std::path::Path;

use crewcore::base::problem::{ConfigError, Located, Place, Problem};
use crewcore::base::text::{comparable, excerpt, likely};
use crewcore::load::Node;
use crewdocs::table::Table;
use creweval::check::{self, Check, KEYS};
use creweval::suite::{Case, Cases};

use crate::columns::{Columns, wanted};
use crate::{Crew, Inputs};

const NAMES: [&str; 2] = ["case", "name"];
const EXPECTED: &str = "expected";
/// How much of its inputs names a case that has no name.
const MAX_NAME_CHARS: usize = 60;

enum Role {
    Input,
    Name,
    Check(&'static str),
    /// As in `expected urgency`.
    Field,
    /// A note, or a column that is there for people.
    Other,
}

pub(super) fn read(path: &Path, crew: &Crew, shared: &Case, problems: &mut Vec<Problem>) -> Result<Cases, ConfigError> {
    let wanted = wanted(crew, &shared.inputs);
    let inputs: Vec<_> = wanted.iter().map(|input| comparable(&input.name)).collect();
    let ours = KEYS.into_iter().chain(NAMES).chain([EXPECTED]).map(str::to_owned);
    let table = Table::open(path, &Vec::from_iter(inputs.iter().cloned().chain(ours)))?;
    let columns = Columns::new(crew, wanted, &table.header, &table.place)?;
    columns.check_cells(&table)?;
    problems.extend(table.warnings.iter().chain(&columns.warnings).cloned());
    let roles: Vec<_> = table.header.iter().map(|column| role(column, &inputs)).collect();
    problems.extend(check_header(&table, &roles, shared));

    let mut cases = Cases::new();
    for row in table.rows()? {
        let row = row?;
        let place = table.place.at_line(row.number);
        let (mut name, mut cells, mut expect) = (None, Inputs::new(), Vec::new());
        for ((column, role), cell) in table.header.iter().zip(&roles).zip(&row.cells) {
            match (role, cell.trim()) {
                (Role::Input, _) => drop(cells.insert(column.clone(), cell.as_str().into())),
                (Role::Other, _) | (_, "") => {}
                (Role::Name, text) => name = name.or(Some(text.to_owned())),
                (Role::Field, text) => expect.push(at(&place, Check::Field(column.clone(), text.to_owned()))),
                (Role::Check(key), text) => {
                    expect.extend(check::of_key(
                        &at(&place, (*key).to_owned()),
                        &Node::of_text(text, &place),
                        problems,
                    ));
                }
            }
        }
        // A row's number would change when another is put before it, and reports are compared by name.
        let of_inputs =
            || excerpt(&Vec::from_iter(cells.values().filter_map(|it| it.as_str())).join(" "), MAX_NAME_CHARS);
        let mut name = name.unwrap_or_else(of_inputs);
        if name.is_empty() || cases.contains_key(&name) {
            name = format!("{name} (row {})", row.number).trim().to_owned();
        }
        cases.insert(name, at(&place, Case { inputs: columns.inputs(&cells), expect, ..Case::default() }));
    }
    Ok(cases)
}

fn at<T>(place: &Place, value: T) -> Located<T> {
    Located { value, place: place.clone() }
}

fn role(column: &str, inputs: &[String]) -> Role {
    let name = comparable(column);
    match KEYS.into_iter().find(|key| comparable(key) == name) {
        _ if inputs.contains(&name) => Role::Input,
        Some(key) => Role::Check(key),
        None if NAMES.contains(&name.as_str()) => Role::Name,
        None if [EXPECTED, "expectedanswer", "expectedoutput"].contains(&name.as_str()) => Role::Check("equals"),
        None if name.starts_with(EXPECTED) => Role::Field,
        None => Role::Other,
    }
}

/// A check whose column is misspelt would pass every answer.
fn check_header(table: &Table, roles: &[Role], shared: &Case) -> Vec<Problem> {
    let others = table.header.iter().zip(roles).filter(|(_, role)| matches!(role, Role::Other));
    let doubt = |(column, _): (&String, _)| {
        let fix = format!("did you mean `{}`?", likely(column, KEYS.into_iter().chain([EXPECTED]))?);
        Some(table.place.warning(format!("the column `{column}` is no input and no check, so it is ignored"), fix))
    };
    let mut problems: Vec<_> = others.filter_map(doubt).collect();
    if shared.expect.is_empty() && !roles.iter().any(|role| matches!(role, Role::Check(_) | Role::Field)) {
        let fix = "add one named `expected`, `expected FIELD`, `contains` or `judge`";
        problems.push(table.place.error("no column says what is expected", fix));
    }
    problems
}
