//! Whether a replayed crew asks its model for what was recorded. What its author wrote counts, and our wording does not.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::step::authored_prompt::{Authored, label};
use crewcore::step::{Kind, StepLog, StepPath};
use serde::Deserialize;

use super::history::History;
use super::{legacy_recordings, prompt_deltas};

/// Texts by their [`label`].
pub(super) type Parts = BTreeMap<String, String>;

/// What was recorded and what is asked now, as lines, if they differ.
pub(crate) fn difference(past: &History, path: &StepPath, now: &Authored) -> Option<(String, String)> {
    let (mut recorded, mut now) = match Parts::deserialize(&past.log.get(path)?.request) {
        Ok(recorded) => (recorded, now.stored()),
        Err(_) => legacy_recordings::parts(&past.text(path, 0), &past.text(path, 1), now),
    };
    // A hook's work can be compared only where it was given the same text.
    let is_comparable = |label: &String, others: &Parts| !label.starts_with(label::HOOK) || others.contains_key(label);
    recorded.retain(|label, _| is_comparable(label, &now));
    now.retain(|label, _| is_comparable(label, &recorded));
    let recorded = lines(&recorded);
    let now = lines(&now);
    (!prompt_deltas::matches(&recorded, &now)).then_some((recorded, now))
}

fn lines(parts: &Parts) -> String {
    parts.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}: {text}\n")).collect()
}

/// The model and tool calls that a replay must come to. Those in work that was dropped at its deadline are left out,
/// and so are those of a flow's failed attempts.
pub(crate) fn calls_to_replay(log: &StepLog) -> BTreeSet<StepPath> {
    let marks = log.records().filter(|(_, record)| matches!(record.kind, Kind::Timeout | Kind::FailedAttempt));
    let dropped: BTreeSet<_> = marks.map(|(mark, _)| mark.parent()).collect();
    let calls = log.records().filter(|(_, record)| record.kind.draw().is_some()).map(|(path, _)| path);
    calls.filter(|call| !call.is_within_any(&dropped)).cloned().collect()
}
