//! The file of `--each`, in any of its formats, as rows of inputs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crewcore::base::json;
use crewcore::base::problem::{Place, Problem};
use crewcore::load::read_text_within;
use crewdocs::table::{Table, is_table};
use crewkit::internal::project::{Columns, wanted};
use crewkit::{Crew, Error, Inputs};
use serde_json::Value;

use super::json_lines::placed_lines;
use crate::exit::Stop;
use crate::screen;

const MAX_ARRAY_BYTES: u64 = 256 << 20;
/// A file with no object among this many lines is of another format.
const SAMPLED_LINES: usize = 20;

pub struct Row {
    /// As the file has them.
    pub cells: Inputs,
    pub inputs: Result<Inputs, Problem>,
}

pub type Rows = Box<dyn Iterator<Item = Row> + Send>;

pub enum RowFile {
    Lines(PathBuf),
    Array(Arc<Vec<Inputs>>, Arc<Columns>),
    Table(Box<Table>, Arc<Columns>),
}

impl RowFile {
    /// Whatever is wrong with the file as a whole is said here, once. `common` are the inputs that every run is given.
    pub fn open(path: &Path, crew: &Crew, common: &Inputs) -> Result<Self, Stop> {
        // A pipe cannot be read twice.
        if path.exists() && !path.is_file() && !path.is_dir() {
            return Ok(Self::Lines(path.to_owned()));
        }
        let sample: Vec<_> = placed_lines(path)?.take(SAMPLED_LINES).map(|(_, line)| line.is_ok()).collect();
        let wanted = wanted(crew, common);
        let place = Place::file(&path.display().to_string());
        if is_table(path) && sample.first() != Some(&true) {
            let names: Vec<_> = wanted.iter().map(|input| input.name.clone()).collect();
            let table = Table::open(path, &names).map_err(Error::from)?;
            table.warnings.iter().for_each(screen::problem);
            let columns = Columns::new(crew, wanted, &table.header, &place).map_err(Error::from)?;
            columns.warnings.iter().for_each(screen::problem);
            columns.check_cells(&table).map_err(Error::from)?;
            if table.length == 0 {
                return Err(
                    Error::from(place.error("there is no row beneath the header", "add one for each run")).into()
                );
            }
            return Ok(Self::Table(Box::new(table), Arc::new(columns)));
        }
        if sample.first() != Some(&false) {
            return Ok(Self::Lines(path.to_owned()));
        }
        let has_lines = sample.contains(&true);
        let objects = match array(path, &place) {
            Ok(Some(objects)) => objects,
            Err(problem) if !has_lines || path.extension().is_some_and(|it| it == "json") => {
                return Err(Error::from(problem).into());
            }
            _ if has_lines => return Ok(Self::Lines(path.to_owned())),
            _ => {
                let fix = "write one object on each line; a spreadsheet's name must end in .csv, .tsv or .xlsx";
                return Err(Error::from(place.error("the file holds no JSON lines and no JSON array", fix)).into());
            }
        };
        let keys: Inputs = objects.iter().flat_map(Inputs::keys).map(|key| (key.clone(), Value::Null)).collect();
        let wanted = if objects.is_empty() { Vec::new() } else { wanted };
        let columns = Columns::new(crew, wanted, &Vec::from_iter(keys.keys().cloned()), &place).map_err(Error::from)?;
        columns.warnings.iter().for_each(screen::problem);
        Ok(Self::Array(Arc::new(objects), Arc::new(columns)))
    }

    /// `None` for a pipe.
    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Lines(path) => path.is_file().then(|| placed_lines(path).ok().map(Iterator::count))?,
            Self::Array(objects, _) => Some(objects.len()),
            Self::Table(table, _) => Some(table.length),
        }
    }

    pub fn rows(&self) -> Result<Rows, Stop> {
        let row = |columns: &Columns, cells| Row { inputs: Ok(columns.inputs(&cells)), cells };
        Ok(match self {
            Self::Lines(path) => Box::new(
                placed_lines(path)?.map(|(_, inputs)| Row { cells: inputs.clone().unwrap_or_default(), inputs }),
            ),
            Self::Array(objects, columns) => {
                let (objects, columns) = (objects.clone(), columns.clone());
                Box::new((0..objects.len()).map(move |index| row(&columns, objects[index].clone())))
            }
            Self::Table(table, columns) => {
                let (header, columns) = (table.header.clone(), columns.clone());
                Box::new(table.rows().map_err(Error::from)?.map(move |read| match read {
                    Ok(read) => {
                        row(&columns, header.iter().cloned().zip(read.cells.into_iter().map(Value::from)).collect())
                    }
                    Err(problem) => Row { cells: Inputs::new(), inputs: Err(problem) },
                }))
            }
        })
    }
}

/// `None` for a file that does not start as an array does. A message never quotes the file, which may hold a secret.
fn array(path: &Path, place: &Place) -> Result<Option<Vec<Inputs>>, Problem> {
    let text = read_text_within(path, MAX_ARRAY_BYTES)?;
    if !text.trim_start().starts_with('[') {
        return Ok(None);
    }
    let fix = "write an array with one object of inputs for each run";
    let whole = json::parse(&text).map_err(|error| {
        place.at_line(error.line() as u64).error(format!("this is not valid JSON (at column {})", error.column()), fix)
    })?;
    let Value::Array(items) = whole else { return Ok(None) };
    let object = |(item, number): (Value, usize)| match item {
        Value::Object(inputs) => Ok(inputs),
        _ => Err(place.error(format!("item {number} of the array is not an object"), fix)),
    };
    items.into_iter().zip(1..).map(object).collect::<Result<_, _>>().map(Some)
}
