//! `crew run --each`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crewcore::base::problem::Problem;
use crewcore::values::reading::Reading;
use crewkit::internal::project;
use crewkit::internal::runs::{self, KeptBatch, Start};
use crewkit::{Crew, CrewOutput, Error, Failure, Inputs, Kickoff, Labels, Question, RunSummary, SqliteJournal, Status};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::batch_file::lines;
use super::brake::{Brake, Reason};
use super::run::{build, labelled};
use crate::arguments::{Reporting, Resume, Run};
use crate::event_file::{Arrival, EventFile};
use crate::exit::{Exit, Outcome, Stop};
use crate::screen;

pub async fn batch(arguments: Run) -> Outcome {
    let journal = arguments.crew.journal();
    batch_with(arguments, journal, Box::new(|kickoff| kickoff)).await
}

/// `place` says where each run is done.
pub(super) async fn batch_with(arguments: Run, journal: Option<SqliteJournal>, place: PlaceKickoff) -> Outcome {
    let path = arguments.each.unwrap_or_default();
    let options = arguments.crew.options();
    let dir = &arguments.crew.project.dir;
    let crew = build(dir, &options, Reading::Bridged, journal.clone()).build()?;
    let common = arguments.inputs.read_for(&crew)?;
    let mut own_options = options.clone();
    own_options.insert("each".to_owned(), std::path::absolute(&path).unwrap_or_default().to_string_lossy().into());
    own_options.insert("concurrency".to_owned(), json!(arguments.concurrency));
    let labels: Labels = arguments.labels.into_iter().collect();
    let lines = lines(&path)?;
    let kept = match &journal {
        Some(journal) => Some(KeptBatch::begin(journal, &crew, own_options, labels.clone(), common.clone()).await?),
        None => None,
    };
    let concurrency = arguments.concurrency.map(NonZeroUsize::get);
    Batch { crew, dir, path, common, options, labels, concurrency, kept, resume: None, place }
        .run(lines, &arguments.reporting)
        .await
}

/// Reads the file again. A run that had completed is printed from the journal.
pub async fn resume(arguments: &Resume, run: &RunSummary, start: Start, mut options: Inputs) -> Outcome {
    let mut own = |name| options.remove(name).unwrap_or_default();
    let path = PathBuf::from(own("each").as_str().unwrap_or_default());
    let concurrency = own("concurrency").as_u64();
    let for_one_run = [&arguments.from, &arguments.question, &arguments.decision.edit, &arguments.decision.result];
    if for_one_run.iter().any(|flag| flag.is_some())
        || arguments.record.is_some()
        || !arguments.inputs.read()?.is_empty()
    {
        return Err(Stop::usage(
            "a batch takes no --from, --record, --question, --edit, --result or inputs\n  fix: name one of its runs, from `crew runs`",
        ));
    }
    if !path.is_file() {
        let fix = "put it back, or resume its runs one by one, from `crew runs --json`";
        return Err(Stop::usage(format!("the batch read {}, which is not a file now\n  fix: {fix}", path.display())));
    }
    let dir = &arguments.dir;
    let journal = runs::journal_of(&arguments.dir);
    let crew = build(dir, &options, start.reading, Some(journal.clone())).build()?;
    let resume = Some(arguments.decided(&run.run_id)?);
    let labels = arguments.labels_for(run);
    if labels != run.labels {
        return Err(Stop::usage("the batch has other labels\n  fix: leave out --label, or see `crew runs`"));
    }
    let kept = KeptBatch::resume(&journal, &crew, run.run_id.clone(), start).await?;
    let common = kept.inputs.clone();
    let concurrency = concurrency.map(|runs| runs as usize);
    let whole = lines(&path)?.map(|line| Some(project::laid_over(&common, line.ok()?)));
    if let Some(number) = runs::first_changed_line(&journal, &kept.id, whole).await? {
        let fix = "put the file back as it was; lines may be added at its end";
        return Err(Stop::usage(format!(
            "{} has changed since the batch began, at run {number}\n  fix: {fix}",
            path.display()
        )));
    }
    let lines = lines(&path)?;
    Batch {
        crew,
        dir,
        path,
        common,
        options,
        labels,
        concurrency,
        kept: Some(kept),
        resume,
        place: Box::new(|kickoff| kickoff),
    }
    .run(lines, &arguments.reporting)
    .await
}

struct Batch<'a> {
    crew: Crew,
    dir: &'a Path,
    path: PathBuf,
    common: Inputs,
    options: Inputs,
    labels: Labels,
    concurrency: Option<usize>,
    kept: Option<KeptBatch>,
    resume: Option<crewkit::Resume>,
    place: PlaceKickoff,
}

type PlaceKickoff = Box<dyn Fn(Kickoff) -> Kickoff + Send>;

