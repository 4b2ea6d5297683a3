//! A run in a list.

use crewcore::values::output::Status;
use serde::{Deserialize, Serialize};

use crate::journal::entry::{Entry, Start};
use crate::{Labels, RunEnds};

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
    /// What its kickoff was [labelled](crate::Kickoff::label) with.
    #[serde(default)]
    pub labels: Labels,
    /// Whether it is a [dry run](crate::Kickoff::dry_run).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

impl RunSummary {
    /// A run that has not ended is `Interrupted` here, since only its journal knows whether it is running.
    pub(crate) fn of(ends: &RunEnds) -> Self {
        let (start, status) = match Entry::parse(&ends.first) {
            Ok(Entry::Start(start)) => (start, status_after(&ends.last)),
            _ => (Start::default(), Status::Unreadable),
        };
        let option = |name: &str| Some(start.options.get(name)?.as_str()?.to_owned());
        Self {
            run_id: ends.run_id.clone(),
            started: start.time.map(|time| format!("{time:.0}")),
            status,
            batch: option("batch"),
            forked_from: option("forked_from"),
            dry_run: start.trial.is_some_and(|trial| trial.is_dry),
            crew: start.crew,
            labels: start.labels,
        }
    }
}

fn status_after(last_entry: &str) -> Status {
    /// An output may be large, and this skips all of it but the status.
    #[derive(Deserialize)]
    struct LastEntry {
        end: Ending,
    }
    #[derive(Deserialize)]
    struct Ending {
        status: Status,
    }
    match serde_json::from_str::<LastEntry>(last_entry) {
        Ok(entry) => entry.end.status,
        Err(_) => match Entry::parse(last_entry) {
            Ok(Entry::End(_)) | Err(_) => Status::Unreadable,
            Ok(_) => Status::Interrupted,
        },
    }
}
