//! `crew resume`.

use std::collections::BTreeSet;

use crewkit::internal::runs;
use crewkit::{Crew, Kickoff, RunFilter, RunSummary, Runs, SqliteJournal, Status};

use super::run::{attended, build, follow, labelled, report};
use super::{batch, eval, runs::find};
use crate::arguments::Resume;
use crate::event_file::Arrival;
use crate::exit::{Exit, Outcome, Stop};
use crate::screen;

const PAGE: usize = 32;

pub async fn resume(arguments: Resume) -> Outcome {
    let journal = runs::journal_of(&arguments.dir);
    let reporting = &arguments.reporting;
    let found = async {
        let run = chosen(&arguments, &journal).await?;
        Ok((runs::latest_start(&journal, &run.run_id).await?, run))
    };
    let (mut start, run) = match found.await {
        Ok(found) => found,
        Err(stop) => return report(Err(stop), reporting, None),
    };
    if start.options.contains_key(eval::FLAGS) {
        return eval::resume(&arguments, &run, &start).await;
    }
    start.options.extend(arguments.model.as_deref().map(|model| ("model".to_owned(), model.into())));
    if start.options.contains_key(batch::EACH) {
        return batch::resume(&arguments, &run, start).await;
    }
    let mut options = start.options;
    options.retain(|name, _| !["batch", "forked_from"].contains(&name.as_str()));
    let outcome = async {
        let crew = attended(build(&arguments.dir, &options, start.reading, Some(journal))).build()?;
        follow(&crew, runs::with_options(kickoff(&arguments, &crew, &run)?, options), reporting, Arrival::Resume).await
    };
    let flags = screen::dir_flag(&arguments.dir);
    let exit = report(outcome.await, reporting, Some(flags.clone()))?;
    if let Some(batch) = run.batch.filter(|_| exit == Exit::Done && arguments.from.is_none() && !reporting.quiet) {
        screen::note(format!("To bring its batch's results up to date: `crew resume {batch}{flags}`"));
    }
    Ok(exit)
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
            // A dry fork does none of the work that its run has left.
            self.superseded.extend(run.forked_from.clone().filter(|_| !run.dry_run));
            let has_work = self.arguments.from.is_some()
                || self.arguments.out.is_some()
                || !matches!(run.status, Status::Completed | Status::Unreadable);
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
    if arguments.out.is_some() {
        return Err(Stop::usage("--out is for a batch, and this is one run\n  fix: name the batch, from `crew runs`"));
    }
    let resume = arguments.decided(&run.run_id)?.inputs(arguments.inputs.read_for(crew)?);
    let resume = arguments.from.iter().fold(resume, crewkit::Resume::from_task);
    let kickoff = arguments.trial.applied_to(labelled(crew.resume(resume), arguments.labels_for(run)));
    Ok(arguments.record.iter().fold(kickoff, Kickoff::record))
}
