//! A spreadsheet as people save it, read as a header and rows of text.

mod delimited;
mod header;
mod workbook;

use std::path::Path;

use crewcore::base::problem::{Place, Problem};
use crewcore::base::text::comparable;

use delimited::Delimited;
use workbook::Sheet;

/// No table of inputs is wider.
const MAX_COLUMNS: usize = 1000;

/// Every row has been read once, so a fault in any of them is known before the first is used.
pub struct Table {
    /// Each is distinct, and none is blank.
    pub header: Vec<String>,
    pub place: Place,
    /// How many rows are beneath the header, without the blank ones.
    pub length: usize,
    /// What was left out.
    pub warnings: Vec<Problem>,
    source: Source,
    header_number: u64,
    /// Whether a space follows each delimiter, as in a file that was typed.
    is_spaced: bool,
}

enum Source {
    Delimited(Delimited),
    Sheet(Sheet),
}

pub struct Row {
    /// From 1, as a spreadsheet shows it.
    pub number: u64,
    pub cells: Vec<String>,
}

pub type Rows = Box<dyn Iterator<Item = Result<Row, Problem>> + Send>;

impl Row {
    /// How many cells there are, up to the last that is not blank.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }
}

/// Whether the file's name says that it is a spreadsheet. Excel saves tab-separated text as `.txt`.
pub fn is_table(path: &Path) -> bool {
    let endings = ["csv", "tsv", "tab", "txt", "xlsx", "xlsm", "xls", "ods", "numbers"];
    endings.contains(&crate::extension(&path.to_string_lossy()).as_str())
}

impl Table {
    /// The `wanted` names show which row is the header.
    pub fn open(path: &Path, wanted: &[String]) -> Result<Self, Problem> {
        let place = Place::file(&path.display().to_string());
        let wanted: Vec<_> = wanted.iter().map(|name| comparable(name)).collect();
        let mut warnings = Vec::new();
        let (source, header) = match workbook::bytes_of(path, &place)? {
            Some(bytes) => {
                let (sheet, header) = Sheet::choose(&bytes, &wanted, &place, &mut warnings)?;
                (Source::Sheet(sheet), header)
            }
            None => {
                let (file, header) = Delimited::choose(path, &wanted, &place)?;
                (Source::Delimited(file), header)
            }
        };
        let (mut length, mut width, mut titles) = (0, header.width(), 0);
        for row in source.rows()? {
            let row = row?;
            titles += usize::from(row.number < header.number);
            if row.number > header.number {
                length += 1;
                width = width.max(row.width());
                if matches!(source, Source::Delimited(_)) && row.width() > header.cells.len() {
                    let fault = format!(
                        "row {} has {} cells, and the header has {}",
                        row.number,
                        row.width(),
                        header.cells.len()
                    );
                    return Err(place.error(fault, "put each cell that holds the delimiter in double quotes"));
                }
            }
        }
        if width > MAX_COLUMNS {
            return Err(place.error(format!("it has more than the limit of {MAX_COLUMNS} columns"), "remove some"));
        }
        if titles > 0 {
            let fault = format!("row {} is taken as the header, and what is above it is left out", header.number);
            warnings.push(place.warning(fault, "if that is wrong, put the header in the first row"));
        }
        let names = header::names(&header, width, &wanted, &place)?;
        let is_spaced = header.cells.iter().skip(1).all(|cell| cell.starts_with(' ')) && header.cells.len() > 1;
        Ok(Self { is_spaced, header: names, place, length, warnings, source, header_number: header.number })
    }

    /// Each has as many cells as the header.
    pub fn rows(&self) -> Result<Rows, Problem> {
        let (header, width, is_spaced) = (self.header_number, self.header.len(), self.is_spaced);
        let padded = move |mut row: Row| {
            row.cells.resize(width, String::new());
            for cell in row.cells.iter_mut().filter(|_| is_spaced) {
                *cell = cell.trim_start_matches(' ').to_owned();
            }
            row
        };
        let rows = self.source.rows()?.filter(move |row| !row.as_ref().is_ok_and(|row| row.number <= header));
        Ok(Box::new(rows.map(move |row| row.map(padded))))
    }
}

impl Source {
    /// Those that are not blank.
    fn rows(&self) -> Result<Rows, Problem> {
        match self {
            Self::Delimited(file) => file.rows(),
            Self::Sheet(sheet) => Ok(sheet.rows()),
        }
    }
}

fn unreadable(place: &Place, reason: impl std::fmt::Display) -> Problem {
    place.error(format!("cannot read the file: {reason}"), "check its path, and save it as CSV or XLSX")
}

fn empty(place: &Place) -> Problem {
    place.error("the file is empty", "write a header that names the inputs, and a row for each run")
}
