//! The built-in journal.

use std::fmt;
use std::path::Path;

use async_trait::async_trait;
use crewstore::Store;

use crate::journal::unusable;
use crate::{BoxError, Journal, Result, RunEnds, RunFilter, RunLog, RunSummary, Runs};

/// A journal in a SQLite file, which only its owner can read and which several processes may share.
///
/// ```no_run
/// use crewkit::{Crew, Resume, SqliteJournal, Status};
///
/// # async fn run() -> crewkit::Result<()> {
/// let crew = Crew::from_dir("my-crew").journal(SqliteJournal::new("my-crew/.crew")).build()?;
/// if let Err(error) = crew.kickoff(()).await
///     && let Some(paused) = error.output().filter(|output| output.status == Status::Paused)
/// {
///     println!("{}", paused.questions[0]);
///     // Days later, in another process:
///     crew.resume(Resume::new(&paused.run_id).approve()).await?;
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct SqliteJournal(pub(crate) Store);

impl SqliteJournal {
    /// The journal in `folder`, which is made at the first run. The `crew` command uses a project's `.crew`.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self(Store::new(std::path::absolute(&folder).unwrap_or_else(|_| folder.as_ref().to_owned())))
    }

    /// All its runs, the oldest first. [`Runs`] lists them by status and label.
    pub async fn runs(&self) -> Result<Vec<RunSummary>> {
        let mut runs = Runs::new(self.clone()).list(RunFilter::new()).await?;
        runs.reverse();
        Ok(runs)
    }

    /// Removes these runs for good, or none if one of them is running. A batch that is resumed does a missing run again.
    ///
    /// They go a few at a time and in this order, so that it needs little room on the disk and other runs go on.
    pub async fn remove(&self, run_ids: impl IntoIterator<Item = impl Into<String>>) -> Result<()> {
        crate::blocking::needs_tokio()?;
        self.0.remove(run_ids.into_iter().map(Into::into).collect()).await.map_err(unusable)
    }
}

#[async_trait]
impl Journal for SqliteJournal {
    async fn claim(&self, run_id: &str) -> Result<Box<dyn RunLog>, BoxError> {
        Ok(self.0.claim(run_id).await?)
    }

    async fn read_run(&self, run_id: &str) -> Result<Vec<String>, BoxError> {
        Ok(self.0.read(run_id).await?)
    }

    async fn is_claimed(&self, run_id: &str) -> Result<bool, BoxError> {
        Ok(self.0.is_claimed(run_id))
    }

    async fn list_runs(&self, before: Option<&str>, limit: usize) -> Result<Vec<RunEnds>, BoxError> {
        Ok(self.0.latest(before, limit).await?)
    }
}

impl fmt::Debug for SqliteJournal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteJournal").field(&self.0.file()).finish()
    }
}
