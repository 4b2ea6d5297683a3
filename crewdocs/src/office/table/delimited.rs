//! CSV and its kin, read a row at a time.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crewcore::base::problem::{Place, Problem};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::header::{self, SAMPLED_ROWS};
use super::{Row, Rows, empty, unreadable};

const MAX_ROW_BYTES: u64 = 16 << 20;
/// The last wins a tie. It stands in no text, so that the commas in a file of one column stay text.
const DELIMITERS: [u8; 5] = [b',', b'|', b';', b'\t', 0x1F];
/// A row that is added to the file. If it is not read as one, an open quotation mark has swallowed it.
const LAST_ROW: &str = "\n\u{1E}";

#[derive(Clone)]
pub(super) struct Delimited {
    path: PathBuf,
    place: Place,
    encoding: &'static Encoding,
    delimiter: u8,
}

impl Delimited {
    /// The way to read the file that gives the likeliest header, and that header.
    pub fn choose(path: &Path, wanted: &[String], place: &Place) -> Result<(Self, Row), Problem> {
        let encoding = File::open(path).and_then(crate::text::encoding_of).map_err(|error| unreadable(place, error))?;
        let mut readings = Vec::new();
        let mut fault = None;
        for delimiter in DELIMITERS {
            let file = Self { path: path.to_owned(), place: place.clone(), encoding, delimiter };
            let rows = file.rows()?.take(SAMPLED_ROWS);
            let mut sample: Vec<_> = rows.map_while(|row| row.map_err(|problem| fault = Some(problem)).ok()).collect();
            if let Some((likeness, position)) = header::find(&sample, wanted) {
                readings.push((likeness, file, sample.swap_remove(position)));
            }
        }
        let best = readings.into_iter().max_by_key(|(likeness, ..)| *likeness);
        best.map(|(_, file, header)| (file, header)).ok_or_else(|| fault.unwrap_or_else(|| empty(place)))
    }

    /// They end at the first fault.
    pub fn rows(&self) -> Result<Rows, Problem> {
        let file = File::open(&self.path).map_err(|error| unreadable(&self.place, error))?;
        // UTF-8 is left for the reader of CSV to check, which says where it is broken.
        let other_encoding = Some(self.encoding).filter(|encoding| *encoding != encoding_rs::UTF_8);
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder.encoding(other_encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(file);
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.chain(LAST_ROW.as_bytes()).take(0));
        let place = self.place.clone();
        let mut is_over = false;
        let mut record = csv::StringRecord::new();
        let read = move |number| {
            if is_over {
                return None;
            }
            reader.get_mut().set_limit(MAX_ROW_BYTES);
            let outcome = reader.read_record(&mut record);
            let fault = match outcome {
                _ if reader.get_ref().limit() == 0 => {
                    format!("is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20)
                }
                Err(error) if error.is_io_error() => format!("cannot be read: {error}"),
                Err(_) => "is not in the encoding of the rest".to_owned(),
                Ok(_) if record.as_slice().ends_with(LAST_ROW) => {
                    "opens a quotation mark that is never closed".to_owned()
                }
                Ok(_) if record.as_slice().contains('\0') => "holds binary data".to_owned(),
                Ok(has_more) if !has_more || record.as_slice() == LAST_ROW.trim_start_matches('\n') => return None,
                Ok(_) => {
                    return Some(Ok(Row {
                        number,
                        cells: record.iter().map(|cell| cell.replace("\r\n", "\n")).collect(),
                    }));
                }
            };
            is_over = true;
            Some(Err(place.error(format!("row {number} {fault}"), "mend it, or save the sheet again as CSV in UTF-8")))
        };
        Ok(Box::new((1..).map_while(read).filter(|row| !row.as_ref().is_ok_and(|row| row.width() == 0))))
    }
}
