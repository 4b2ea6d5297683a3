//! A project's journal, as the command line looks at it.

use std::collections::BTreeMap;
use std::path::Path;

use crewcore::base::text::digest;
use serde_json::json;

pub use crate::journal::entry::Start;
use crate::journal::entry::{Entry, VERSION};
use crate::journal::{History, Origin, new_nonce, new_run_id, recording_file, unusable};
use crate::live::expand_all;
use crate::{
    Crew, Inputs, Journal, Kickoff, Labels, Result, Resume, RunEnds, RunLog, RunSummary, Runs, SqliteJournal, Status,
};

pub fn journal_of(project: &Path) -> SqliteJournal {
    SqliteJournal::new(super::project::folder_of(project).join(".crew"))
}

/// A run as one page.
#[cfg(feature = "serve")]
pub async fn trace(runs: &Runs, run_id: &str) -> Result<String> {
    runs.trace(run_id).await
}

/// What a run's latest attempt began with, such as the command line's options. Its steps are not parsed.
pub async fn latest_start(journal: &SqliteJournal, run_id: &str) -> Result<Start> {
    let mut lines = journal.read_run(run_id).await.map_err(unusable)?;
    lines.retain(|line| line.starts_with(r#"{"start""#));
    Ok(History::of_run(run_id, &lines)?.start)
}

/// A whole id gives its own run alone, since that of a batch also starts the id of each of its many runs.
pub async fn starting_with(journal: &SqliteJournal, prefix: &str) -> Result<Vec<RunSummary>> {
    let mut found = journal.0.with_id(prefix).await.map_err(unusable)?;
    if found.is_empty() {
        found = journal.0.starting_with(prefix).await.map_err(unusable)?;
    }
    summaries(journal, found).await
}

pub async fn ending_with(journal: &SqliteJournal, suffix: &str) -> Result<Vec<RunSummary>> {
    summaries(journal, journal.0.ending_with(suffix).await.map_err(unusable)?).await
}

async fn summaries(journal: &SqliteJournal, all: Vec<RunEnds>) -> Result<Vec<RunSummary>> {
    let runs = Runs::new(journal.clone());
    let mut summaries = Vec::new();
    for ends in &all {
        summaries.push(runs.summary(ends).await?);
    }
    Ok(summaries)
}

/// What a recording began with, such as the command line's options.
pub fn start_of_recording(recording: &Path) -> Result<Start> {
    Ok(recording_file::read(recording)?.start)
}

pub fn with_options(kickoff: Kickoff, options: Inputs) -> Kickoff {
    kickoff.with(|settings| settings.options.extend(options))
}

/// A batch is kept as a run with no steps. The id of each of its runs is its own, and that run's number.
pub struct KeptBatch {
    pub id: String,
    /// Those that all its runs share.
    pub inputs: Inputs,
    log: Box<dyn RunLog>,
}

impl KeptBatch {
    pub async fn begin(
        journal: &SqliteJournal,
        crew: &Crew,
        options: Inputs,
        labels: Labels,
        inputs: Inputs,
    ) -> Result<Self> {
        let nonce = new_nonce();
        let masked = expand_all(&crew.0).secrets.marked(&nonce).scrub_inputs(inputs.clone());
        let options = options.into_iter().chain(crew.0.options()).collect();
        let reading = crew.0.spec.reading;
        let crew = crew.name().to_owned();
        let time = Some(jiff::Timestamp::now());
        let start =
            Start { version: VERSION, crew, time, nonce, inputs: masked, options, labels, reading, ..Start::default() };
        Self::claim(journal, new_run_id(), start, inputs).await
    }

    pub async fn resume(journal: &SqliteJournal, crew: &Crew, id: String, start: Start) -> Result<Self> {
        let unmasks = expand_all(&crew.0).secrets.unmasks(&start.nonce);
        let inputs = unmasks.scrub_inputs(start.inputs.clone());
        Self::claim(journal, id, start, inputs).await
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
    kickoff.with(|settings| {
        let run_id = format!("{batch}-{number}");
        let line = line_digest(settings.inputs.as_ref().ok());
        settings.options.extend([("batch".to_owned(), json!(batch)), ("line".to_owned(), json!(line))]);
        settings.origin = match resume {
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
    let begun = |ends: RunEnds| {
        let Ok(Entry::Start(start)) = Entry::parse(&ends.first) else { return None };
        Some((ends.run_id.strip_prefix(batch)?.strip_prefix('-')?.parse().ok()?, start.options.get("line")?.clone()))
    };
    let mut begun: BTreeMap<usize, _> =
        journal.0.starting_with(batch).await.map_err(unusable)?.into_iter().filter_map(begun).collect();
    let is_changed = |(inputs, number): &(Option<Inputs>, usize)| {
        begun.remove(number).is_some_and(|line| line != line_digest(inputs.as_ref()))
    };
    let changed = lines.zip(1..).find(is_changed).map(|(_, number)| number);
    Ok(changed.or(begun.into_keys().next()))
}
