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
