//! `crew resume`.

use std::collections::BTreeSet;

use crewkit::internal::runs;
use crewkit::{Crew, Kickoff, RunFilter, RunSummary, Runs, SqliteJournal, Status};

use super::run::{attended, build, follow, labelled, report};
use super::{batch, runs::find};
use crate::arguments::Resume;
use crate::event_file::Arrival;
use crate::exit::{Outcome, Stop};

const PAGE: usize = 32;

pub async fn resume(arguments: Resume) -> Outcome {
    let journal = runs::journal_of(&arguments.dir);
    let reporting = &arguments.reporting;
    let found = async {
        let run = chosen(&arguments, &journal).await?;
        Ok((runs::latest_start(&journal, &run.run_id).await?, run))
    };
    let (start, run) = match found.await {
        Ok(found) => found,
        Err(stop) => return report(Err(stop), reporting, None),
    };
    let mut options = start.options.clone();
    options.extend(arguments.model.as_deref().map(|model| ("model".to_owned(), model.into())));
    if options.contains_key("each") {
        return batch::resume(&arguments, &run, start, options).await;
    }
    options.retain(|name, _| !["batch", "forked_from"].contains(&name.as_str()));
    let outcome = async {
        let crew = attended(build(&arguments.dir, &options, start.reading, Some(journal))).build()?;
        follow(&crew, runs::with_options(kickoff(&arguments, &crew, &run)?, options), reporting, Arrival::Resume).await
    };
    report(outcome.await, reporting, Some(crate::screen::dir_flag(&arguments.dir)))
}

async fn chosen(arguments: &Resume, journal: &SqliteJournal) -> Result<RunSummary, Stop> {
    if let Some(given) = &arguments.run {
        return find(journal, given).await;
    }
    let runs = Runs::new(journal.clone());
    let mut choice = LatestUnfinished::new(arguments);
    let mut filter = RunFilter::new().limit(PAGE);
    loop {
        let page = runs.list(filter.clone()).await?;
        let Some(last) = page.last() else { return choice.or_running() };
        filter = filter.before(&last.run_id);
        if let Some(run) = choice.among(page) {
            return Ok(run);
        }
    }
}

/// Looks for the latest run that has work left, and that no fork has taken over.
pub(super) struct LatestUnfinished<'a> {
    arguments: &'a Resume,
    superseded: BTreeSet<String>,
    running: Option<RunSummary>,
}

impl<'a> LatestUnfinished<'a> {
    pub fn new(arguments: &'a Resume) -> Self {
        Self { arguments, superseded: BTreeSet::new(), running: None }
    }

    /// `runs` are the latest first, and older than any that it was given before.
    pub fn among(&mut self, runs: Vec<RunSummary>) -> Option<RunSummary> {
        for run in runs {
            self.superseded.extend(run.forked_from.clone());
            let has_work =
                self.arguments.from.is_some() || !matches!(run.status, Status::Completed | Status::Unreadable);
            let has_labels = self.arguments.labels_for(&run) == run.labels;
            if !has_work || !has_labels || run.batch.is_some() || self.superseded.contains(&run.run_id) {
                continue;
            }
            if run.status != Status::Running {
                return Some(run);
            }
            self.running.get_or_insert(run);
        }
        None
    }

    /// A run that is running is chosen only if there is no other.
    pub fn or_running(self) -> Result<RunSummary, Stop> {
        self.running.ok_or_else(|| Stop::usage("there is no unfinished run\n  fix: see `crew runs`, or check --dir"))
    }
}

pub(super) fn kickoff(arguments: &Resume, crew: &Crew, run: &RunSummary) -> Result<Kickoff, Stop> {
    let resume = arguments.decided(&run.run_id)?.inputs(arguments.inputs.read_for(crew)?);
    let resume = arguments.from.iter().fold(resume, crewkit::Resume::from_task);
    let kickoff = labelled(crew.resume(resume), arguments.labels_for(run));
    Ok(arguments.record.iter().fold(kickoff, Kickoff::record))
}
