//! Excel's workbooks, and CSV.

use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, Xlsx};

use super::damaged;
use super::rows::Rows;
use crate::document::{Document, append};

/// The lines that show which delimiter a file has.
const SAMPLED_RECORDS: usize = 20;
/// A row of Excel's has no more.
const MAX_COLUMNS: usize = 16_384;

/// Cell by cell, since a whole sheet would take memory for each empty cell between its corners.
pub(super) fn read_workbook(bytes: &[u8]) -> Result<Document, String> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let sheets = workbook.sheets_metadata().to_vec();
    let mut text = String::new();
    for sheet in sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        append(&mut text, &format!("# {}\n\n", sheet.name))?;
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        let mut rows = Rows::new(true);
        let mut row = Vec::new();
        // The number of the row in hand, and whether an empty one came before it.
        let (mut number, mut follows_a_gap) = (0, false);
        loop {
            let cell = cells.next_cell().map_err(damaged)?;
            if cell.as_ref().is_some_and(|cell| *cell.get_value() == DataRef::Empty) {
                continue;
            }
            if cell.as_ref().is_none_or(|cell| cell.get_position().0 != number) || row.len() == MAX_COLUMNS {
                // A lone cell after a gap is the title of another table.
                if follows_a_gap && row.len() == 1 {
                    rows = Rows::new(true);
                }
                rows.write(&mut text, row.drain(..).map(|(column, value)| (column, shown(&value))))?;
                follows_a_gap = cell.as_ref().is_some_and(|cell| cell.get_position().0.saturating_sub(number) > 1);
            }
            let Some(cell) = cell else { break };
            number = cell.get_position().0;
            row.push((cell.get_position().1 as usize, cell.get_value().clone()));
        }
    }
    Ok(Document::of_markdown(text))
}

pub(super) fn shown(value: &DataRef<'_>) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        // Excel shows fifteen digits, which hides the error of binary fractions.
        DataRef::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(time) => shown_time(time),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

fn shown_time(time: &ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        let seconds = (time.as_f64() * 86_400.0).round() as i64;
        return format!("{}:{:02}:{:02}", seconds / 3600, (seconds / 60 % 60).abs(), (seconds % 60).abs());
    }
    match time.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}

pub(crate) fn read_csv(csv: &str) -> Result<Document, String> {
    let records = |delimiter: u8| {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter).has_headers(false).flexible(true).from_reader(csv.as_bytes()).into_records()
    };
    // The right delimiter gives each line as many cells as the first. Decimal commas may too, so the comma loses a tie.
    let regularity = |delimiter: &u8| {
        let sample = records(*delimiter).take(SAMPLED_RECORDS).flatten();
        let widths: Vec<_> = sample.map(|record| record.len()).filter(|cells| *cells > 1).collect();
        widths.iter().filter(|width| Some(*width) == widths.first()).count()
    };
    let delimiter = [b',', b'|', b';', b'\t'].into_iter().max_by_key(regularity).filter(|it| regularity(it) > 0);
    let mut text = String::new();
    let mut rows = Rows::new(true);
    for record in records(delimiter.unwrap_or(b',')) {
        rows.write(&mut text, record.map_err(damaged)?.iter().map(str::to_owned).enumerate())?;
    }
    Ok(Document::of_text(text))
}