impl Batch<'_> {
    async fn run(
        self,
        lines: impl Iterator<Item = Result<Inputs, Problem>> + Send + 'static,
        reporting: &Reporting,
    ) -> Outcome {
        let Self { crew, common, options, labels, resume, place, .. } = self;
        crew.warnings().iter().for_each(screen::problem);
        let known: Vec<_> = crew.warnings().iter().map(ToString::to_string).collect();
        let arrival = if resume.is_some() { Arrival::Resume } else { Arrival::Start };
        let events = reporting.events.as_deref().map(|path| EventFile::open(path, arrival));
        let events = events.transpose()?.map(Arc::new);
        let bar = progress_bar(&self.path, reporting.quiet)?;

        let brake = Brake::new(self.kept.is_some());
        let id = self.kept.as_ref().map(|kept| kept.id.clone());
        let mut number = 0;
        let each_brake = brake.clone();
        let runs = project::batch(&crew, common, lines, brake.stopped()).each(move |mut kickoff| {
            number += 1;
            each_brake.check_reader();
            if let Some(events) = events.clone() {
                kickoff = kickoff.on_event(move |event| events.write(event));
            }
            kickoff = labelled(place(kickoff.cancel_on(each_brake.cancelled())), labels.clone());
            kickoff = runs::with_options(kickoff, options.clone());
            id.iter().fold(kickoff, |kickoff, id| runs::in_batch(kickoff, id, number, resume.clone()))
        });
        let mut runs = self.concurrency.into_iter().fold(runs, crewkit::Batch::concurrency);

        let mut tally = Tally::default();
        while let Some(outcome) = runs.next().await {
            // The runs of a batch do not begin once its journal has failed.
            if let Err(Error::Run { cause, output, .. }) = &outcome
                && matches!(**cause, Failure::Journal { .. })
                && output.run_id.is_empty()
            {
                brake.pull(Reason::JournalFailed);
                continue;
            }
            let output = outcome.unwrap_or_else(|error| project::as_output(&error));
            tally.add(&output);
            brake.check_reader();
            let printed = bar.suspend(|| {
                let troubles = output.warnings.iter().filter(|warning| !known.contains(warning)).chain(&output.error);
                troubles.for_each(|trouble| screen::warn(format!("run {}: {trouble}", tally.total)));
                screen::print(&crewcore::base::json::to_text(&json!(output)))
            });
            match printed {
                Ok(()) => {}
                Err(Stop::Other(Exit::Interrupted, _)) => brake.pull(Reason::Interrupted),
                Err(stop) => {
                    stop.report();
                    brake.pull(Reason::NoReader);
                }
            }
            bar.inc(1);
        }
        bar.finish_and_clear();
        if !reporting.quiet {
            screen::note(tally.summary(brake.reason().is_some()));
        }
        let (status, exit) = match brake.reason() {
            Some(Reason::Interrupted) => (Status::Cancelled, Exit::Interrupted),
            Some(Reason::NoReader) => {
                (Status::Failed, screen::fail(Exit::Failed, "the batch stopped, because nothing takes its results"))
            }
            Some(Reason::JournalFailed) => {
                (Status::Failed, screen::fail(Exit::Failed, "the batch stopped, because its journal can keep no more"))
            }
            None if tally.has_failure => (Status::Failed, Exit::Failed),
            None if tally.unfinished == 0 => (Status::Completed, Exit::Done),
            None => (Status::Paused, Exit::Paused),
        };
        if let Some(kept) = self.kept {
            if exit != Exit::Done {
                screen::note(screen::how_to_resume(&kept.id, &screen::dir_flag(self.dir), tally.question.as_ref()));
            }
            kept.end(status).await?;
        }
        Ok(exit)
    }
}

#[derive(Default)]
struct Tally {
    total: usize,
    unfinished: usize,
    has_failure: bool,
    /// The first that any run asks.
    question: Option<Question>,
}

impl Tally {
    fn add(&mut self, output: &CrewOutput) {
        self.total += 1;
        self.unfinished += usize::from(output.status != Status::Completed);
        self.has_failure |= output.status == Status::Failed;
        if self.question.is_none() {
            self.question = output.questions.first().cloned();
        }
    }

    fn summary(&self, has_stopped: bool) -> String {
        let runs = screen::counted(self.total, "run");
        match self.unfinished {
            0 if has_stopped => format!("{runs} before it stopped"),
            0 => format!("{runs}, all complete"),
            unfinished => format!("{runs}, of which {unfinished} did not complete"),
        }
    }
}

/// It is drawn only on a terminal. A pipe cannot be read twice, so its lines are not counted first.
fn progress_bar(path: &Path, is_quiet: bool) -> Result<ProgressBar, Stop> {
    if is_quiet || !console::Term::stderr().is_term() {
        return Ok(ProgressBar::hidden());
    }
    let (bar, template) = match path.is_file() {
        true => (ProgressBar::new(lines(path)?.count() as u64), "{wide_bar:.cyan} {pos}/{len} runs, {eta} left"),
        false => (ProgressBar::no_length(), "{pos} runs"),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.tick();
    Ok(bar)
}
