//! A project's journal, as the command line looks at it.

use std::collections::BTreeMap;
use std::path::Path;

use crewcore::base::text::digest;
use crewcore::load::find_project;
use crewcore::values::journal::{Journal, RunLog};
use serde_json::json;

use crate::journal::entry::{Entry, Start, VERSION};
pub use crate::journal::entry::{Kind, Step};
pub use crate::journal::history::History;
use crate::journal::{Origin, new_nonce, new_run_id, recording, unusable};
use crate::{Crew, Inputs, Kickoff, Result, Resume, SqliteJournal, Status};

pub fn journal_of(project: &Path) -> SqliteJournal {
    SqliteJournal::new(find_project(project).map_or_else(|_| project.to_owned(), |(folder, _)| folder).join(".crew"))
}

pub async fn history(journal: &SqliteJournal, run_id: &str) -> Result<History> {
    let lines = journal.0.read(run_id).await.map_err(unusable)?;
    History::of_run(run_id, &lines)
}

/// The labels that a recording was made with.
pub fn labels_in(recording: &Path) -> Result<Inputs> {
    Ok(recording::read(recording)?.start.labels)
}

pub fn labelled(kickoff: Kickoff, labels: Inputs) -> Kickoff {
    kickoff.with(|order| order.labels.extend(labels))
}

/// A batch is kept as a run with no steps. The id of each of its runs is its own, and that run's number.
pub struct KeptBatch {
    pub id: String,
    /// Those that all its runs share.
    pub inputs: Inputs,
    log: Box<dyn RunLog>,
}

impl KeptBatch {
    pub async fn begin(journal: &SqliteJournal, crew: &Crew, labels: Inputs, inputs: Inputs) -> Result<Self> {
        let nonce = new_nonce();
        let masked = super::project::expanded(crew).secrets.marked(&nonce).scrub_inputs(inputs.clone());
        let (crew, time) = (crew.name().to_owned(), Some(jiff::Timestamp::now()));
        let start = Start { version: VERSION, crew, time, nonce, inputs: masked, labels, ..Start::default() };
        Self::claim(journal, new_run_id(), start, inputs).await
    }

    pub async fn resume(journal: &SqliteJournal, crew: &Crew, id: String, past: History) -> Result<Self> {
        let unmasks = super::project::expanded(crew).secrets.marked(&past.start.nonce).reversed();
        let inputs = unmasks.scrub_inputs(past.start.inputs.clone());
        Self::claim(journal, id, past.start, inputs).await
    }

    async fn claim(journal: &SqliteJournal, id: String, start: Start, inputs: Inputs) -> Result<Self> {
        let mut log = journal.claim(&id).await.map_err(unusable)?;
        log.append(vec![Entry::Start(start).to_line()], false).await.map_err(unusable)?;
        Ok(Self { id, inputs, log })
    }

    pub async fn end(mut self, status: Status) -> Result<()> {
        self.log.append(vec![Entry::End(json!({ "status": status })).to_line()], false).await.map_err(unusable)
    }
}

/// Makes `kickoff` the run with this number in a batch. With `resume`, it goes on if it has begun.
pub fn in_batch(kickoff: Kickoff, batch: &str, number: usize, resume: Option<Resume>) -> Kickoff {
    kickoff.with(|order| {
        let (run_id, line) = (format!("{batch}-{number}"), line_digest(order.inputs.as_ref().ok()));
        order.labels.extend([("batch".to_owned(), json!(batch)), ("line".to_owned(), json!(line))]);
        order.origin = match resume {
            Some(mut resume) => {
                resume.run_id = run_id;
                Origin::Batch(resume)
            }
            None => Origin::New(run_id),
        };
    })
}

fn line_digest(inputs: Option<&Inputs>) -> String {
    digest(&json!(inputs).to_string())
}

/// The number of the first run of a batch that began with other inputs than `lines` has for it now.
pub async fn first_changed_line(
    journal: &SqliteJournal,
    batch: &str,
    lines: impl Iterator<Item = Option<Inputs>>,
) -> Result<Option<usize>> {
    let begun = |ends: crewstore::Ends| {
        let Ok(Entry::Start(start)) = Entry::parse(&ends.first?) else { return None };
        Some((ends.run.strip_prefix(batch)?.strip_prefix('-')?.parse().ok()?, start.labels.get("line")?.clone()))
    };
    let mut begun: BTreeMap<usize, _> =
        journal.0.runs().await.map_err(unusable)?.into_iter().filter_map(|(ends, _)| begun(ends)).collect();
    let is_changed = |(inputs, number): &(Option<Inputs>, usize)| {
        begun.remove(number).is_some_and(|line| line != line_digest(inputs.as_ref()))
    };
    let changed = lines.zip(1..).find(is_changed).map(|(_, number)| number);
    Ok(changed.or(begun.into_keys().next()))
}
