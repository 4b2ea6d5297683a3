//! Where runs are kept.

use async_trait::async_trait;

use crate::BoxError;

/// Keeps each run as a list of entries that only grows. Implement it to keep runs in a store of your own.
///
/// An entry is one line of JSON, with its secrets removed. Give it back as it was given.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Takes a run, which may be a new one, until the log is dropped. It must fail while anyone else has that run.
    async fn claim(&self, run_id: &str) -> Result<Box<dyn RunLog>, BoxError>;

    /// All the entries of a run, or none if there is no such run. By default the run is claimed while it is read, so
    /// one that is running cannot be read.
    async fn read_run(&self, run_id: &str) -> Result<Vec<String>, BoxError> {
        self.claim(run_id).await?.read().await
    }

    /// Whether anyone has the run now, which tells a running run from an interrupted one. By default nobody has.
    async fn is_claimed(&self, _run_id: &str) -> Result<bool, BoxError> {
        Ok(false)
    }

    /// At most `limit` runs, the latest first. With `before`, only runs that began before the one with that id.
    ///
    /// By default it fails, and says that this journal cannot list.
    async fn list_runs(&self, _before: Option<&str>, _limit: usize) -> Result<Vec<RunEnds>, BoxError> {
        Err("this journal cannot list its runs\n  fix: implement `Journal::list_runs` for it".into())
    }
}

/// The first and the last entry of a run, which are all that a list needs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunEnds {
    /// Identifies the run.
    pub run_id: String,
    /// Its first entry.
    pub first: String,
    /// Its last entry, which may be the same one.
    pub last: String,
}

impl RunEnds {
    /// Give an empty string for an entry that is damaged.
    pub fn new(run_id: impl Into<String>, first: impl Into<String>, last: impl Into<String>) -> Self {
        Self { run_id: run_id.into(), first: first.into(), last: last.into() }
    }
}

/// One run of a [`Journal`].
#[async_trait]
pub trait RunLog: Send {
    /// All its entries, in order.
    async fn read(&mut self) -> Result<Vec<String>, BoxError>;

    /// Adds all of `entries`, or none. They must then outlive this process and, with `sync`, a power cut, as must
    /// all before them.
    async fn append(&mut self, entries: Vec<String>, sync: bool) -> Result<(), BoxError>;
}
