//! Whether a replayed crew asks its model for what was recorded. What its author wrote counts, and our wording does not.

use std::collections::BTreeMap;

use crewcore::step::authored::{Authored, label};
use serde::Deserialize;

use super::entry::Step;
use super::history::History;
use super::{first_recordings, texts};

/// Texts by their [`label`].
pub(super) type Parts = BTreeMap<String, String>;

/// What was recorded and what is asked now, as lines, if they differ.
pub(super) fn difference(past: &History, step: &Step, first_text: usize, now: &Authored) -> Option<(String, String)> {
    let (mut recorded, mut now) = match Parts::deserialize(&step.request) {
        Ok(recorded) => (recorded, now.stored()),
        Err(_) => first_recordings::parts(&past.text(first_text), &past.text(first_text + 1), now),
    };
    // A hook's work can be compared only where it was given the same text.
    let is_comparable = |label: &String, others: &Parts| !label.starts_with(label::HOOK) || others.contains_key(label);
    recorded.retain(|label, _| is_comparable(label, &now));
    now.retain(|label, _| is_comparable(label, &recorded));
    let (recorded, now) = (lines(&recorded), lines(&now));
    (!texts::matches(&recorded, &now)).then_some((recorded, now))
}

fn lines(parts: &Parts) -> String {
    parts.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}: {text}\n")).collect()
}
