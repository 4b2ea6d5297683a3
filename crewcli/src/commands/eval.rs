//! `crew eval`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use crewcore::values::reading::Reading;
use creweval::pages;
use creweval::report::objections;
use crewkit::eval::{Eval, Outcome as Mark, Report, TrialResult};
use crewkit::internal::eval::{Attempt, DIGEST, EvalPlan, with_model_flags};
use crewkit::internal::project;
use crewkit::internal::runs::{self, Start};
use crewkit::{Inputs, RunFilter, RunSummary, Runs, SqliteJournal, Status};
use indicatif::ProgressBar;
use serde::Deserialize;
use serde_json::json;

use super::run::build;
use crate::arguments::{self, EvalCommand, EvalFlags, Resume};
use crate::exit::{Exit, Outcome, Stop};
use crate::{interrupt, screen};

/// The option that an evaluation's flags are kept under.
pub const FLAGS: &str = "eval";
/// How many runs are put within the page.
const MAX_RUNS_SHOWN: usize = 30;

struct Evaluation<'a> {
    dir: &'a Path,
    flags: EvalFlags,
    /// Those that the crew is opened with.
    options: Inputs,
    json: bool,
    quiet: bool,
}

enum Beginning<'a> {
    New,
    /// It goes on with the latest run in the journal, if that is the same evaluation and was interrupted.
    NewUnlessInterrupted,
    Resume(&'a RunSummary, &'a Start),
}

pub async fn eval(arguments: arguments::Eval) -> Outcome {
    if let Some(EvalCommand::Add(add)) = &arguments.command {
        return super::eval_add::add(add).await;
    }
    let mut flags = arguments.flags;
    // Other commands take the project where this one takes its file.
    let dir = arguments.dir.or_else(|| flags.file.take_if(|path| path.is_dir())).unwrap_or_else(|| ".".into());
    let evaluation =
        Evaluation { dir: &dir, flags, options: Inputs::new(), json: arguments.json, quiet: arguments.quiet };
    evaluation.run(if arguments.fresh { Beginning::New } else { Beginning::NewUnlessInterrupted }).await
}

pub async fn resume(arguments: &Resume, run: &RunSummary, start: &Start) -> Outcome {
    if arguments.changes_the_run() {
        return Err(Stop::usage(
            "an evaluation goes on as it began\n  fix: leave out all but --json and --quiet, or name one of its runs",
        ));
    }
    let flags = EvalFlags::deserialize(&start.options[FLAGS]).map_err(|error| {
        Stop::usage(format!("the evaluation's flags cannot be read: {error}\n  fix: start a new one"))
    })?;
    let reporting = &arguments.reporting;
    let options = start.options.clone();
    Evaluation { dir: &arguments.dir, flags, options, json: reporting.json, quiet: reporting.quiet }
        .run(Beginning::Resume(run, start))
        .await
}

/// Where the project's cases are, or would be.
pub(super) fn file_of(dir: &Path) -> PathBuf {
    let folder = project::folder_of(dir);
    let mut spellings = ["evals.yaml", "evals.yml"].into_iter().map(|name| folder.join(name));
    spellings.find(|path| path.exists()).unwrap_or_else(|| folder.join("evals.yaml"))
}

fn default_file(dir: &Path) -> Result<PathBuf, Stop> {
    let fix = "name a file of cases, or start one with `crew eval add RUN`";
    Some(file_of(dir))
        .filter(|path| path.exists())
        .ok_or_else(|| Stop::usage(format!("the project has no evals.yaml\n  fix: {fix}")))
}

