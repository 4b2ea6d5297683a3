//! What one attempt at a run writes to its journal and to any recording, without its secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use crewcore::base::secrets::Secrets;
use crewcore::lock;
use crewcore::step::{Kind, Record, SideEffect, Spending, StepPath};
use crewcore::values::event::Event;
use crewcore::values::failure::{Failure, journal_failure};
use crewcore::values::model::{ModelRequest, setup_text};
use crewcore::values::output::{CrewOutput, Status};
use crewcore::values::question::{DecisionRecord, Question, scrub_question};
use crewcore::values::report::Report;
use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture, Shared};
use serde::Serialize;
use serde_json::Value;

use super::entry::{Delta, Entry, StepEntry};
use super::history::History;
use super::prompt_deltas::{Series, Transcript};
use super::recording_file::Recording;
use super::write_queue::{Durability, Writer};

pub(crate) struct Recorder {
    writer: Option<Writer>,
    recording: Option<Recording>,
    masks: Secrets,
    series: Mutex<Series>,
    transcripts: Mutex<BTreeMap<String, Transcript>>,
    /// The tasks and items whose output is written.
    finished: Mutex<BTreeSet<String>>,
    /// Completes when the attempt's first entry has been written, or cannot be.
    start: Option<Shared<BoxFuture<'static, ()>>>,
}

impl Recorder {
    pub(super) fn new(writer: Option<Writer>, recording: Option<Recording>, masks: Secrets, past: &History) -> Self {
        let finished = past.finished.iter().filter_map(|output| Some(output["name"].as_str()?.to_owned()));
        Self {
            writer,
            recording,
            masks,
            series: Mutex::new(Series::after(past.texts.len())),
            transcripts: Mutex::default(),
            finished: Mutex::new(finished.collect()),
            start: None,
        }
    }

    /// Whether a run that stops here can go on later.
    pub fn has_journal(&self) -> bool {
        self.writer.is_some()
    }

    /// Why the journal takes nothing more.
    pub fn failure(&self) -> Option<Failure> {
        Some(journal_failure(self.masks.scrub(self.writer.as_ref()?.fault()?).into_owned()))
    }

    pub(super) fn masked(&self, value: impl Serialize) -> Value {
        let mut value = serde_json::to_value(value).unwrap_or_default();
        self.masks.scrub_json(&mut value);
        value
    }

    /// The entry is on its way at once. Await the future to know that it has arrived, unless there is a failure.
    pub(super) fn write(&self, entry: &Entry, durability: Durability) -> impl Future<Output = ()> + use<> {
        self.recording.iter().for_each(|recording| recording.add(entry));
        let is_last = matches!(entry, Entry::End(_));
        let written = self.writer.as_ref().map(|writer| writer.write(entry.to_line(), durability, is_last));
        OptionFuture::from(written).map(drop)
    }

    fn write_in_background(&self, entry: &Entry) {
        drop(self.write(entry, Durability::Written));
    }

    pub(super) fn start(&mut self, start: &Entry) {
        self.start = Some(self.write(start, Durability::Written).boxed().shared());
    }

    pub async fn started(&self) {
        OptionFuture::from(self.start.clone()).await;
    }

    /// Waits until even a power cut could not hide that this call may have been sent.
    pub async fn sending(&self, effect: SideEffect, source: &str) {
        let SideEffect { mut question, safe_to_repeat } = effect;
        scrub_question(&mut question, &self.masks);
        self.write(&Entry::Sending { question, source: source.to_owned(), safe_to_repeat }, Durability::Synced).await;
    }

    pub fn asked(&self, question: &Question) {
        let mut question = question.clone();
        scrub_question(&mut question, &self.masks);
        self.write_in_background(&Entry::Asked(question));
    }

    pub fn decided(&self, decision: &DecisionRecord) {
        self.write_in_background(&Entry::Decided(decision.clone()));
    }

    /// Waits for the writing only if the step cost something that would be lost with it.
    pub async fn step(&self, path: &StepPath, record: Record, sampled: Vec<Spending>, prompt: Option<&ModelRequest>) {
        let mut step = StepEntry { sampled, ..StepEntry::new(path.clone(), record) };
        self.masks.scrub_in_place(&mut step.agent);
        self.masks.scrub_json(&mut step.request);
        self.masks.scrub_json(&mut step.outcome);
        let is_awaited = match step.kind {
            // A reply that calls tools is written together with the notice of its first call, which is waited for.
            Kind::Model => step.outcome["Ok"]["tool_calls"].as_array().is_none_or(Vec::is_empty),
            Kind::Tool | Kind::Approval | Kind::Review => true,
            _ => false,
        };
        let written = {
            // The lock is held until the step is on its way, so that texts are numbered in the order of their writing.
            let mut series = lock(&self.series);
            if let Some(prompt) = prompt {
                step.texts = self.texts_of(&step, prompt, &mut series);
            } else if step.kind == Kind::ToolList {
                let Some(offer) = step.outcome.get("Ok") else { return };
                step.texts = vec![series.add("tools", &format!("tools {}", step.agent), offer.to_string().into())];
                step.outcome = Value::Null;
            }
            self.write(&Entry::Step(step), Durability::Written)
        };
        if is_awaited {
            written.await;
        }
    }

    fn texts_of(&self, step: &StepEntry, prompt: &ModelRequest, series: &mut Series) -> Vec<Delta> {
        let mut setup = setup_text(prompt);
        self.masks.scrub_in_place(&mut setup);
        let conversation = format!("{}{}", series_prefix(&step.task), step.id.conversation());
        let news =
            lock(&self.transcripts).entry(conversation.clone()).or_default().advance(&prompt.messages, &self.masks);
        vec![
            series.add("setup", &format!("setup {}", step.agent), setup.into()),
            series.add("opening", &conversation, news),
        ]
    }

    pub fn note_event(&self, event: &Event) {
        match event {
            Event::Warning { message, .. } => self.write_in_background(&Entry::Warning(message.clone())),
            Event::TaskFinished { output, .. } if lock(&self.finished).insert(output.name.clone()) => {
                let prefix = series_prefix(&output.name);
                lock(&self.series).close(&prefix);
                lock(&self.transcripts).retain(|conversation, _| !conversation.starts_with(&prefix));
                self.write_in_background(&Entry::Finished(self.masked(output)));
            }
            _ => {}
        }
    }

    /// Lets go of a run that is to be resumed, once all that it did is written.
    pub async fn leave(&self) {
        let note = Entry::Warning("the run was interrupted, because its server was stopped".to_owned());
        OptionFuture::from(self.writer.as_ref().map(|writer| writer.write(note.to_line(), Durability::Synced, true)))
            .await;
    }

    /// Writes how the attempt ended, and lets go of the run.
    pub async fn close(&self, output: &CrewOutput, report: &Report) -> Result<(), Failure> {
        let durability = if output.status == Status::Paused { Durability::Synced } else { Durability::Written };
        self.write(&Entry::End(self.masked(output)), durability).await;
        let saving = self.recording.as_ref().map(|recording| recording.save(output.status, report));
        let saved = OptionFuture::from(saving).await.unwrap_or(Ok(()));
        self.failure().map_or(saved, Err)
    }
}

/// The name of each of a task's conversations starts with this, so that all can be dropped when the task ends.
fn series_prefix(task: &str) -> String {
    format!("{task}\0")
}
