//! Which runs a list holds.

use crate::{Labels, RunSummary, Status};

/// Which runs [`Runs::list`](crate::Runs::list) gives. By default, all.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct RunFilter {
    statuses: Vec<Status>,
    labels: Labels,
    pub(crate) before: Option<String>,
    pub(crate) limit: Option<usize>,
}

impl RunFilter {
    /// All runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only runs with this status. Given again, it admits that status too.
    pub fn status(mut self, status: Status) -> Self {
        self.statuses.push(status);
        self
    }

    /// Only runs that have this label. Given again, they must have that one too.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// Only runs that began before the one with this id. Give the last id of one page, to get the next page.
    pub fn before(self, run_id: impl Into<String>) -> Self {
        Self { before: Some(run_id.into()), ..self }
    }

    /// At most this many of the latest.
    pub fn limit(self, runs: usize) -> Self {
        Self { limit: Some(runs), ..self }
    }

    pub(crate) fn admits(&self, run: &RunSummary) -> bool {
        (self.statuses.is_empty() || self.statuses.contains(&run.status))
            && self.labels.iter().all(|(name, value)| run.labels.get(name) == Some(value))
    }
}
