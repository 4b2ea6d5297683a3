//! The runs in a journal, for whoever only looks.

mod filter;
mod run;
#[cfg(feature = "journal")]
mod sqlite;
mod summary;
#[cfg(feature = "serve")]
pub(crate) mod trace;

use std::fmt;
use std::sync::Arc;

use crewcore::base::panics::catch_panic;
use crewcore::base::problem::Place;

pub use filter::RunFilter;
pub use run::Run;
#[cfg(feature = "journal")]
pub use sqlite::SqliteJournal;
pub use summary::RunSummary;

use crate::journal::{History, unusable};
use crate::{BoxError, Crew, Error, Journal, Result, RunEnds, Status};

/// The most runs that a journal is asked for at once. Each comes with its whole output.
const MAX_PAGE: usize = 256;

/// Lists and reads the runs of a [`Journal`]. It never resumes one, calls a tool or writes. It is cheap to clone.
///
/// ```no_run
/// use crewkit::{Crew, Resume, RunFilter, Status};
///
/// # async fn inbox(crew: Crew) -> crewkit::Result<()> {
/// let runs = crew.runs()?;
/// for waiting in runs.list(RunFilter::new().status(Status::Paused).label("tenant", "acme")).await? {
///     for question in runs.get(&waiting.run_id).await?.questions() {
///         println!("{}: {question}", question.id);
///     }
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Runs(Arc<dyn Journal>);

impl Runs {
    /// The runs in `journal`, of whichever crews.
    pub fn new(journal: impl Journal + 'static) -> Self {
        Self(Arc::new(journal))
    }

    /// The runs that pass `filter`, the latest first. It reads back only until it has as many as the filter's limit.
    pub async fn list(&self, filter: RunFilter) -> Result<Vec<RunSummary>> {
        let limit = filter.limit.unwrap_or(usize::MAX);
        let mut found = Vec::new();
        let mut before = filter.before.clone();
        let mut page_size = limit.min(MAX_PAGE);
        while found.len() < limit {
            let page = from_journal(self.0.list_runs(before.as_deref(), page_size)).await?;
            let Some(last) = page.last().filter(|last| Some(&last.run_id) != before.as_ref()) else { break };
            before = Some(last.run_id.clone());
            for ends in &page {
                found.extend(Some(self.summary(ends).await?).filter(|run| filter.admits(run)));
            }
            page_size = (page_size * 2).min(MAX_PAGE);
        }
        found.truncate(limit);
        Ok(found)
    }

    /// The run with this id, with its output so far and its questions.
    pub async fn get(&self, run_id: &str) -> Result<Run> {
        let (summary, history) = self.history(run_id).await?;
        Ok(Run::of(summary, &history))
    }

    pub(crate) async fn history(&self, run_id: &str) -> Result<(RunSummary, History)> {
        let lines = from_journal(self.0.read_run(run_id)).await?;
        let Some((first, last)) = lines.first().zip(lines.last()) else {
            return Err(Error::UnknownRun { run_id: run_id.to_owned() });
        };
        Ok((self.summary(&RunEnds::new(run_id, first, last)).await?, History::of_run(run_id, &lines)?))
    }

    pub(crate) async fn summary(&self, ends: &RunEnds) -> Result<RunSummary> {
        let mut run = RunSummary::of(ends);
        if run.status == Status::Interrupted && from_journal(self.0.is_claimed(&run.run_id)).await? {
            run.status = Status::Running;
        }
        Ok(run)
    }
}

async fn from_journal<T>(work: impl Future<Output = Result<T, BoxError>>) -> Result<T> {
    crate::blocking::needs_tokio()?;
    catch_panic(work).await.map_err(unusable)?.map_err(unusable)
}

impl Crew {
    /// The runs in the crew's [journal](crate::CrewBuilder::journal), which other crews may share. Fails if it has none.
    pub fn runs(&self) -> Result<Runs> {
        let no_journal = || Place::default().error("the crew has no journal to keep runs in", "give it `.journal(…)`");
        Ok(Runs(self.0.journal().ok_or_else(no_journal)?.clone()))
    }
}

impl fmt::Debug for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runs").finish_non_exhaustive()
    }
}
