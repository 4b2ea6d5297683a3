//! `crew runs` and `crew prune`.

use std::collections::BTreeSet;

use crewkit::internal::runs::{ending_with, journal_of, starting_with};
use crewkit::{RunSummary, SqliteJournal, Status};
use jiff::{SignedDuration, Timestamp};

use crate::arguments::{Prune, Runs};
use crate::exit::{Exit, Outcome, Stop};
use crate::screen;

pub async fn list(arguments: Runs) -> Outcome {
    print(&crewkit::Runs::new(journal_of(&arguments.dir)).list(arguments.filter()).await?, &arguments)
}

/// The runs of a batch that completed are left to JSON, and to a list that is filtered.
pub(super) fn print(runs: &[RunSummary], arguments: &Runs) -> Outcome {
    if arguments.json {
        screen::print_json(&runs)?;
    } else if runs.is_empty() {
        screen::note(if arguments.is_filtered() { "There are no such runs." } else { "There are no runs." });
    } else {
        let is_shown =
            |run: &&RunSummary| arguments.is_filtered() || run.batch.is_none() || run.status != Status::Completed;
        screen::print(&runs.iter().filter(is_shown).map(|run| line(run) + "\n").collect::<String>())?;
    }
    Ok(Exit::Done)
}

pub(super) fn line(run: &RunSummary) -> String {
    let local = |time: Timestamp| time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R").to_string();
    let started = started(run).map(local).unwrap_or_default();
    let status = format!("{:?}", run.status).to_lowercase();
    let labels: String = run.labels.iter().map(|(name, value)| format!("  {name}={}", value.escape_debug())).collect();
    let dry_run = if run.dry_run { "  (dry run)" } else { "" };
    format!("{}  {started}  {status:<11}  {}{labels}{dry_run}", run.run_id, run.crew)
}

fn started(run: &RunSummary) -> Option<Timestamp> {
    run.started.as_ref()?.parse().ok()
}

/// The one run whose id is `given`, or starts with it, or else ends with it.
pub(super) async fn find(journal: &SqliteJournal, given: &str) -> Result<RunSummary, Stop> {
    let mut alike = starting_with(journal, given.trim()).await?;
    alike.retain(|run| run.batch.is_none() || run.run_id == given.trim());
    if alike.is_empty() {
        alike = ending_with(journal, given.trim()).await?;
    }
    find_among(&alike, given).cloned()
}

pub(super) fn find_among<'a>(runs: &'a [RunSummary], given: &str) -> Result<&'a RunSummary, Stop> {
    let given = given.trim();
    let is_like =
        |run: &&RunSummary| (run.batch.is_none() && run.run_id.starts_with(given)) || run.run_id.ends_with(given);
    let alike: Vec<_> = runs.iter().filter(|_| !given.is_empty()).filter(is_like).collect();
    match (runs.iter().find(|run| run.run_id == given), alike.as_slice()) {
        (Some(run), _) | (None, &[run]) => Ok(run),
        (None, []) => Err(Stop::usage(format!("there is no run `{given}`\n  fix: see `crew runs`, or check --dir"))),
        _ => Err(Stop::usage(format!("`{given}` fits {} runs\n  fix: give more of the id", alike.len()))),
    }
}

/// A batch goes first and its runs with it, since a resumed batch would do a missing one again.
pub async fn prune(arguments: Prune) -> Outcome {
    let journal = journal_of(&arguments.dir);
    let runs = journal.runs().await?;
    // A prune that was cut short may have left runs whose batch is gone.
    let ids: BTreeSet<_> = runs.iter().map(|run| &run.run_id).collect();
    let batch_of = |run: &RunSummary| run.batch.clone().filter(|batch| ids.contains(batch));
    let is_old = |run: &RunSummary| {
        let age = started(run).map_or(SignedDuration::MAX, |time| Timestamp::now().duration_since(time));
        arguments.older_than.is_none_or(|days| age >= SignedDuration::from_hours(i64::from(days) * 24))
    };
    let is_over =
        |run: &RunSummary| run.status == Status::Completed || (arguments.all && run.status != Status::Running);
    let chosen: Vec<_> = match arguments.runs.as_slice() {
        [] => runs.iter().filter(|run| batch_of(run).is_none() && is_over(run) && is_old(run)).collect(),
        named => named.iter().map(|given| find_among(&runs, given)).collect::<Result<_, _>>()?,
    };
    if let Some(batch) = chosen.iter().find_map(|run| batch_of(run)) {
        return Err(Stop::usage(format!("a run of a batch cannot be removed alone\n  fix: remove the batch, {batch}")));
    }
    let chosen: BTreeSet<_> = chosen.into_iter().map(|run| &run.run_id).collect();
    let is_chosen = |run: &&RunSummary| [&run.run_id].into_iter().chain(&run.batch).any(|id| chosen.contains(id));
    let removed: Vec<_> = runs.iter().filter(is_chosen).map(|run| &run.run_id).collect();
    journal.remove(removed.clone()).await?;
    let store = crewkit::internal::project::folder_of(&arguments.dir).join(".crew");
    crewserve::local::remove_jobs(&store, removed.iter().copied().cloned().collect()).await?;
    screen::print(&format!(
        "Removed {}, and kept {}.",
        screen::counted(removed.len(), "run"),
        runs.len() - removed.len()
    ))?;
    Ok(Exit::Done)
}
