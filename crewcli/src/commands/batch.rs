//! `crew run --each`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crewcore::base::problem::Problem;
use crewkit::internal::project;
use crewkit::internal::runs::{self, History, KeptBatch};
use crewkit::{Crew, Inputs, Kickoff, SqliteJournal, Status};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use tokio::sync::watch;

use super::batch_file::lines;
use super::run::{build, event_log};
use crate::arguments::{Reporting, Resume, Run};
use crate::exit::{Exit, Outcome, Stop};
use crate::{interrupt, screen};

pub async fn batch(arguments: Run) -> Outcome {
    let journal = arguments.crew.journal();
    batch_with(arguments, journal, Box::new(|kickoff| kickoff)).await
}

/// `place` says where each run is done.
pub(super) async fn batch_with(arguments: Run, journal: Option<SqliteJournal>, place: Placing) -> Outcome {
    let (path, common, labels) =
        (arguments.each.unwrap_or_default(), arguments.inputs.read()?, arguments.crew.labels());
    let dir = &arguments.crew.project.dir;
    let crew = build(dir, &labels, journal.clone()).build()?;
    let mut own_labels = labels.clone();
    own_labels.insert("each".to_owned(), std::path::absolute(&path).unwrap_or_default().to_string_lossy().into());
    own_labels.insert("concurrency".to_owned(), json!(arguments.concurrency));
    let lines = lines(&path)?;
    let kept = match &journal {
        Some(journal) => Some(KeptBatch::begin(journal, &crew, own_labels, common.clone()).await?),
        None => None,
    };
    let concurrency = arguments.concurrency.map(NonZeroUsize::get);
    Batch { crew, dir, path, common, labels, concurrency, kept, resume: None, place }
        .run(lines, &arguments.reporting)
        .await
}

/// Reads the file again. A run that had completed is printed from the journal.
pub async fn resume(arguments: &Resume, id: String, past: History, mut labels: Inputs) -> Outcome {
    let mut own = |name| labels.remove(name).unwrap_or_default();
    let (path, concurrency) = (PathBuf::from(own("each").as_str().unwrap_or_default()), own("concurrency").as_u64());
    let is_for_one_run = arguments.from.is_some() || arguments.record.is_some() || arguments.decision.result.is_some();
    if is_for_one_run || !arguments.inputs.read()?.is_empty() {
        return Err(Stop::usage(
            "a batch takes no --from, --record, --result or inputs\n  fix: name one of its runs, from `crew runs`",
        ));
    }
    if !path.is_file() {
        let fix = "put it back, or resume its runs one by one, from `crew runs --json`";
        return Err(Stop::usage(format!("the batch read {}, which is not a file now\n  fix: {fix}", path.display())));
    }
    let (dir, journal) = (&arguments.dir, runs::journal_of(&arguments.dir));
    let crew = build(dir, &labels, Some(journal.clone())).build()?;
    let resume = Some(arguments.decision.applied_to(crewkit::Resume::new(&id)).all(arguments.all));
    let kept = KeptBatch::resume(&journal, &crew, id, past).await?;
    let (common, concurrency) = (kept.inputs.clone(), concurrency.map(|runs| runs as usize));
    let whole = lines(&path)?.map(|line| Some(project::laid_over(&common, line.ok()?)));
    if let Some(number) = runs::first_changed_line(&journal, &kept.id, whole).await? {
        let fix = "put the file back as it was; lines may be added at its end";
        return Err(Stop::usage(format!(
            "{} has changed since the batch began, at run {number}\n  fix: {fix}",
            path.display()
        )));
    }
    let lines = lines(&path)?;
    Batch { crew, dir, path, common, labels, concurrency, kept: Some(kept), resume, place: Box::new(|kickoff| kickoff) }
        .run(lines, &arguments.reporting)
        .await
}

struct Batch<'a> {
    crew: Crew,
    dir: &'a Path,
    path: PathBuf,
    common: Inputs,
    labels: Inputs,
    concurrency: Option<usize>,
    kept: Option<KeptBatch>,
    resume: Option<crewkit::Resume>,
    place: Placing,
}

type Placing = Box<dyn Fn(Kickoff) -> Kickoff + Send>;

impl Batch<'_> {
    async fn run(
        self,
        lines: impl Iterator<Item = Result<Inputs, Problem>> + Send + 'static,
        reporting: &Reporting,
    ) -> Outcome {
        let Self { crew, common, labels, resume, place, .. } = self;
        crew.warnings().iter().for_each(screen::problem);
        let known: Vec<_> = crew.warnings().iter().map(ToString::to_string).collect();
        let events = reporting.events.as_deref().map(event_log).transpose()?.map(Arc::new);
        let bar = progress_bar(&self.path, reporting.quiet)?;

        let (stop, stopped) = watch::channel(false);
        let signal = interrupt::signal();
        tokio::spawn(async move {
            signal.await;
            stop.send_replace(true);
        });
        let watched = stopped.clone();
        let interruption = move || {
            let mut watched = watched.clone();
            async move { drop(watched.wait_for(|is_stopped| *is_stopped).await) }
        };
        let (id, mut number) = (self.kept.as_ref().map(|kept| kept.id.clone()), 0);
        let runs = project::batch(&crew, common, lines, interruption()).each(move |kickoff| {
            number += 1;
            let kickoff = kickoff.cancel_on(interruption());
            let kickoff =
                events.iter().cloned().fold(kickoff, |kickoff, log| kickoff.on_event(move |event| log(event)));
            let kickoff = runs::labelled(place(kickoff), labels.clone());
            id.iter().fold(kickoff, |kickoff, id| runs::in_batch(kickoff, id, number, resume.clone()))
        });
        let mut runs = self.concurrency.into_iter().fold(runs, crewkit::Batch::concurrency);

        let (mut total, mut unfinished, mut has_failure, mut question) = (0, 0, false, None);
        while let Some(outcome) = runs.next().await {
            let output = outcome.unwrap_or_else(|error| project::as_output(&error));
            (total, unfinished) = (total + 1, unfinished + usize::from(output.status != Status::Completed));
            has_failure |= output.status == Status::Failed;
            question = question.or(output.questions.first().cloned());
            bar.suspend(|| {
                let troubles = output.warnings.iter().filter(|warning| !known.contains(warning)).chain(&output.error);
                troubles.for_each(|trouble| screen::warn(format!("run {total}: {trouble}")));
                screen::print(&crewcore::base::json::to_text(&serde_json::json!(output)))
            })?;
            bar.inc(1);
        }
        bar.finish_and_clear();
        if !reporting.quiet {
            let ending = if unfinished == 0 {
                "all complete".to_owned()
            } else {
                format!("of which {unfinished} did not complete")
            };
            screen::note(format!("{}, {ending}", screen::counted(total, "run")));
        }
        let (status, exit) = match unfinished {
            _ if *stopped.borrow() => (Status::Cancelled, Exit::Interrupted),
            _ if has_failure => (Status::Failed, Exit::Failed),
            0 => (Status::Completed, Exit::Done),
            _ => (Status::Paused, Exit::Paused),
        };
        if let Some(kept) = self.kept {
            if exit != Exit::Done {
                screen::note(screen::how_to_resume(&kept.id, &screen::dir_flag(self.dir), question.as_ref()));
            }
            kept.end(status).await?;
        }
        Ok(exit)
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
