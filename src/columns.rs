//! Which column of a table is which of a crew's inputs.

use crewcore::base::json;
use crewcore::base::problem::{ConfigError, Place, Problem, fail_on_errors};
use crewcore::base::text::{comparable, likely, nearest, quoted};
use crewcore::load::flag;
use crewcore::plan::{input_names, optional_input_names};
use crewdocs::table::Table;
use serde_json::Value;

use crate::{Crew, Inputs};

/// An input that a crew or a flow can use.
pub struct Wanted {
    pub name: String,
    pub need: Need,
    /// Its type in JSON Schema, where a flow says that it is not text.
    kind: Option<String>,
}

#[derive(PartialEq)]
pub enum Need {
    Required,
    /// It has a default, or is given to every run.
    Defaulted,
    /// It is in braces, and does not have to be an input.
    Placeholder,
    /// A field of a flow's state that may be left out.
    Optional,
}

/// `common` are the inputs that every run is given.
pub fn wanted(crew: &Crew, common: &Inputs) -> Vec<Wanted> {
    let spec = &crew.0.spec;
    let need = |name: &str, otherwise| match common.contains_key(name) || spec.inputs.contains_key(name) {
        true => Need::Defaulted,
        false => otherwise,
    };
    let Some(flow) = &crew.0.flow else {
        let required = input_names(spec).into_iter().map(|name| (name, Need::Required));
        let loose = optional_input_names(spec).into_iter().map(|name| (name.to_owned(), Need::Placeholder));
        return required.chain(loose).map(|(name, it)| Wanted { need: need(&name, it), name, kind: None }).collect();
    };
    let schema = flow.input_schema();
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let field = |(name, property): (&String, &Value)| {
        let own = match property.get("default") {
            Some(_) => Need::Defaulted,
            None if is_required(name) => Need::Required,
            None => Need::Optional,
        };
        let kind = property["type"].as_str().filter(|kind| *kind != "string").map(str::to_owned);
        Wanted { name: name.clone(), need: need(name, own), kind }
    };
    schema["properties"].as_object().into_iter().flatten().map(field).collect()
}

pub struct Columns {
    /// For each column, its own name and the inputs that it fills.
    all: Vec<(String, Vec<Wanted>)>,
    /// A flow's state may take no field that it does not know.
    passes_the_rest: bool,
    pub warnings: Vec<Problem>,
}

impl Columns {
    /// Fails if an input that every run needs has no column.
    pub fn new(crew: &Crew, wanted: Vec<Wanted>, header: &[String], place: &Place) -> Result<Self, ConfigError> {
        let mut all: Vec<_> = header.iter().map(|name| (name.clone(), Vec::new())).collect();
        let mut lacking = Vec::new();
        for input in wanted {
            let exact = header.iter().position(|name| *name == input.name);
            match exact.or_else(|| header.iter().position(|name| comparable(name) == comparable(&input.name))) {
                Some(position) => all[position].1.push(input),
                None => lacking.push(input),
            }
        }
        let spare = || all.iter().filter(|(_, inputs)| inputs.is_empty()).map(|(name, _)| name.as_str());
        let problem = |Wanted { name, need, .. }: Wanted| {
            let fault = format!("no column is named `{name}`");
            let near = likely(&name, spare());
            let is_an_error = need == Need::Required || (need == Need::Placeholder && near.is_some());
            let fix = match (near, nearest(&name, spare(), 8).as_slice()) {
                (Some(near), _) => format!("did you mean the column `{near}`? Rename it, or the input"),
                _ if matches!(need, Need::Defaulted | Need::Optional) => return None,
                (None, []) => "add one, or give every run that input".to_owned(),
                (None, near) => format!("add one, or rename one of the nearest: {}", quoted(near)),
            };
            Some(if is_an_error { place.error(fault, fix) } else { place.warning(fault, fix) })
        };
        let warnings = fail_on_errors(lacking.into_iter().filter_map(problem).collect())?;
        Ok(Self { all, passes_the_rest: crew.0.flow.is_none(), warnings })
    }

    /// Fails at the first cell that is not of its input's type, or that could be either of two numbers.
    pub fn check_cells(&self, table: &Table) -> Result<(), Problem> {
        for (position, (column, wanted)) in self.all.iter().enumerate() {
            let Some((input, kind)) = wanted.iter().find_map(|input| Some((input, input.kind.as_deref()?))) else {
                continue;
            };
            let (mut has_commas, mut with_a_point) = (false, None);
            for row in table.rows()? {
                let row = row?;
                let text = row.cells[position].trim();
                if !text.is_empty() && input.read(&text.into()).is_string() {
                    let fault = format!("the cell of `{column}` in row {} is no {kind}", row.number);
                    return Err(table
                        .place
                        .error(fault, "correct it; a number has no unit and no mark for thousands, as in 1200.5"));
                }
                has_commas |= with_decimal_point(text).is_some();
                with_a_point = with_a_point.or(text.contains('.').then_some(row.number));
            }
            if let Some(number) = with_a_point.filter(|_| has_commas) {
                let fault = format!("`{column}` has decimal commas, so the point in row {number} may mark thousands");
                return Err(table.place.error(fault, "write its numbers with no mark for thousands"));
            }
        }
        Ok(())
    }

    /// A blank cell leaves an input its default, and is otherwise empty text.
    pub fn inputs(&self, cells: &Inputs) -> Inputs {
        let mut inputs = Inputs::new();
        for (column, wanted) in &self.all {
            let Some(cell) = cells.get(column) else { continue };
            if wanted.is_empty() && self.passes_the_rest {
                inputs.entry(column).or_insert_with(|| cell.clone());
            }
            let is_blank = cell.as_str().is_some_and(|text| text.trim().is_empty());
            for input in wanted.iter().filter(|it| !is_blank || (it.need != Need::Defaulted && it.kind.is_none())) {
                inputs.insert(input.name.clone(), input.read(cell));
            }
        }
        inputs
    }
}

impl Wanted {
    /// A flow computes with its inputs. Text that is not of the right kind stays text, for the flow to refuse.
    fn read(&self, cell: &Value) -> Value {
        let typed = match (self.kind.as_deref(), cell.as_str().map(str::trim)) {
            (Some("boolean"), Some(text)) => flag(text).map(Value::from),
            (Some("number"), Some(text)) if let Some(number) = with_decimal_point(text) => json::parse(&number).ok(),
            (Some("integer" | "number"), Some(text)) if let Ok(number) = text.parse::<i64>() => Some(number.into()),
            (Some(_), Some(text)) => json::parse(text).ok(),
            _ => None,
        };
        typed.unwrap_or_else(|| cell.clone())
    }
}

/// `12,5` as `12.5`. Before three digits a comma may mark thousands, so `1,200` is not read.
fn with_decimal_point(text: &str) -> Option<String> {
    let (whole, fraction) = text.split_once(',')?;
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_plain = is_digits(whole.strip_prefix('-').unwrap_or(whole)) && is_digits(fraction) && fraction.len() != 3;
    is_plain.then(|| format!("{whole}.{fraction}"))
}
