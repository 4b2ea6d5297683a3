//! What a kickoff starts from: nothing, a run in the journal, or a recording.

use std::path::PathBuf;
use std::sync::Arc;

use crewcore::base::panics::catch_panic;
use crewcore::base::problem::{Place, fail_on_errors};
use crewcore::base::secrets::{Secrets, unrestored};
use crewcore::base::text::suggest;
use crewcore::plan::Plan;
use crewcore::values::journal::Journal;
use crewcore::values::output::{CrewOutput, Status};
use futures::FutureExt;
use futures::future::ready;
use serde_json::{Map, Value};

use super::entry::{Entry, Start, VERSION};
use super::history::History;
use super::recording::{self, Recording};
use super::writer::{Care, Claim, Writer};
use super::{Diary, Resume, fingerprint, unusable};
use crate::crew::Definition;
use crate::{Inputs, Result};

#[derive(Debug, Clone)]
pub(crate) enum Origin {
    New(String),
    Journal(Resume),
    /// A run of a batch, which may not have begun, and for which the decision may not be meant.
    Batch(Resume),
    Recording(PathBuf),
}

#[derive(Default)]
pub(crate) struct Opening {
    pub run_id: String,
    pub past: History,
    pub is_replay: bool,
    claim: Option<Claim>,
    /// The entries that `past` was made of.
    lines: Vec<String>,
    is_resumed: bool,
    is_fork: bool,
    decisions: Vec<Entry>,
}

pub(crate) fn new_run_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// What makes the stand-ins for one run's secrets its own.
pub(crate) fn new_nonce() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

impl Opening {
    pub async fn of(origin: &Origin, crew: &Definition) -> Result<Self> {
        let journal = crew.journal.as_ref().or(crew.runtime.0.settings.journal.as_ref());
        let fresh = |run_id: &str| Self {
            run_id: run_id.to_owned(),
            claim: journal.map(|journal| claim(journal, run_id)),
            ..Self::default()
        };
        let (resume, must_be_there) = match origin {
            Origin::New(run_id) => return Ok(fresh(run_id)),
            Origin::Recording(path) => {
                return Ok(Self {
                    run_id: new_run_id(),
                    past: recording::read(path)?,
                    is_replay: true,
                    ..Self::default()
                });
            }
            Origin::Journal(resume) => (resume, true),
            Origin::Batch(resume) => (resume, false),
        };
        let (run_id, nowhere) = (resume.run_id.clone(), Place::default());
        let journal =
            journal.ok_or_else(|| nowhere.error("the crew has no journal to resume from", "give it `.journal(…)`"))?;
        let mut log = claim(journal, &run_id).await.map_err(unusable)?;
        let lines =
            catch_panic(log.read()).await.and_then(|read| read.map_err(|error| error.to_string())).map_err(unusable)?;
        if lines.is_empty() && must_be_there {
            return Err(nowhere.error(format!("the journal has no run `{run_id}`"), "see `crew runs`").into());
        }
        let past = History::of_run(&run_id, &lines)?;
        let mut opening = Self {
            run_id,
            past,
            is_resumed: !lines.is_empty(),
            lines,
            claim: Some(ready(Ok(log)).boxed()),
            ..Self::default()
        };
        if let Some(task) = &resume.from_task {
            let names = || crew.spec.tasks.keys();
            let unknown = || {
                nowhere.error(
                    format!("the crew has no task `{task}`"),
                    suggest(task, names().map(String::as_str), "correct it"),
                )
            };
            let kept: Vec<_> = names().take(crew.spec.tasks.get_index_of(task).ok_or_else(unknown)?).collect();
            let forgotten = Entry::Forgotten(
                opening.past.start.tasks.keys().filter(|name| !kept.contains(name)).cloned().collect(),
            );
            opening.lines.push(forgotten.to_line());
            opening.past.absorb(forgotten);
            opening.past.start.labels.remove("batch");
            opening.past.start.labels.insert("forked_from".to_owned(), opening.run_id.into());
            opening = Self {
                past: opening.past,
                lines: opening.lines,
                is_resumed: true,
                is_fork: true,
                ..fresh(&new_run_id())
            };
        }
        opening.decisions = resume
            .settle(&opening.past.open)
            .or_else(|fault| if must_be_there { Err(fault) } else { Ok(Vec::new()) })?;
        Ok(opening)
    }

