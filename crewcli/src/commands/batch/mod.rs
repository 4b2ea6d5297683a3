//! `crew run --each`.

mod brake;
mod formats;
pub mod json_lines;
mod out;
mod resume;
pub mod rows;
mod tally;

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, mpsc};

use crewcore::values::output::published;
use crewcore::values::reading::Reading;
use crewkit::internal::batches::{KeptBatch, NewBatch, in_batch};
use crewkit::internal::{project, runs};
use crewkit::{Crew, CrewOutput, Error, Failure, Inputs, Kickoff, Labels, SqliteJournal, Status};
use serde::Serialize;
use serde_json::{Value, json};

pub use resume::resume;

use super::run::{build, labelled};
use crate::arguments::{Reporting, Run, Trial};
use crate::event_file::{Arrival, EventFile};
use crate::exit::{Exit, Outcome, Stop};
use crate::screen;
use brake::{Brake, Reason};
use out::Out;
use rows::{Row, RowFile};
use tally::Tally;

/// The options that a batch is kept with, and its runs are not.
pub const EACH: &str = "each";
const CONCURRENCY: &str = "concurrency";
const OUT: &str = "out";

pub async fn batch(arguments: Run) -> Outcome {
    let journal = arguments.crew.journal();
    batch_with(arguments, journal, Arc::new(|kickoff| kickoff)).await
}

/// `place` says where each run is done.
pub(super) async fn batch_with(arguments: Run, journal: Option<SqliteJournal>, place: PlaceKickoff) -> Outcome {
    let path = arguments.each.unwrap_or_default();
    let options = arguments.crew.options();
    let dir = &arguments.crew.project.dir;
    let crew = build(dir, &options, Reading::Bridged, journal.clone()).build()?;
    project::check_parts(&crew, arguments.trial.until.iter())?;
    let common = arguments.inputs.read_for(&crew)?;
    let file = RowFile::open(&path, &crew, &common)?;
    // Scripts count on one result for each JSON line, whatever is wrong. On Temporal the workers have the keys.
    if !matches!(file, RowFile::Lines(_)) && arguments.cluster.temporal.is_none() {
        project::check_needs(&crew)?;
    }
    let out = open_out(arguments.out.as_deref(), &path, &file, &crew, &arguments.trial)?;
    let labels: Labels = arguments.labels.into_iter().collect();
    let Trial { dry_run: is_dry, until } = arguments.trial;

    let mut own_options = options.clone();
    own_options.insert(EACH.to_owned(), absolute(&path));
    own_options.insert(CONCURRENCY.to_owned(), json!(arguments.concurrency));
    own_options.extend(arguments.out.map(|path| (OUT.to_owned(), absolute(&path))));
    let new = NewBatch { options: own_options, labels: labels.clone(), inputs: common.clone(), is_dry };
    let kept = match &journal {
        Some(journal) => Some(KeptBatch::begin(journal, &crew, new).await?),
        None => None,
    };
    let concurrency = arguments.concurrency.map(NonZeroUsize::get);
    Batch { crew, dir, file, out, common, options, labels, concurrency, is_dry, until, kept, resume: None, place }
        .run(&arguments.reporting)
        .await
}

pub(super) fn absolute(path: &Path) -> Value {
    std::path::absolute(path).unwrap_or_default().to_string_lossy().into()
}

fn open_out(
    path: Option<&Path>,
    source: &Path,
    file: &RowFile,
    crew: &Crew,
    trial: &Trial,
) -> Result<Option<Out>, Stop> {
    let Some(path) = path else { return Ok(None) };
    let mut out = Out::open(path, source, || file.length())?;
    if trial.until.is_none() {
        out.expect_answers_of(crew);
    }
    Ok(Some(out))
}

struct Batch<'a> {
    crew: Crew,
    dir: &'a Path,
    file: RowFile,
    out: Option<Out>,
    common: Inputs,
    options: Inputs,
    labels: Labels,
    concurrency: Option<usize>,
    is_dry: bool,
    until: Option<String>,
    kept: Option<KeptBatch>,
    resume: Option<crewkit::Resume>,
    place: PlaceKickoff,
}

type PlaceKickoff = Arc<dyn Fn(Kickoff) -> Kickoff + Send + Sync>;

