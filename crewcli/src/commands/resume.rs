//! `crew resume`.

use std::collections::BTreeSet;

use crewkit::internal::runs;
use crewkit::{Crew, Kickoff, RunSummary, Status};

use super::run::{attended, build, follow, report};
use super::{batch, runs::find};
use crate::arguments::Resume;
use crate::exit::{Outcome, Stop};

pub async fn resume(arguments: Resume) -> Outcome {
    let (journal, reporting) = (runs::journal_of(&arguments.dir), &arguments.reporting);
    let found = async {
        let all = journal.runs().await?;
        let run_id = chosen(&arguments, &all)?;
        Ok((runs::history(&journal, &run_id).await?, run_id))
    };
    let (past, run_id) = match found.await {
        Ok(found) => found,
        Err(stop) => return report(Err(stop), reporting, None),
    };
    let mut labels = past.start.labels.clone();
    labels.extend(arguments.model.as_deref().map(|model| ("model".to_owned(), model.into())));
    if labels.contains_key("each") {
        return batch::resume(&arguments, run_id, past, labels).await;
    }
    labels.retain(|name, _| !["batch", "forked_from"].contains(&name.as_str()));
    let outcome = async {
        let crew = attended(build(&arguments.dir, &labels, Some(journal))).build()?;
        follow(&crew, runs::labelled(kickoff(&arguments, &crew, run_id)?, labels), reporting).await
    };
    report(outcome.await, reporting, Some(crate::screen::dir_flag(&arguments.dir)))
}

/// The run that is named, or else the latest that has work left and that no fork has taken over.
pub(super) fn chosen(arguments: &Resume, all: &[RunSummary]) -> Result<String, Stop> {
    if let Some(given) = &arguments.run {
        return Ok(find(all, given)?.run_id.clone());
    }
    let is_wanted = |status| arguments.from.is_some() || !matches!(status, Status::Completed | Status::Unreadable);
    let superseded: BTreeSet<_> = all.iter().filter_map(|run| run.forked_from.as_ref()).collect();
    let wanted =
        all.iter().filter(|run| run.batch.is_none() && is_wanted(run.status) && !superseded.contains(&run.run_id));
    let latest = wanted.max_by_key(|run| run.status != Status::Running).map(|run| run.run_id.clone());
    latest.ok_or_else(|| Stop::usage("there is no unfinished run\n  fix: see `crew runs`, or check --dir"))
}

pub(super) fn kickoff(arguments: &Resume, crew: &Crew, run_id: String) -> Result<Kickoff, Stop> {
    let resume = crewkit::Resume::new(run_id).inputs(arguments.inputs.read()?).all(arguments.all);
    let resume = arguments.from.iter().fold(arguments.decision.applied_to(resume), crewkit::Resume::from_task);
    Ok(arguments.record.iter().fold(crew.resume(resume), Kickoff::record))
}