    pub fn has_past(&self) -> bool {
        self.is_replay || self.is_resumed
    }

    /// The output of a run that has nothing left to do.
    pub fn completed(&self) -> Option<CrewOutput> {
        self.past.output().filter(|output| output.status == Status::Completed && !self.is_replay)
    }

    /// The inputs that it began with.
    pub fn inputs(&self, secrets: &Secrets) -> Inputs {
        self.unmasks(secrets).scrub_inputs(self.past.start.inputs.clone())
    }

    /// What turns the stand-ins of this run's journal back into secrets.
    pub fn unmasks(&self, secrets: &Secrets) -> Secrets {
        if self.is_replay { Secrets::default() } else { secrets.marked(&self.past.start.nonce).reversed() }
    }

    /// Starts to write, unless the crew is no longer the one that began the run. `None` if nothing is kept or read.
    pub fn begin(
        &mut self,
        (crew, plan): (&Definition, &Plan),
        secrets: &Secrets,
        labels: &Map<String, Value>,
        record: Option<PathBuf>,
    ) -> Result<Option<Diary>> {
        if self.claim.is_none() && record.is_none() && !self.is_replay {
            return Ok(None);
        }
        if let Some(fault) = unrestored(&plan.inputs.clone().into(), &self.past.start.nonce).filter(|_| self.is_resumed)
        {
            return Err(unusable(fault));
        }
        let tasks = fingerprint::of(plan, &crew.wiring);
        fail_on_errors(fingerprint::mismatches(&self.past, &tasks, &crew.spec))?;
        let nonce = if self.has_past() { self.past.start.nonce.clone() } else { new_nonce() };
        let recording = record.map(|path| Recording::new(path, &nonce));
        let writer = self.claim.take().map(Writer::start);
        let masks = secrets.marked(&nonce);
        let start = Entry::Start(Start {
            version: VERSION,
            crew: crew.spec.name().to_owned(),
            time: Some(jiff::Timestamp::now()),
            windows: plan.context_windows(),
            labels: self.past.start.labels.clone().into_iter().chain(labels.clone()).collect(),
            nonce,
            inputs: masks.scrub_inputs(plan.inputs.clone()),
            tasks,
        });

        // A fork is listed by its own start, and a recording of a resumed run must be whole.
        let carried = std::mem::take(&mut self.lines);
        if let Some(writer) = writer.as_ref().filter(|_| self.is_fork) {
            [start.to_line()]
                .into_iter()
                .chain(carried.iter().cloned())
                .for_each(|line| drop(writer.write(line, Care::Written, false)));
        }
        if let Some(recording) = &recording {
            carried.iter().filter_map(|line| Entry::parse(line).ok()).for_each(|entry| recording.add(&entry));
        }
        let diary = Diary::new(writer, recording, masks, &self.past);
        for mut entry in [start].into_iter().chain(self.decisions.drain(..)).filter(|_| !self.is_replay) {
            if let Entry::Step(step) = &mut entry {
                (step.outcome, step.span) = (diary.masked(&step.outcome), Some((diary.clock(), diary.clock())));
            }
            drop(diary.write(&entry, Care::Written));
            self.past.absorb(entry);
        }
        Ok(Some(diary))
    }
}

fn claim(journal: &Arc<dyn Journal>, run_id: &str) -> Claim {
    let (journal, run_id) = (journal.clone(), run_id.to_owned());
    async move { catch_panic(journal.claim(&run_id)).await?.map_err(|error| error.to_string()) }.boxed()
}
