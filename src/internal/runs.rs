//! A project's journal, as the command line looks at it.

use std::path::Path;

pub use crate::journal::entry::Start;
use crate::journal::{History, recording_file, unusable};
use crate::{Inputs, Journal, Kickoff, Result, RunEnds, RunSummary, Runs, SqliteJournal};

pub fn journal_of(project: &Path) -> SqliteJournal {
    SqliteJournal::new(super::project::folder_of(project).join(".crew"))
}

/// A run as one page.
#[cfg(feature = "serve")]
pub async fn trace(runs: &Runs, run: &crate::Run) -> Result<String> {
    crate::runs::trace::page(run, &runs.history(&run.summary.run_id).await?.1)
}

/// What a run's latest attempt began with, such as the command line's options. Its steps are not parsed.
pub async fn latest_start(journal: &SqliteJournal, run_id: &str) -> Result<Start> {
    let mut lines = journal.read_run(run_id).await.map_err(unusable)?;
    lines.retain(|line| line.starts_with(r#"{"start""#));
    Ok(History::of_run(run_id, &lines)?.start)
}

/// A whole id gives its own run alone, since that of a batch also starts the id of each of its many runs.
pub async fn starting_with(journal: &SqliteJournal, prefix: &str) -> Result<Vec<RunSummary>> {
    let mut found = journal.0.with_id(prefix).await.map_err(unusable)?;
    if found.is_empty() {
        found = journal.0.starting_with(prefix).await.map_err(unusable)?;
    }
    summaries(journal, found).await
}

pub async fn ending_with(journal: &SqliteJournal, suffix: &str) -> Result<Vec<RunSummary>> {
    summaries(journal, journal.0.ending_with(suffix).await.map_err(unusable)?).await
}

async fn summaries(journal: &SqliteJournal, all: Vec<RunEnds>) -> Result<Vec<RunSummary>> {
    let runs = Runs::new(journal.clone());
    let mut summaries = Vec::new();
    for ends in &all {
        summaries.push(runs.summary(ends).await?);
    }
    Ok(summaries)
}

/// What a recording began with, such as the command line's options.
pub fn start_of_recording(recording: &Path) -> Result<Start> {
    Ok(recording_file::read(recording)?.start)
}

pub fn with_options(kickoff: Kickoff, options: Inputs) -> Kickoff {
    kickoff.with(|settings| settings.options.extend(options))
}
