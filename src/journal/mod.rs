//! How a run is stored, in a journal or as a recording. The rules for reading its steps back are crewcore's.
//!
//! A run is a list of `entry`s, which the `recorder` writes and which fold into a `history`. A `starting_point` is the
//! history that a kickoff goes on from.

pub(crate) mod entry;
mod fingerprint;
#[cfg(feature = "flow")]
mod flow_fingerprint;
mod history;
mod legacy_recordings;
mod prompt_deltas;
mod recorder;
pub(crate) mod recording_file;
pub(crate) mod replay_check;
mod resume_options;
mod starting_point;
mod write_queue;

pub use history::History;
pub(crate) use recorder::Recorder;
pub use resume_options::Resume;
#[cfg(feature = "temporal")]
pub(crate) use starting_point::check_labels;
pub(crate) use starting_point::{NewAttempt, Origin, StartingPoint};

pub(crate) fn unusable(reason: impl ToString) -> crate::Error {
    crate::Error::Journal { reason: reason.to_string() }
}

pub(crate) fn new_run_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// What makes the stand-ins for one run's secrets its own.
pub(crate) fn new_nonce() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
