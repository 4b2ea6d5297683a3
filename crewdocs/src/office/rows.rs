//! A table's rows, each written with its headers, so that it can be understood alone.

use std::collections::BTreeMap;

use crewcore::base::text::excerpt;

use crate::document::append;

const MAX_HEADER_CHARS: usize = 100;

pub(super) struct Rows {
    /// By column. Empty until a row has had two cells, since one alone is a title.
    headers: BTreeMap<usize, String>,
    has_headers: bool,
}

impl Rows {
    pub fn new(has_headers: bool) -> Self {
        Self { headers: BTreeMap::new(), has_headers }
    }

    /// Each cell comes with its column.
    pub fn write(&mut self, text: &mut String, cells: impl Iterator<Item = (usize, String)>) -> Result<(), String> {
        let on_one_line = |(column, cell): (usize, String)| (column, excerpt(&cell, usize::MAX));
        let cells: Vec<_> = cells.map(on_one_line).filter(|(_, cell)| !cell.is_empty()).collect();
        for (position, (column, cell)) in cells.iter().enumerate() {
            let header = self.headers.get(column).map(|header| format!("{header}: ")).unwrap_or_default();
            let end = if position + 1 < cells.len() { " | " } else { "\n\n" };
            append(text, &format!("{header}{cell}{end}"))?;
        }
        if self.has_headers && self.headers.is_empty() && cells.len() > 1 {
            self.headers = cells.iter().map(|(column, cell)| (*column, excerpt(cell, MAX_HEADER_CHARS))).collect();
        }
        Ok(())
    }
}
