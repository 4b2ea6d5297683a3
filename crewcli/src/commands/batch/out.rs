//! `--out`: each row's inputs beside its result.
//!
//! The columns are known only after the last result, so the rows wait in a temporary file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use crewcore::base::json;
use crewkit::internal::project;
use crewkit::{Crew, CrewOutput, Inputs, Status};
use serde_json::{Value, json};

use super::formats::{Format, MAX_XLSX_ROWS};
use crate::exit::{Exit, Stop};

const STATUS: &str = "status";
const ERROR: &str = "error";
const ANSWER: &str = "answer";

pub struct Out {
    pub path: PathBuf,
    format: Format,
    spool: BufWriter<File>,
    /// Sets that keep their order.
    input_columns: Inputs,
    answer_columns: Inputs,
}

impl Out {
    /// Fails now if the file could not be written, and not after the runs have been paid for.
    pub fn open(path: &Path, source: &Path, rows: impl FnOnce() -> Option<usize>) -> Result<Self, Stop> {
        let shown = path.display();
        let format = Format::of(path).ok_or_else(|| {
            Stop::usage(format!("--out cannot write {shown}\n  fix: end its name in .csv, .tsv, .xlsx or .jsonl"))
        })?;
        if path.canonicalize().is_ok_and(|path| source.canonicalize().is_ok_and(|source| source == path)) {
            return Err(Stop::usage(
                "--out would replace the file of --each, which a resume reads\n  fix: name another",
            ));
        }
        if format == Format::Xlsx && rows().is_some_and(|rows| rows > MAX_XLSX_ROWS) {
            return Err(Stop::usage(format!(
                "a sheet of Excel's takes {MAX_XLSX_ROWS} rows\n  fix: write to a .csv file"
            )));
        }
        let spool = project::check_writable(path).and_then(|()| tempfile::tempfile());
        let spool = spool.map_err(|error| Stop::usage(format!("cannot write {shown}: {error}\n  fix: check --out")))?;
        Ok(Self {
            path: path.to_owned(),
            format,
            spool: BufWriter::new(spool),
            input_columns: Inputs::new(),
            answer_columns: Inputs::new(),
        })
    }

    /// Gives each field of the crew's typed answer a column, even if no answer comes to have it.
    pub fn expect_answers_of(&mut self, crew: &Crew) {
        let last = project::spec(crew).tasks.values().last().filter(|task| task.for_each.is_none());
        let fields = last.and_then(|task| task.output_schema()?.schema["properties"].as_object());
        add_keys(&mut self.answer_columns, fields.into_iter().flat_map(Inputs::keys));
    }

    pub fn add(&mut self, cells: Inputs, output: &CrewOutput) -> Result<(), Stop> {
        // What a run that stopped had got to is no answer, unless it was told to stop there.
        let answer = match (&output.error, &output.json) {
            (Some(_), _) => Inputs::new(),
            (None, Some(Value::Object(fields))) if !fields.is_empty() => fields.clone(),
            (None, _) => Inputs::from_iter([(ANSWER.to_owned(), output.raw.as_str().into())]),
        };
        add_keys(&mut self.input_columns, cells.keys());
        add_keys(&mut self.answer_columns, answer.keys());
        let row: (_, Status, _, _) = (cells, output.status, &output.error, answer);
        writeln!(self.spool, "{}", json!(row)).map_err(|error| self.failure(&error))
    }

    /// Replaces the file, all at once.
    pub fn save(mut self) -> Result<(), Stop> {
        if self.answer_columns.is_empty() {
            self.answer_columns.insert(ANSWER.to_owned(), Value::Null);
        }
        self.write().map_err(|error| self.failure(&error))
    }

    fn write(&mut self) -> io::Result<()> {
        self.spool.rewind()?;
        let row = |line: io::Result<String>| {
            let (cells, status, error, answer): (Inputs, Value, Value, Inputs) = json::parse_stored(&line?)?;
            let pick = |columns: &Inputs, mut values: Inputs| {
                Vec::from_iter(columns.keys().map(|name| values.swap_remove(name).unwrap_or_default()))
            };
            Ok([pick(&self.input_columns, cells), vec![status, error], pick(&self.answer_columns, answer)].concat())
        };
        let rows = BufReader::new(self.spool.get_ref()).lines().map(row);
        project::replace_with(&self.path, true, |file| self.format.write(file, &self.header(), rows))
    }

    /// Where two columns would have one name, `status`, `error` and `answer` stay ours, and any other stays the input's.
    fn header(&self) -> Vec<String> {
        let is_ours =
            |name: &str| [STATUS, ERROR].contains(&name) || (name == ANSWER && self.answer_columns.contains_key(name));
        let mut names = Vec::<String>::new();
        for name in self.input_columns.keys() {
            let is_taken = |other: &str| is_ours(other) || (other != name && self.input_columns.contains_key(other));
            names.push(prefixed(name, "input_", |other| is_taken(other) || names.iter().any(|it| it == other)));
        }
        names.extend([STATUS, ERROR].map(str::to_owned));
        for name in self.answer_columns.keys() {
            names.push(prefixed(name, "answer_", |other| names.iter().any(|it| it == other)));
        }
        names
    }

    fn failure(&self, error: &io::Error) -> Stop {
        let fix = "make room or close the file, and write it again with `crew resume`";
        Stop::Other(Exit::Failed, format!("cannot write {}: {error}\n  fix: {fix}", self.path.display()))
    }
}

fn add_keys<'a>(columns: &mut Inputs, keys: impl Iterator<Item = &'a String>) {
    for key in keys {
        if !columns.contains_key(key) {
            columns.insert(key.clone(), Value::Null);
        }
    }
}

fn prefixed(name: &str, prefix: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = name.to_owned();
    while is_taken(&name) {
        name.insert_str(0, prefix);
    }
    name
}
