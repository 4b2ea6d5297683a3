//! The sources that a run's tools really returned, and what an answer may claim of them.
//!
//! A tool's result becomes [`Sighting`]s: `listings` finds the pages in it, and `worth` says whether each has content.
//! `citations` holds an answer against them, and `passages` cuts a page to what bears on a question.

mod citations;
mod files;
mod listings;
mod passages;
mod prose;
mod quotations;
mod sightings;
mod urls;
mod worth;

use std::collections::BTreeMap;

use crate::values::source::{SourceRecord, SourceStatus};

pub use files::{file_read_by, pages_of};
pub use passages::passages;
pub use sightings::{Sighting, sightings};
pub use urls::UrlKey;

/// Past this, pages that were only listed are no longer recorded.
const MAX_SOURCES: usize = 10_000;

#[derive(Default)]
pub struct Ledger {
    entries: BTreeMap<UrlKey, Entry>,
    /// The entry that was read, for each address that a redirect ended at.
    redirects: BTreeMap<UrlKey, UrlKey>,
    files: files::Files,
    keeps_texts: bool,
}

struct Entry {
    record: SourceRecord,
    /// The words of each part that was read.
    texts: Vec<String>,
}

impl Ledger {
    /// Texts are needed only to check quotations.
    pub fn new(keeps_texts: bool) -> Self {
        Self { keeps_texts, ..Self::default() }
    }

    /// Returns the source's record if it has changed.
    pub fn note(&mut self, sighting: &Sighting) -> Option<SourceRecord> {
        let mut record = sighting.record.clone();
        let key = UrlKey::of(&sighting.record.url)?;
        let known = self.find(&key).map(|entry| &entry.record);
        if known.map_or(record.status == SourceStatus::Listed && self.entries.len() >= MAX_SOURCES, |known| {
            !record.read && record.status <= known.status
        }) {
            return None;
        }
        if let Some(end) = record.final_url.as_deref().and_then(UrlKey::of).filter(|_| record.read) {
            self.redirects.insert(end, key.clone());
        }
        let entry = self.entries.entry(key).or_insert_with(|| Entry { record: record.clone(), texts: Vec::new() });
        if record.read && self.keeps_texts {
            let text = prose::words(&format!("{}\n{}", record.title.as_deref().unwrap_or_default(), sighting.text));
            entry.texts.extend((!entry.texts.contains(&text)).then_some(text));
        }
        let earlier = &entry.record;
        record.url = earlier.url.clone();
        record.size = record.size.max(if earlier.read { earlier.size } else { 0 });
        record.title = if earlier.read { earlier.title.clone() } else { record.title.or(earlier.title.clone()) };
        entry.record = record.clone();
        Some(record)
    }

    pub fn records(&self) -> impl Iterator<Item = &SourceRecord> {
        self.entries.values().chain(self.files.values().flat_map(BTreeMap::values)).map(|entry| &entry.record)
    }

    fn find(&self, key: &UrlKey) -> Option<&Entry> {
        let own = self.entries.get(key);
        let redirected = self.redirects.get(key).and_then(|key| self.entries.get(key));
        own.filter(|entry| entry.record.read).or(redirected).or(own)
    }
}
