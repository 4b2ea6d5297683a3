//! Keeping a run, so that it can be resumed or replayed. It wraps the effects, and the loop knows nothing of it.
//!
//! A run is a list of `entry`s, which the `diary` writes and which fold into a `history`. An `opening` finds the
//! history that a kickoff starts from, and a `sitting`'s `effects` read each step back from it or else carry it out.

mod comparison;
mod diary;
mod effects;
pub(crate) mod entry;
mod fingerprint;
mod first_recordings;
pub(crate) mod history;
mod opening;
pub(crate) mod recording;
mod resume;
mod sitting;
#[cfg(feature = "journal")]
mod sqlite;
mod summary;
mod texts;
mod tools;
mod writer;

pub(crate) use diary::Diary;
pub(crate) use opening::{Opening, Origin, new_nonce, new_run_id};
pub use resume::Resume;
pub(crate) use sitting::Sitting;
#[cfg(feature = "journal")]
pub use sqlite::SqliteJournal;
pub use summary::RunSummary;

pub(crate) fn unusable(reason: impl ToString) -> crate::Error {
    crate::Error::Journal { reason: reason.to_string() }
}
