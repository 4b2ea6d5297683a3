//! A run in a list.

use crewcore::values::output::Status;
use serde::{Deserialize, Serialize};

/// A run, as a journal or Temporal lists it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// Identifies the run.
    pub run_id: String,
    /// The crew's name.
    pub crew: String,
    /// When it began, in RFC 3339, unless that cannot be read.
    pub started: Option<String>,
    /// How it stands.
    pub status: Status,
    /// The id of the batch of `crew run --each` that it is part of.
    pub batch: Option<String>,
    /// The id of the run that it is a fork of.
    pub forked_from: Option<String>,
}
