//! What the runtime says about sources and citations.

use crate::base::text::excerpt;
use crate::values::source::{SourceRecord, SourceStatus};

const MAX_SOURCES_SHOWN: usize = 100;

pub const CITES_NOTHING: &str = "it cites no source; give the full URL of each page that it rests on";

pub const CITING_MEMORY: &str = "\nCite what you remember as [memory].";

pub fn cites_no_file(example: &str) -> String {
    format!("it cites no source; put the source of each statement after it, as in [{example}]")
}

/// What a task with `cite_sources` is told beforehand. `file` is the address of any file that was read.
pub fn citing<'a>(read: impl Iterator<Item = &'a SourceRecord>, file: Option<&str>) -> String {
    let line = |source: &SourceRecord| format!("\n- {} {}", source.url, source.title.as_deref().unwrap_or_default());
    let list: String = read.take(MAX_SOURCES_SHOWN).map(line).collect();
    let so_far = if list.is_empty() { list } else { format!(" These have been read so far:{list}") };
    let how = match file {
        Some(file) => format!("in square brackets after what they say, as in [{file}] or by a full URL"),
        None => "by their full URLs".to_owned(),
    };
    format!(
        "Cite your sources {how}, and only pages that were really read. Whatever you put in quotation marks must stand in its source word for word.{so_far}"
    )
}

pub fn not_read(url: &str, record: Option<&SourceRecord>) -> String {
    let why = match record {
        None => "no tool returned it",
        Some(record) => record.reason.as_deref().unwrap_or("it was only listed"),
    };
    format!("{} was not read ({why})", excerpt(url, 300))
}

pub fn mark_without_url(mark: &str) -> String {
    format!("[{}] has no URL among the references", excerpt(mark, 50))
}

pub fn not_in_source(quotation: &str, urls: &[&str]) -> String {
    format!("the words \"{}\" are not in {}", excerpt(quotation, 120), excerpt(&urls.join(" or "), 300))
}

/// A source, with `passages` for its text.
pub fn page(source: &SourceRecord, passages: &str) -> String {
    let SourceRecord { url, title, status, .. } = source;
    let title = title.as_ref().map(|title| format!("\nTitle: {title}")).unwrap_or_default();
    match status {
        SourceStatus::Read => format!("Contents of {url}:{title}\n{passages}"),
        SourceStatus::Listed => format!("Listed, and not read: {url}{title}\n{passages}"),
        SourceStatus::Failed => do_not_cite(source),
    }
}

pub fn do_not_cite(source: &SourceRecord) -> String {
    format!("{}. Do not use it or cite it.", not_read(&source.url, Some(source)))
}
