//! What one sitting of a run writes down, to its journal and to any recording, without its secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Instant;

use crewcore::base::secrets::Secrets;
use crewcore::lock;
use crewcore::step::effects::conversation_of;
use crewcore::values::event::Event;
use crewcore::values::failure::{Failure, unjournalled};
use crewcore::values::model::ModelRequest;
use crewcore::values::output::{CrewOutput, Status};
use crewcore::values::question::{Question, scrub_question};
use futures::future::OptionFuture;
use serde::Serialize;
use serde_json::Value;

use super::entry::{Entry, Kind, Step};
use super::history::History;
use super::recording::Recording;
use super::texts::{Series, Text, Transcript, setup};
use super::writer::{Care, Writer};

pub(crate) struct Diary {
    writer: Option<Writer>,
    recording: Option<Recording>,
    masks: Secrets,
    series: Mutex<Series>,
    transcripts: Mutex<BTreeMap<String, Transcript>>,
    /// The tasks and items whose output is written.
    finished: Mutex<BTreeSet<String>>,
    began: Instant,
    time_before: u64,
}

impl Diary {
    pub(super) fn new(writer: Option<Writer>, recording: Option<Recording>, masks: Secrets, past: &History) -> Self {
        let finished = past.finished.iter().filter_map(|output| Some(output["name"].as_str()?.to_owned())).collect();
        let time_before = past.steps.values().filter_map(|(step, _)| Some(step.span?.1)).max().unwrap_or_default();
        let series = Mutex::new(Series::after(past.texts.len()));
        Self {
            writer,
            recording,
            masks,
            series,
            transcripts: Mutex::default(),
            finished: Mutex::new(finished),
            began: Instant::now(),
            time_before,
        }
    }

    /// Whether a run that stops here can go on later.
    pub fn is_kept(&self) -> bool {
        self.writer.is_some()
    }

    pub fn fault(&self) -> Option<Failure> {
        Some(unjournalled(self.masks.scrub(self.writer.as_ref()?.fault()?).into_owned()))
    }

    pub(super) fn clock(&self) -> u64 {
        self.time_before.saturating_add(self.began.elapsed().as_millis() as u64)
    }

    pub(super) fn masked(&self, value: impl Serialize) -> Value {
        let mut value = serde_json::to_value(value).unwrap_or_default();
        self.masks.scrub_json(&mut value);
        value
    }

    pub(super) fn masked_text(&self, mut text: String) -> String {
        self.masks.scrub_in_place(&mut text);
        text
    }

    pub(super) fn masked_question(&self, mut question: Question) -> Question {
        scrub_question(&mut question, &self.masks);
        question
    }

    /// The entry is on its way at once. Await the future to know that it has arrived, unless there is a fault.
    pub(super) fn write(&self, entry: &Entry, care: Care) -> impl Future + use<> {
        self.recording.iter().for_each(|recording| recording.add(entry));
        let is_last = matches!(entry, Entry::End(_));
        OptionFuture::from(self.writer.as_ref().map(|writer| writer.write(entry.to_line(), care, is_last)))
    }

    /// They must be the next texts that are written for this conversation.
    pub(super) fn texts(&self, step: &Step, request: &ModelRequest) -> Vec<Text> {
        let news =
            lock(&self.transcripts).entry(conversation(step)).or_default().advance(&request.messages, &self.masks);
        vec![self.masked_text(setup(request)).into(), news]
    }

    /// `texts` are already masked.
    pub(super) fn step(&self, mut step: Step, texts: Vec<Text>) -> impl Future + use<> {
        let names = match step.kind {
            Kind::Model => vec![("setup", format!("setup {}", step.agent)), ("opening", conversation(&step))],
            _ => vec![("tools", format!("tools {}", step.agent))],
        };
        // Held until the step is on its way, so that texts are numbered in the order in which they are written.
        let mut series = lock(&self.series);
        step.texts = names.iter().zip(texts).map(|((family, name), text)| series.add(family, name, text)).collect();
        self.write(&Entry::Step(step), Care::Written)
    }

    pub fn hear(&self, event: &Event) {
        match event {
            Event::Warning { message, .. } => drop(self.write(&Entry::Warning(message.clone()), Care::Written)),
            Event::TaskFinished { output, .. } if lock(&self.finished).insert(output.name.clone()) => {
                let prefix = format!("{}\0", output.name);
                lock(&self.series).close(&prefix);
                lock(&self.transcripts).retain(|conversation, _| !conversation.starts_with(&prefix));
                drop(self.write(&Entry::Finished(self.masked(output)), Care::Written));
            }
            _ => {}
        }
    }

    /// Writes how the sitting ended, and lets go of the run.
    pub async fn close(&self, output: &CrewOutput) -> Result<(), Failure> {
        let care = if output.status == Status::Paused { Care::Synced } else { Care::Written };
        self.write(&Entry::End(self.masked(output)), care).await;
        let saved = OptionFuture::from(self.recording.as_ref().map(Recording::save)).await;
        self.fault().map_or(saved.unwrap_or(Ok(())), Err)
    }
}

/// It starts with the task's name, so that all of a task's can be dropped when it ends.
fn conversation(step: &Step) -> String {
    format!("{}\0{}", step.task, conversation_of(&step.id))
}
