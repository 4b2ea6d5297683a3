//! What a reader makes of a file.

use crewcore::prompts::page_mark;

/// What one file's text may come to. A table can repeat a long header or string in every row.
const MAX_TEXT_BYTES: usize = 128 << 20;

#[derive(Debug, Default)]
pub struct Document {
    pub parts: Vec<Part>,
    /// Whether a line that starts with `#` is a heading.
    pub is_markdown: bool,
    /// A sentence for each part that could not be read.
    pub left_out: Vec<String>,
}

#[derive(Debug)]
pub struct Part {
    /// The number of a PDF's page or of a slide, from 1.
    pub page: Option<u32>,
    pub text: String,
}

impl Document {
    pub fn of_text(text: String) -> Self {
        Self { parts: vec![Part { page: None, text }], ..Self::default() }
    }

    pub fn of_markdown(text: String) -> Self {
        Self { is_markdown: true, ..Self::of_text(text) }
    }

    /// All of it. Pages are marked if there are several, so that they can be cited.
    pub fn to_text(&self) -> String {
        let marked = |Part { page, text }: &Part| match page.filter(|page| *page > 1 || self.parts.len() > 1) {
            Some(page) => format!("{}\n{text}", page_mark(page)),
            None => text.clone(),
        };
        let notes = self.left_out.iter().map(|note| format!("[{note}]"));
        self.parts.iter().map(marked).chain(notes).collect::<Vec<_>>().join("\n\n")
    }
}

/// Adds `more` to a text that a reader builds, unless that takes it past the limit.
pub(crate) fn append(text: &mut String, more: &str) -> Result<(), String> {
    if text.len() + more.len() > MAX_TEXT_BYTES {
        return Err(format!("its text is longer than the limit of {} MiB", MAX_TEXT_BYTES >> 20));
    }
    text.push_str(more);
    Ok(())
}
