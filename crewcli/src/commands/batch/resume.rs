//! `crew resume`, for a batch.

use std::path::PathBuf;
use std::sync::Arc;

use crewkit::internal::batches::{self, KeptBatch};
use crewkit::internal::project;
use crewkit::internal::runs::{self, Start};
use crewkit::{RunSummary, SqliteJournal};

use super::rows::RowFile;
use super::{Batch, CONCURRENCY, EACH, OUT, absolute, open_out, tally};
use crate::arguments::Resume;
use crate::commands::run::build;
use crate::exit::{Outcome, Stop};
use crate::screen;

/// Reads the file again. A run that had completed is printed from the journal.
pub async fn resume(arguments: &Resume, run: &RunSummary, mut start: Start) -> Outcome {
    check_flags(arguments, run)?;
    start.options.extend(arguments.out.iter().map(|path| (OUT.to_owned(), absolute(path))));
    let mut options = start.options.clone();
    let mut own = |name| options.remove(name).unwrap_or_default();
    let path = PathBuf::from(own(EACH).as_str().unwrap_or_default());
    let concurrency = own(CONCURRENCY).as_u64().map(|runs| runs as usize);
    let out = own(OUT).as_str().map(PathBuf::from);
    if !path.is_file() {
        let fix = "put it back, or resume its runs one by one, from `crew runs --json`";
        return Err(Stop::usage(format!("the batch read {}, which is not a file now\n  fix: {fix}", path.display())));
    }
    let journal = runs::journal_of(&arguments.dir);
    let crew = build(&arguments.dir, &options, start.reading, Some(journal.clone())).build()?;
    project::check_parts(&crew, arguments.from.iter().chain(&arguments.trial.until))?;
    let common = batches::common_inputs(&crew, &start);
    let file = RowFile::open(&path, &crew, &common)?;
    let whole = file.rows()?.map(|row| Some(project::laid_over(&common, row.inputs.ok()?)));
    if let Some(number) = batches::first_changed_row(&journal, &run.run_id, whole).await? {
        let fix = "put the file back as it was; a row that failed may be corrected, and rows may be added at its end";
        let path = path.display();
        return Err(Stop::usage(format!("{path} has changed since the batch began, at run {number}\n  fix: {fix}")));
    }
    let resume = arguments.from.iter().fold(arguments.decided(&run.run_id)?, crewkit::Resume::from_task);
    let out = open_out(out.as_deref(), &path, &file, &crew, &arguments.trial)?;
    announce_decision(&journal, &run.run_id, &resume, arguments.all).await?;
    let kept = KeptBatch::resume(&journal, run.run_id.clone(), start).await?;
    let batch = Batch {
        crew,
        dir: &arguments.dir,
        file,
        out,
        common,
        options,
        labels: run.labels.clone(),
        concurrency,
        is_dry: run.dry_run,
        until: arguments.trial.until.clone(),
        kept: Some(kept),
        resume: Some(resume),
        place: Arc::new(|kickoff| kickoff),
    };
    batch.run(&arguments.reporting).await
}

fn check_flags(arguments: &Resume, run: &RunSummary) -> Result<(), Stop> {
    let for_one_run = [&arguments.question, &arguments.decision.edit, &arguments.decision.result];
    if for_one_run.iter().any(|flag| flag.is_some())
        || arguments.record.is_some()
        || !arguments.inputs.read()?.is_empty()
    {
        return Err(Stop::usage(
            "a batch takes no --record, --question, --edit, --result or inputs\n  fix: name one of its runs, from `crew runs`",
        ));
    }
    if arguments.trial.dry_run && !run.dry_run {
        return Err(Stop::usage(
            "the batch is a real one, so it cannot go on as a dry run\n  fix: start another, with `crew run`",
        ));
    }
    if arguments.labels_for(run) != run.labels {
        return Err(Stop::usage("the batch has other labels\n  fix: leave out --label, or see `crew runs`"));
    }
    Ok(())
}

/// One flag may pay many refunds, so each is named before any is.
async fn announce_decision(
    journal: &SqliteJournal,
    batch: &str,
    resume: &crewkit::Resume,
    is_for_all: bool,
) -> Result<(), Stop> {
    let Some(settled) = batches::settled_by(journal, batch, resume).await? else { return Ok(()) };
    let Some((first, _)) = settled.first() else {
        return Err(Stop::usage(
            "no run of the batch has an open question that this decision fits\n  fix: see `crew runs --status paused`",
        ));
    };
    screen::note(format!("The decision holds for:\n{}", tally::listed(&settled)));
    if settled.len() > 1 && !is_for_all {
        let fix = format!("say so with --all; to decide for one run, give its id, as in `crew resume {first}`");
        screen::warn(format!("this one decision settles {} runs\n  fix: {fix}", settled.len()));
    }
    Ok(())
}
