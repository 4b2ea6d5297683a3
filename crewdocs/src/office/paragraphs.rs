//! The paragraphs and tables of a part, as Markdown. Word and PowerPoint give those elements the same names.

use std::collections::BTreeMap;

use quick_xml::Reader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};

use super::archive::attribute;
use super::damaged;
use super::rows::Rows;
use crate::document::append;

/// A text box stands within a paragraph, and a table within a cell.
const MAX_DEPTH: usize = 64;
/// A narrower table is more often a form or a layout, whose first row is no header.
const FEWEST_HEADERS: usize = 3;

/// The level of each style that is a heading, by its id.
pub(super) type HeadingStyles = BTreeMap<String, usize>;

#[derive(Default)]
struct Paragraph {
    text: String,
    level: Option<usize>,
}

#[derive(Default)]
struct Table {
    /// Unset until its first row has ended.
    rows: Option<Rows>,
    cells: Vec<String>,
    text: String,
}

#[derive(Default)]
struct Walk {
    text: String,
    paragraphs: Vec<Paragraph>,
    tables: Vec<Table>,
    is_in_text: bool,
    /// What the slide's shape stands for, such as `title`.
    placeholder: Option<String>,
}

pub(super) fn to_markdown(xml: &str, styles: &HeadingStyles) -> Result<String, String> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut walk = Walk::default();
    loop {
        match reader.read_event().map_err(damaged)? {
            // A second copy for older programs, the place that text was moved from, and the stops of a ruler.
            Event::Start(element)
                if ["Fallback", "moveFrom", "tabs", "tabLst"].contains(&element.local_name().as_ref()) =>
            {
                reader.read_to_end(element.name()).map_err(damaged)?;
            }
            Event::Start(element) => walk.start(&element, styles)?,
            Event::End(element) => walk.end(element.local_name().as_ref())?,
            Event::Text(text) if walk.is_in_text => walk.write(&text.xml10_content()),
            Event::GeneralRef(name) if walk.is_in_text => match name.resolve_char_ref().map_err(damaged)? {
                Some(character) => walk.write(&character.to_string()),
                None => walk.write(resolve_predefined_entity(&name).unwrap_or_default()),
            },
            Event::Eof => return Ok(walk.text.trim().to_owned()),
            _ => {}
        }
    }
}

impl Walk {
    fn start(&mut self, element: &BytesStart<'_>, styles: &HeadingStyles) -> Result<(), String> {
        match element.local_name().as_ref() {
            "p" => {
                let is_a_title = matches!(self.placeholder.as_deref(), Some("title" | "ctrTitle"));
                self.paragraphs.push(Paragraph { text: String::new(), level: is_a_title.then_some(1) });
            }
            "pStyle" => {
                if let Some(paragraph) = self.paragraphs.last_mut() {
                    paragraph.level = attribute(element, "val").and_then(|style| styles.get(&style).copied());
                }
            }
            "ph" => self.placeholder = attribute(element, "type"),
            "t" => self.is_in_text = self.placeholder.as_deref() != Some("sldNum"),
            "tab" => self.write("\t"),
            "br" | "cr" => self.write("\n"),
            "noBreakHyphen" => self.write("-"),
            "tbl" => self.tables.push(Table::default()),
            "tc" => self.tables.last_mut().into_iter().for_each(|table| table.cells.push(String::new())),
            _ => {}
        }
        match self.paragraphs.len() + self.tables.len() > MAX_DEPTH {
            true => Err(format!("its tables and text boxes nest more than {MAX_DEPTH} levels deep")),
            false => Ok(()),
        }
    }

    fn end(&mut self, name: &str) -> Result<(), String> {
        match name {
            "t" => self.is_in_text = false,
            "sp" | "pic" | "graphicFrame" => self.placeholder = None,
            "p" => {
                let Paragraph { text, level } = self.paragraphs.pop().unwrap_or_default();
                return match level.filter(|_| self.tables.is_empty() && !text.trim().is_empty()) {
                    Some(level) => self.add(&format!("{} {}", "#".repeat(level), text.trim().replace('\n', " "))),
                    None => self.add(&text),
                };
            }
            "tr" if let Some(Table { rows, cells, text }) = self.tables.last_mut() => {
                let rows = rows.get_or_insert_with(|| Rows::new(cells.len() >= FEWEST_HEADERS));
                return rows.write(text, std::mem::take(cells).into_iter().enumerate());
            }
            "tbl" => {
                let table = self.tables.pop().unwrap_or_default();
                return self.add(&table.text);
            }
            _ => {}
        }
        Ok(())
    }

    fn write(&mut self, text: &str) {
        if let Some(paragraph) = self.paragraphs.last_mut() {
            paragraph.text += text;
        }
    }

    /// To the cell that is open, or else to the page.
    fn add(&mut self, block: &str) -> Result<(), String> {
        let cell = self.tables.last_mut().and_then(|table| table.cells.last_mut());
        match block.trim() {
            "" => Ok(()),
            block => append(cell.unwrap_or(&mut self.text), &format!("{block}\n\n")),
        }
    }
}
