//! Files as sources: the passages that an agent was given, and how an answer names them.

use std::collections::BTreeMap;
use std::ops::Range;

use lazy_regex::{regex, regex_replace_all};

use super::{Entry, Ledger, Sighting, SourceRecord, SourceStatus, prose};
use crate::base::terms::normalized;
use crate::base::text::stands_alone;
use crate::plan::OfferedTool;
use crate::values::knowledge::{MEMORY_SOURCE, Passage};
use crate::values::model::ToolCall;
use crate::values::tools::ToolResult;

/// By name, and then by page.
pub(super) type Files = BTreeMap<String, BTreeMap<Option<u32>, Entry>>;

/// A document's text, parted at the marks of its pages.
pub fn pages_of(source: &str, text: &str) -> Vec<Passage> {
    let mark = regex!(r"(?m)^\[Page ([0-9]+)\]$");
    let pages = [None].into_iter().chain(mark.captures_iter(text).map(|mark| mark[1].parse().ok()));
    let source = source.trim().trim_start_matches("./");
    let passage =
        |(page, text): (_, &str)| Passage { source: source.into(), page, text: text.into(), ..Passage::default() };
    pages.zip(mark.split(text)).filter(|(_, text)| !text.trim().is_empty()).map(passage).collect()
}

/// What a call read, if its tool reads files: one of ours, CrewAI's, or the usual one of a server.
pub fn file_read_by(tool: &OfferedTool, call: &ToolCall, result: &ToolResult) -> Vec<Passage> {
    let reads_files = ["read_file", "read_text_file", "read_a_files_content"].contains(&tool.own_name.as_str());
    let fixed = || tool.source_name.strip_prefix("FileReadTool(")?.strip_suffix(')');
    let path =
        ["path", "file_path"].iter().find_map(|key| call.arguments[key].as_str().filter(|path| !path.is_empty()));
    let path = path.or_else(fixed).filter(|_| reads_files && !result.is_error());
    path.map(|path| pages_of(path, result.text())).unwrap_or_default()
}

/// The page that `text` starts by naming, as in `#page=3` or `, p. 3`, and how many bytes that takes.
fn page_at(text: &str) -> Option<(u32, usize)> {
    let named = regex!(r"(?i)^(?:#(?:page|slide)=|[,:]?\s?\(?(?:page|slide|pp?\.|seite|página)\s?)([0-9]{1,6})")
        .captures(text)?;
    Some((named[1].parse().ok()?, named[0].len()))
}

fn is_in_a_name(character: char) -> bool {
    (character.is_alphanumeric() && !stands_alone(character)) || "_-".contains(character)
}

/// A file may be cited without its folder.
fn short_name(name: &str) -> &str {
    name.rsplit(['/', '\\']).next().unwrap_or(name)
}

impl Ledger {
    /// Returns the source's record if it is new.
    pub fn note_passage(&mut self, tool: &str, passage: &Passage) -> Option<SourceRecord> {
        let whole = format!("{}\n{}", passage.heading.as_deref().unwrap_or_default(), passage.text);
        let record = SourceRecord {
            url: passage.address(),
            final_url: None,
            title: None,
            tool: tool.to_owned(),
            size: passage.text.chars().count(),
            read: true,
            status: SourceStatus::Read,
            reason: None,
        };
        if regex!(r"^https?://").is_match(&passage.source) {
            return self.note(&Sighting { record, text: whole });
        }
        let pages = self.files.entry(passage.source.clone()).or_default();
        let is_new = !pages.contains_key(&passage.page);
        let entry = pages.entry(passage.page).or_insert_with(|| Entry { record: record.clone(), texts: Vec::new() });
        if self.keeps_texts {
            // A quotation may or may not keep a PDF's ligatures, and its hyphens at the ends of lines.
            let plain = regex_replace_all!(r"-[ \t]*\n\s*", &normalized(&whole), "").into_owned();
            for text in [whole, plain].map(|text| prose::words(&text)) {
                entry.texts.extend((!entry.texts.contains(&text)).then_some(text));
            }
        }
        is_new.then_some(record)
    }

    /// The address of the first file that was read.
    pub fn example_of_a_file(&self) -> Option<&str> {
        Some(&self.files.values().next()?.values().next()?.record.url)
    }

    pub fn has_memories(&self) -> bool {
        self.files.contains_key(MEMORY_SOURCE)
    }

    /// Where `text` cites files: by the name of one that was read, or in a way that only a citation is written.
    pub(super) fn find_files(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for name in self.files.keys().flat_map(|name| [name.as_str(), short_name(name)]).filter(|name| !name.is_empty())
        {
            for (start, _) in text.match_indices(name) {
                let (before, after) = (&text[..start], &text[start + name.len()..]);
                // With another folder before it, it is another file.
                let is_whole = !before.ends_with(is_in_a_name) && !after.starts_with(is_in_a_name);
                let is_whole =
                    is_whole && (!before.ends_with('/') || before.ends_with("knowledge/") || before.ends_with("./"));
                // The bare word is only prose.
                let is_whole = is_whole && (name != MEMORY_SOURCE || before.ends_with('['));
                let end = start + name.len() + page_at(after).map_or(0, |(_, length)| length);
                found.extend(is_whole.then_some(start..end));
            }
        }
        let like_a_citation =
            regex!(r"(?xi) ([\w./-]+\#page=[0-9]+) | [\[(]([\w./-]+\.(?:pdf|docx|pptx|xlsx|csv|md|txt|html))[\]),]");
        let others = like_a_citation.captures_iter(text).filter(|_| !self.files.is_empty());
        let others = others.filter_map(|other| Some(other.get(1).or(other.get(2))?.range()));
        let is_new =
            |other: &Range<usize>| !found.iter().any(|known| known.start < other.end && other.start < known.end);
        let others: Vec<_> = others.filter(is_new).collect();
        found.extend(others);
        found
    }

    /// What was read of the file and the page that `cited` names.
    pub(super) fn file_entries(&self, cited: &str) -> Vec<&Entry> {
        let mut entries = Vec::new();
        for (name, pages) in &self.files {
            let rest = [name.as_str(), short_name(name)].into_iter().find_map(|name| cited.strip_prefix(name));
            match rest.map(|rest| (rest, page_at(rest))) {
                Some(("", _)) => entries.extend(pages.values()),
                // The text of a document with one page has no mark.
                Some((_, Some((1, _)))) => entries.extend(pages.get(&Some(1)).or(pages.get(&None))),
                Some((_, Some((page, _)))) => entries.extend(pages.get(&Some(page))),
                _ => {}
            }
        }
        entries
    }
}
