//! The sheet of a workbook that holds the table.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use calamine::{Reader, SheetType, SheetVisible, Xlsx};
use crewcore::base::problem::{Place, Problem};
use crewcore::base::text::quoted;

use super::header::{self, SAMPLED_ROWS};
use super::{MAX_COLUMNS, Row, Rows, empty, unreadable};
use crate::office::archive::Archive;
use crate::office::damaged;
use crate::office::sheets::shown;
use crate::{COMPOUND_FILE, MAX_FILE_BYTES, contained, is_packed};

/// Shared strings may be named any number of times, so the text is counted as it is read.
const MAX_TEXT_BYTES: usize = 256 << 20;

/// The cells that are not blank, each with its row and its column, in order.
pub(super) struct Sheet {
    name: String,
    cells: Arc<Vec<(u32, usize, String)>>,
}

/// `None` for a file of plain text, whatever its name says.
pub(super) fn bytes_of(path: &Path, place: &Place) -> Result<Option<Vec<u8>>, Problem> {
    let read = |limit: u64| {
        let mut bytes = Vec::new();
        let outcome = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
        outcome.map(|_| bytes).map_err(|error| unreadable(place, error))
    };
    if !is_packed(&read(8)?) {
        return Ok(None);
    }
    match read(MAX_FILE_BYTES + 1)? {
        bytes if bytes.starts_with(COMPOUND_FILE) => {
            Err(unreadable(place, "it is locked with a password, or is in Excel's old format"))
        }
        bytes if bytes.len() as u64 > MAX_FILE_BYTES => {
            Err(place.error(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20), "save it as CSV"))
        }
        bytes => Ok(Some(bytes)),
    }
}

impl Sheet {
    /// The first sheet whose header has the most of the `wanted` names, and that header.
    pub fn choose(
        bytes: &[u8],
        wanted: &[String],
        place: &Place,
        warnings: &mut Vec<Problem>,
    ) -> Result<(Self, Row), Problem> {
        let with_header = |sheet: Self| {
            let mut sample: Vec<_> = sheet.rows().take(SAMPLED_ROWS).flatten().collect();
            let width = sample.iter().map(Row::width).max()?;
            sample.iter_mut().for_each(|row| row.cells.resize(width, String::new()));
            let (likeness, position) = header::find(&sample, wanted)?;
            Some((likeness.names, sheet, sample.swap_remove(position)))
        };
        let sheets = contained(|| read(bytes)).map_err(|reason| unreadable(place, reason))?;
        let sheets: Vec<_> = sheets.into_iter().filter_map(with_header).collect();
        let most = sheets.iter().map(|(names, ..)| *names).max();
        let mut fitting = sheets.into_iter().filter(|(names, ..)| Some(*names) == most);
        let (_, sheet, header) = fitting.next().ok_or_else(|| empty(place))?;
        let others: Vec<_> = fitting.map(|(_, other, _)| other.name).collect();
        if !others.is_empty() {
            let fault = format!("only the sheet `{}` is read, and not {}", sheet.name, quoted(others));
            warnings.push(place.warning(fault, "to read another, move it to the front"));
        }
        Ok((sheet, header))
    }

    pub fn rows(&self) -> Rows {
        let all = self.cells.clone();
        let mut next = 0;
        Box::new(std::iter::from_fn(move || {
            let row = all[next..].chunk_by(|one, other| one.0 == other.0).next()?;
            next += row.len();
            let mut cells = vec![String::new(); row.iter().map(|(_, column, _)| column + 1).max()?];
            row.iter().for_each(|(_, column, text)| cells[*column].clone_from(text));
            Some(Ok(Row { number: u64::from(row[0].0) + 1, cells }))
        }))
    }
}

fn read(bytes: &[u8]) -> Result<Vec<Sheet>, String> {
    if !Archive::open(bytes)?.main_part()?.is_some_and(|part| part.starts_with("xl/")) {
        return Err("it is no workbook of Excel's".to_owned());
    }
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut listed = workbook.sheets_metadata().to_vec();
    listed.retain(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    let mut sheets = Vec::new();
    let mut room = MAX_TEXT_BYTES;
    for sheet in listed {
        let mut reader = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        let mut cells = Vec::new();
        while let Some(cell) = reader.next_cell().map_err(damaged)? {
            let (row, column) = cell.get_position();
            let text = shown(cell.get_value()).replace("\r\n", "\n");
            room = room
                .checked_sub(text.len())
                .ok_or(format!("its text is past the limit of {} MiB", MAX_TEXT_BYTES >> 20))?;
            // One column past the limit is enough to have the table refused.
            cells.extend((!text.trim().is_empty()).then(|| (row, (column as usize).min(MAX_COLUMNS), text)));
        }
        sheets.push(Sheet { name: sheet.name, cells: Arc::new(cells) });
    }
    Ok(sheets)
}