impl Batch<'_> {
    async fn run(mut self, reporting: &Reporting) -> Outcome {
        self.crew.warnings().iter().for_each(screen::problem);
        let known: Vec<_> = self.crew.warnings().iter().map(ToString::to_string).collect();
        let secrets = project::secrets(&self.crew);
        let prints_results = reporting.json || self.out.is_none();
        let bar = screen::progress_bar("runs", reporting.quiet, || self.file.length());
        let brake = Brake::new(self.kept.is_some(), self.out.is_none());
        let (mut runs, rows) = self.start(reporting, &brake)?;

        let mut tally = Tally::default();
        while let Some(outcome) = runs.next().await {
            let Ok(Row { cells, inputs }) = rows.try_recv() else { break };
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
            let kept = bar.suspend(|| {
                // What waits for a person is listed at the end.
                let error = output.error.iter().filter(|_| output.questions.is_empty());
                let troubles = output.warnings.iter().filter(|warning| !known.contains(warning)).chain(error);
                troubles.filter_map(|trouble| tally.trouble(trouble)).for_each(screen::warn);
                if let Some(out) = &mut self.out {
                    out.add(secrets.scrub_inputs(cells), &output)?;
                }
                let inputs = || secrets.scrub_inputs(project::laid_over(&self.common, inputs.unwrap_or_default()));
                if prints_results { print(&output, inputs()) } else { Ok(()) }
            });
            match kept {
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
        self.finish(&tally, brake.reason(), reporting.quiet).await
    }

    /// The runs, and their rows in the same order. A row is there by the time that its run has begun.
    fn start(&self, reporting: &Reporting, brake: &Brake) -> Result<(crewkit::Batch, mpsc::Receiver<Row>), Stop> {
        let arrival = if self.resume.is_some() { Arrival::Resume } else { Arrival::Start };
        let events = reporting.events.as_deref().map(|path| EventFile::open(path, arrival));
        let events = events.transpose()?.map(Arc::new);
        let (begun, rows) = mpsc::channel();
        let lines = self.file.rows()?.map(move |row| {
            let inputs = row.inputs.clone();
            drop(begun.send(row));
            inputs
        });
        let id = self.kept.as_ref().map(|kept| kept.id.clone());
        let (labels, options, resume) = (self.labels.clone(), self.options.clone(), self.resume.clone());
        let (is_dry, until, place) = (self.is_dry, self.until.clone(), self.place.clone());
        let each_brake = brake.clone();
        let mut number = 0;
        let runs = project::batch(&self.crew, self.common.clone(), lines, brake.stopped()).each(move |mut kickoff| {
            number += 1;
            each_brake.check_reader();
            if let Some(events) = events.clone() {
                kickoff = kickoff.on_event(move |event| events.write(event));
            }
            kickoff = until.iter().fold(kickoff.dry_run(is_dry), Kickoff::until);
            kickoff = labelled(place(kickoff.cancel_on(each_brake.cancelled())), labels.clone());
            kickoff = runs::with_options(kickoff, options.clone());
            id.iter().fold(kickoff, |kickoff, id| in_batch(kickoff, id, number, resume.clone()))
        });
        Ok((self.concurrency.into_iter().fold(runs, crewkit::Batch::concurrency), rows))
    }

    async fn finish(self, tally: &Tally, stop: Option<Reason>, is_quiet: bool) -> Outcome {
        if !is_quiet {
            screen::note(tally.summary(stop.is_some()));
        }
        let (mut status, mut exit) = match stop {
            Some(Reason::Interrupted) => (Status::Cancelled, Exit::Interrupted),
            Some(Reason::NoReader) => {
                (Status::Failed, screen::fail(Exit::Failed, "the batch stopped, because nothing takes its results"))
            }
            Some(Reason::JournalFailed) => {
                (Status::Failed, screen::fail(Exit::Failed, "the batch stopped, because its journal can keep no more"))
            }
            None if tally.failed + tally.cancelled > 0 => (Status::Failed, Exit::Failed),
            None if tally.waiting > 0 => (Status::Paused, Exit::Paused),
            None if tally.stopped > 0 => (Status::Paused, Exit::Done),
            None => (Status::Completed, Exit::Done),
        };
        if let Some(out) = self.out {
            let written = format!("Wrote {} to {}", screen::counted(tally.total, "row"), out.path.display());
            match out.save() {
                Ok(()) if is_quiet => {}
                Ok(()) => screen::note(screen::defused(&written)),
                Err(stop) => (status, exit) = (Status::Failed, stop.report()),
            }
        }
        let flags = screen::dir_flag(self.dir);
        if let Some((run_id, question)) = tally.questions.first() {
            screen::note(tally.list_of_questions());
            screen::note(screen::how_to_resume(run_id, &flags, Some(question)));
        }
        let Some(kept) = self.kept else { return Ok(exit) };
        if tally.waiting > 0 {
            screen::note(format!(
                "To go on with the whole batch: `crew resume {}{flags}`, with a decision and --all to settle every run",
                kept.id
            ));
        } else if status != Status::Completed {
            screen::note(screen::how_to_resume(&kept.id, &flags, None));
        }
        kept.end(status).await?;
        Ok(exit)
    }
}

fn print(output: &CrewOutput, inputs: Inputs) -> Result<(), Stop> {
    #[derive(Serialize)]
    struct Line {
        #[serde(flatten)]
        output: CrewOutput,
        inputs: Inputs,
    }
    screen::print(&crewcore::base::json::to_text(&Line { output: published(output), inputs }))
}