impl Evaluation<'_> {
    async fn run(self, beginning: Beginning<'_>) -> Outcome {
        let journal = runs::journal_of(self.dir);
        let crew = build(self.dir, &self.options, Reading::Bridged, Some(journal.clone())).build()?;
        let plan = EvalPlan::new(self.cases()?, &crew)?;
        crew.warnings().iter().chain(&plan.warnings).for_each(screen::problem);
        let earlier =
            self.flags.against.iter().map(Report::from_file).next().transpose().map_err(crewkit::Error::from)?;
        for path in self.flags.junit.iter().chain(&self.flags.html) {
            project::check_writable(path).map_err(|error| Stop::usage(cannot_write(path, &error)))?;
        }
        let resumes = self.resumed(beginning, &plan, &journal).await?;
        let bar = screen::progress_bar("runs", self.quiet, || Some(plan.trials()));
        let attempt = Attempt {
            resumes,
            options: Inputs::from_iter([(FLAGS.to_owned(), json!(self.flags_from_anywhere()))]),
            listener: (!self.quiet)
                .then(|| Box::new(progress(bar.clone(), plan.trials(), self.flags.models.len() > 1)) as _),
            cancellation: Some(Box::pin(interrupt::signal())),
        };
        let outcome = plan.run(attempt).await;
        bar.finish_and_clear();
        if let Some(stopped) = outcome.as_ref().err().and_then(crewkit::Error::output) {
            screen::note(screen::how_to_resume(&stopped.run_id, &screen::dir_flag(self.dir), None));
        }
        self.present(earlier.iter().fold(outcome?, Report::against), &journal).await
    }

    fn cases(&self) -> Result<Eval, Stop> {
        let flags = &self.flags;
        let eval = Eval::from_file(flags.file.clone().map_or_else(|| default_file(self.dir), Ok)?);
        let eval = with_model_flags(eval, &flags.models, flags.judge.as_ref());
        let eval = flags.until.iter().fold(flags.cases.iter().fold(eval, Eval::case), Eval::until);
        Ok(eval.repeat(flags.repeat.get()).concurrency(flags.concurrency.get()).dry_run(flags.dry_run))
    }

    fn flags_from_anywhere(&self) -> EvalFlags {
        let mut flags = self.flags.clone();
        for path in [&mut flags.file, &mut flags.against, &mut flags.junit, &mut flags.html].into_iter().flatten() {
            *path = std::path::absolute(&path).unwrap_or_default().to_string_lossy().into_owned().into();
        }
        flags
    }

    /// The id of the evaluation that this goes on with.
    async fn resumed(
        &self,
        beginning: Beginning<'_>,
        plan: &EvalPlan,
        journal: &SqliteJournal,
    ) -> Result<Option<String>, Stop> {
        let is_the_same = |start: &Start| start.options.get(DIGEST).is_some_and(|digest| *digest == plan.digest());
        match beginning {
            Beginning::New => Ok(None),
            Beginning::Resume(run, start) if is_the_same(start) => Ok(Some(run.run_id.clone())),
            Beginning::Resume(..) => Err(Stop::usage(
                "the crew, its model or the cases have changed since the evaluation began\n  fix: undo that, or start anew with `crew eval`",
            )),
            Beginning::NewUnlessInterrupted => {
                let Some(latest) = Runs::new(journal.clone()).list(RunFilter::new().limit(1)).await?.pop() else {
                    return Ok(None);
                };
                let id = latest.batch.unwrap_or(latest.run_id);
                let status = runs::starting_with(journal, &id).await?.first().map(|run| run.status);
                let was_interrupted = matches!(status, Some(Status::Interrupted | Status::Cancelled));
                if !was_interrupted || !is_the_same(&runs::latest_start(journal, &id).await?) {
                    return Ok(None);
                }
                screen::note(format!(
                    "Going on with the evaluation {id}, which was interrupted. To start anew, add --fresh."
                ));
                Ok(Some(id))
            }
        }
    }

    async fn present(&self, report: Report, journal: &SqliteJournal) -> Outcome {
        if self.json {
            screen::print_json(&report)?;
            if !self.quiet {
                screen::note(screen::defused(&format!("\n{report}")));
            }
        } else {
            screen::print(&report.to_string())?;
        }
        self.flags.junit.iter().try_for_each(|path| save(path, &report.to_junit()))?;
        if let Some(path) = &self.flags.html {
            let all = Runs::new(journal.clone());
            let mut shown = BTreeMap::new();
            for run_id in pages::telling_runs(&report).take(MAX_RUNS_SHOWN) {
                if let Ok(run) = all.get(run_id).await {
                    shown.insert(run_id.to_owned(), runs::trace(&all, &run).await?);
                }
            }
            save(path, &pages::html(&report, &shown))?;
        }
        let objections = objections(&report, self.flags.min_pass);
        for objection in &objections {
            screen::fail(Exit::Failed, objection);
        }
        if report.models.iter().any(|score| score.errors > 0) {
            screen::note(format!(
                "To try the errors again: `crew resume {}{}`",
                report.run_id,
                screen::dir_flag(self.dir)
            ));
        }
        Ok(if objections.is_empty() { Exit::Done } else { Exit::Failed })
    }
}

/// A bar on a terminal, and otherwise a line for each trial.
fn progress(bar: ProgressBar, total: usize, names_models: bool) -> impl Fn(&str, &str, &TrialResult) {
    move |case, model, result| {
        bar.inc(1);
        let mark = match result.outcome {
            Mark::Passed if !bar.is_hidden() => return,
            Mark::Passed => "✓",
            Mark::Failed => "✗",
            _ => "!",
        };
        let model = if names_models { format!(" · {model}") } else { String::new() };
        let line = format!("[{}/{total}] {mark} {case}{model}", bar.position());
        bar.suspend(|| screen::note(screen::defused(&line)));
    }
}

pub(super) fn save(path: &Path, text: &str) -> Result<(), Stop> {
    let saved = project::replace_with(path, true, |file| file.write_all(text.as_bytes()));
    saved.map_err(|error| Stop::Other(Exit::Failed, cannot_write(path, &error)))
}

fn cannot_write(path: &Path, error: &std::io::Error) -> String {
    format!("cannot write {}: {error}\n  fix: check its folder", path.display())
}
