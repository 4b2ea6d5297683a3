//! Writing a table so that a spreadsheet shows each cell as it is, and computes none.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crewcore::base::json;
use crewcore::base::text::counted;
use rust_xlsxwriter::{Format as Style, Workbook, Worksheet, XlsxError};
use serde_json::Value;

use crate::screen;

/// Beneath the header.
pub const MAX_XLSX_ROWS: usize = 1_048_575;
/// Excel counts them in UTF-16.
const MAX_XLSX_CELL_UNITS: usize = 32_767;
/// Excel rounds a number that has more.
const MAX_DIGITS: usize = 15;
const COLUMN_WIDTH: u8 = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Delimited(u8),
    Xlsx,
    JsonLines,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "csv" => Some(Self::Delimited(b',')),
            "tsv" => Some(Self::Delimited(b'\t')),
            "xlsx" => Some(Self::Xlsx),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }

    pub fn write(
        self,
        file: &mut File,
        header: &[String],
        rows: impl Iterator<Item = io::Result<Vec<Value>>>,
    ) -> io::Result<()> {
        let mut file = BufWriter::new(file);
        match self {
            Self::Delimited(delimiter) => write_delimited(&mut file, delimiter, header, rows)?,
            Self::Xlsx => write_xlsx(&mut file, header, rows).map_err(io::Error::other)?,
            Self::JsonLines => {
                for row in rows {
                    writeln!(file, "{}", json::to_text(&header.iter().zip(row?).collect::<Value>()))?;
                }
            }
        }
        file.flush()
    }
}

fn text_of(cell: &Value) -> Cow<'_, str> {
    match cell {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => json::to_text(other).into(),
    }
}

/// How many decimals `text` has, if it is a number that a spreadsheet would show as it is written. `007` is not.
fn decimals_of_number(text: &str) -> Option<usize> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_plain = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
        && !digits.ends_with('.')
        && (whole == "0" || whole.starts_with(|first| first != '0'));
    (is_plain && whole.len() + fraction.len() <= MAX_DIGITS).then_some(fraction.len())
}

fn write_delimited(
    mut file: impl Write,
    delimiter: u8,
    header: &[String],
    rows: impl Iterator<Item = io::Result<Vec<Value>>>,
) -> io::Result<()> {
    // Without the mark, Excel reads UTF-8 as the system's own encoding.
    file.write_all("\u{FEFF}".as_bytes())?;
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).terminator(csv::Terminator::CRLF).from_writer(file);
    let header = header.iter().map(|name| Value::from(name.as_str())).collect();
    for row in [Ok(header)].into_iter().chain(rows) {
        writer.write_record(row?.iter().map(defused))?;
    }
    writer.flush()
}

/// An apostrophe keeps what looks like a formula from being computed.
fn defused(cell: &Value) -> String {
    let text = text_of(cell);
    let is_a_number = cell.is_number() || decimals_of_number(&text).is_some();
    let is_a_formula = !is_a_number && text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_a_formula { format!("'{text}") } else { text.into_owned() }
}

fn write_xlsx(
    file: impl Write + Send,
    header: &[String],
    rows: impl Iterator<Item = io::Result<Vec<Value>>>,
) -> Result<(), XlsxError> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet_with_constant_memory()?.set_name("Results")?.set_freeze_panes(1, 0)?;
    for (name, column) in header.iter().zip(0..=u16::MAX) {
        sheet.set_column_width(column, COLUMN_WIDTH)?;
        sheet.write_string_with_format(0, column, fitted(name), &Style::new().set_bold())?;
    }
    let mut cut_cells = 0;
    for (cells, row) in rows.zip(1..) {
        for (cell, column) in cells?.iter().zip(0..=u16::MAX) {
            cut_cells += usize::from(!write_cell(sheet, row, column, cell)?);
        }
    }
    if cut_cells > 0 {
        let cells = counted(cut_cells, "cell");
        screen::warn(format!(
            "Excel takes {MAX_XLSX_CELL_UNITS} characters in a cell, so the text of {cells} is cut\n  fix: write to a .csv file"
        ));
    }
    workbook.save_to_writer(file)
}

/// Returns whether all of it fits.
fn write_cell(sheet: &mut Worksheet, row: u32, column: u16, cell: &Value) -> Result<bool, XlsxError> {
    let text = text_of(cell);
    match (cell, decimals_of_number(&text), text.parse::<f64>()) {
        (Value::Bool(flag), ..) => sheet.write_boolean(row, column, *flag)?,
        (Value::String(_), Some(decimals @ 1..), Ok(number)) => {
            let style = Style::new().set_num_format(format!("0.{}", "0".repeat(decimals)));
            sheet.write_number_with_format(row, column, number, &style)?
        }
        (_, Some(_), Ok(number)) => sheet.write_number(row, column, number)?,
        (_, _, Ok(number)) if cell.is_f64() => sheet.write_number(row, column, number)?,
        _ => sheet.write_string(row, column, fitted(&text))?,
    };
    Ok(fitted(&text).len() == text.len())
}

fn fitted(text: &str) -> &str {
    let mut units = 0;
    let is_past = |(_, character): &(usize, char)| {
        units += character.len_utf16();
        units > MAX_XLSX_CELL_UNITS
    };
    text.char_indices().find(is_past).map_or(text, |(end, _)| &text[..end])
}
