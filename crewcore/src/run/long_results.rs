//! Results too long to give a model at once, kept so that it can read on.

use serde_json::Value;

use crate::base::text::{fits, head};
use crate::prompts;
use crate::values::tools::ToolResult;

#[derive(Default)]
pub(super) struct LongResults {
    kept: Vec<Kept>,
}

struct Kept {
    text: String,
    characters: usize,
    page_size: usize,
}

impl LongResults {
    pub fn any(&self) -> bool {
        !self.kept.is_empty()
    }

    /// `text` if it fits in `limit` characters, else its head and a note on how to read on.
    pub fn cap(&mut self, text: &str, limit: usize) -> String {
        if fits(text, limit) {
            return text.to_owned();
        }
        self.shelve(text, limit, limit)
    }

    /// Keeps `text` to be read in pages, and returns its first `shown` characters with a note on how.
    pub fn shelve(&mut self, text: &str, shown: usize, page_size: usize) -> String {
        // A window that was too small for this result is too small for the pages of any other.
        if shown < page_size {
            self.kept.iter_mut().for_each(|kept| kept.page_size = kept.page_size.min(page_size));
        }
        let position = self.kept.iter().position(|kept| kept.page_size == page_size && kept.text == text);
        let position = position.unwrap_or_else(|| {
            self.kept.push(Kept { text: text.to_owned(), characters: text.chars().count(), page_size });
            self.kept.len() - 1
        });
        format!("{}{}", head(text, shown), prompts::result_cut(position + 1, shown, self.kept[position].characters))
    }

    /// Answers a call to the `read_more` tool.
    pub fn read(&self, arguments: &Value) -> ToolResult {
        let number = |key: &str| {
            let value = &arguments[key];
            usize::try_from(value.as_u64().or_else(|| value.as_str()?.trim().parse().ok())?).ok()
        };
        let page = number("result").zip(number("offset")).and_then(|(result, offset)| self.page(result, offset));
        page.map_or_else(|| ToolResult::error(prompts::nothing_more_to_read()), ToolResult::success)
    }

    fn page(&self, result: usize, offset: usize) -> Option<String> {
        let kept = self.kept.get(result.checked_sub(1)?).filter(|kept| offset < kept.characters)?;
        let page = head(&kept.text[head(&kept.text, offset).len()..], kept.page_size);
        let end = offset + kept.page_size;
        let note =
            if end < kept.characters { prompts::result_cut(result, end, kept.characters) } else { String::new() };
        Some(format!("{page}{note}"))
    }
}
