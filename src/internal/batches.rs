//! The runs of a batch, as the command line looks at them. They are read a page at a time, since there may be many.

use std::collections::BTreeMap;

use futures::stream::{BoxStream, try_unfold};
use futures::{StreamExt, TryStreamExt};

pub use crate::kickoff::kept_batch::{KeptBatch, NewBatch, in_batch};

use super::runs::latest_start;
use crate::journal::entry::{Entry, LINE, Start};
use crate::journal::unusable;
use crate::kickoff::kept_batch::line_digest;
use crate::{Crew, CrewOutput, Inputs, Question, Result, Resume, RunEnds, RunSummary, Runs, SqliteJournal, Status};

const PAGE: usize = 256;

/// The inputs that all the runs share, of the batch that began with `start`.
pub fn common_inputs(crew: &Crew, start: &Start) -> Inputs {
    super::project::secrets(crew).unmasks(&start.nonce).scrub_inputs(start.inputs.clone())
}

fn members<'a>(journal: &'a SqliteJournal, batch: &str) -> BoxStream<'a, Result<RunEnds>> {
    let prefix = format!("{batch}-");
    let pages = try_unfold((prefix.clone(), prefix), move |(prefix, after)| async move {
        let page = journal.0.page_starting_with(&prefix, &after, PAGE).await.map_err(unusable)?;
        let last = page.last().map(|last| last.run_id.clone());
        Ok::<_, crate::Error>(last.map(|last| (futures::stream::iter(page).map(Ok), (prefix, last))))
    });
    pages.try_flatten().boxed()
}

fn number_of(batch: &str, run_id: &str) -> Option<usize> {
    run_id.strip_prefix(batch)?.strip_prefix('-')?.parse().ok()
}

/// Adds what each run of the batch has used to `output`, and lists those runs in order. A lone run has none.
pub async fn add_members(journal: &SqliteJournal, batch: &str, output: &mut CrewOutput) -> Result<Vec<RunSummary>> {
    let runs = Runs::new(journal.clone());
    let mut summaries = Vec::new();
    let mut members = members(journal, batch);
    while let Some(ends) = members.try_next().await? {
        let summary = runs.summary(&ends).await?;
        if summary.status != Status::Unreadable {
            let member = runs.get(&ends.run_id).await?.output;
            output.usage += member.usage;
            for (name, usage) in member.usage_by_model {
                *output.usage_by_model.entry(name).or_default() += usage;
            }
            for (role, usage) in member.usage_by_agent {
                *output.usage_by_agent.entry(role).or_default() += usage;
            }
        }
        summaries.push(summary);
    }
    summaries.sort_by_cached_key(|member| (member.run_id.len(), member.run_id.clone()));
    Ok(summaries)
}

/// The questions that the decision of `resume` would settle, each with the id of its run. `None` if it has no decision.
pub async fn settled_by(
    journal: &SqliteJournal,
    batch: &str,
    resume: &Resume,
) -> Result<Option<Vec<(String, Question)>>> {
    if !resume.has_decision() {
        return Ok(None);
    }
    let runs = Runs::new(journal.clone());
    let mut settled = Vec::new();
    let mut members = members(journal, batch);
    while let Some(ends) = members.try_next().await? {
        if !matches!(RunSummary::of(&ends).status, Status::Completed | Status::Unreadable) {
            let open = runs.get(&ends.run_id).await?.output.questions;
            let answers = resume.answers(open, &[]).into_iter().flatten();
            settled.extend(answers.map(|(question, _)| (ends.run_id.clone(), question)));
        }
    }
    settled.sort_by_key(|(run_id, _)| number_of(batch, run_id));
    Ok(Some(settled))
}

/// The number of the first run that began with other inputs than `rows` has for it now. One that failed may have others.
pub async fn first_changed_row(
    journal: &SqliteJournal,
    batch: &str,
    rows: impl Iterator<Item = Option<Inputs>>,
) -> Result<Option<usize>> {
    let mut begun = BTreeMap::new();
    let mut members = members(journal, batch);
    while let Some(ends) = members.try_next().await? {
        if let Ok(Entry::Start(mut start)) = Entry::parse(&ends.first)
            && RunSummary::of(&ends).status != Status::Failed
        {
            begun.extend(number_of(batch, &ends.run_id).zip(start.options.remove(LINE)));
        }
    }
    for (inputs, number) in rows.zip(1..) {
        let now = line_digest(inputs.as_ref());
        // A row that was corrected once has its digest in a later start.
        if begun.remove(&number).is_some_and(|first| first != now)
            && latest_start(journal, &format!("{batch}-{number}")).await?.options.get(LINE) != Some(&now.into())
        {
            return Ok(Some(number));
        }
    }
    Ok(begun.into_keys().next())
}
