//! The built-in journal.

use std::fmt;
use std::path::Path;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::values::journal::{Journal, RunLog};
use crewstore::{Ends, Store};
use serde::Deserialize;

use super::entry::Entry;
use crate::{Result, RunSummary, Status};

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

    /// Its runs, the oldest first.
    pub async fn runs(&self) -> Result<Vec<RunSummary>> {
        crate::blocking::needs_tokio()?;
        let runs = self.0.runs().await.map_err(super::unusable)?;
        Ok(runs.into_iter().map(|(ends, is_held)| summary(ends, is_held)).collect())
    }

    /// Removes these runs for good, or none if one of them is running. A batch that is resumed does a missing run again.
    pub async fn remove(&self, run_ids: impl IntoIterator<Item = impl Into<String>>) -> Result<()> {
        crate::blocking::needs_tokio()?;
        self.0.remove(run_ids.into_iter().map(Into::into).collect()).await.map_err(super::unusable)
    }
}

fn summary(ends: Ends, is_held: bool) -> RunSummary {
    let [first, last] = [ends.first, ends.last].map(|line| Entry::parse(&line?).ok());
    let status = match (&first, last) {
        _ if is_held => Status::Running,
        (Some(_), Some(Entry::End(output))) => Status::deserialize(&output["status"]).unwrap_or(Status::Unreadable),
        (Some(_), Some(_)) => Status::Interrupted,
        _ => Status::Unreadable,
    };
    let start = if let Some(Entry::Start(start)) = first { start } else { Default::default() };
    let [batch, forked_from] =
        ["batch", "forked_from"].map(|label| Some(start.labels.get(label)?.as_str()?.to_owned()));
    let started = start.time.map(|time| format!("{time:.0}"));
    RunSummary { run_id: ends.run, crew: start.crew, started, status, batch, forked_from }
}

#[async_trait]
impl Journal for SqliteJournal {
    async fn claim(&self, run_id: &str) -> Result<Box<dyn RunLog>, BoxError> {
        Ok(self.0.claim(run_id).await?)
    }
}

impl fmt::Debug for SqliteJournal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteJournal").field(&self.0.file()).finish()
    }
}
