//! A run's entries, folded into how things stand.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crewcore::base::json::parse_stored;
use crewcore::plan::Offer;
use crewcore::step::{Kind, Record, Segment, StepLog, StepPath};
use crewcore::values::output::CrewOutput;
use crewcore::values::question::{Question, QuestionKind};
use crewcore::values::report::split_item_name;
use serde::Deserialize;
use serde_json::{Value, json};

use super::entry::{Delta, Entry, Start, Unreadable};
use super::{prompt_deltas, unusable};

#[derive(Default)]
pub struct History {
    /// That of the latest attempt.
    pub start: Start,
    pub log: StepLog,
    pub texts: Vec<Delta>,
    /// The number of the first text of each step that has any.
    first_texts: BTreeMap<StepPath, usize>,
    /// What has no outcome yet, in order.
    open: Vec<OpenQuestion>,
    /// Outputs of tasks and items, in the order in which they finished.
    pub finished: Vec<Value>,
    /// The names of the servers and toolsets that calls were sent to.
    pub used_sources: BTreeSet<String>,
    pub warnings: Vec<String>,
    /// The output, unless the last attempt was cut off.
    pub ending: Option<Value>,
}

struct OpenQuestion {
    question: Question,
    /// If not, it is about a call that was in flight when the journal ends.
    was_asked: bool,
}

impl History {
    /// An error has the number of the entry at fault, from 1.
    pub fn of<'a>(lines: impl IntoIterator<Item = &'a str>) -> Result<Self, (usize, Unreadable)> {
        let mut history = Self::default();
        for (line, number) in lines.into_iter().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            history.absorb(Entry::parse(line).map_err(|fault| (number, fault))?);
        }
        Ok(history)
    }

    pub fn of_run(run_id: &str, lines: &[String]) -> crate::Result<Self> {
        Self::of(lines.iter().map(String::as_str)).map_err(|(_, fault)| {
            unusable(format!("the run {run_id} {fault}\n  fix: {}", fault.fix().unwrap_or("start a new run")))
        })
    }

    pub fn absorb(&mut self, entry: Entry) {
        self.ending = None;
        match entry {
            Entry::Start(start) => {
                self.log.prepare_to_resume();
                self.start = start;
            }
            Entry::Sending { question, source, safe_to_repeat } => {
                let path = question.id.as_str().into();
                self.close_question(&path);
                self.log.state.in_flight.insert(path);
                self.used_sources.insert(source);
                self.open.extend((!safe_to_repeat).then_some(OpenQuestion { question, was_asked: false }));
            }
            Entry::Asked(question) => {
                self.close_question(&question.id.as_str().into());
                self.open.push(OpenQuestion { question, was_asked: true });
            }
            Entry::Released(path) => {
                self.close_question(&path);
                self.log.state.in_flight.remove(&path);
            }
            Entry::Decided(decision) => self.log.state.decisions.push(decision),
            Entry::Step(mut step) => {
                self.close_question(&step.id);
                if !step.texts.is_empty() {
                    self.first_texts.insert(step.id.clone(), self.texts.len());
                    self.texts.append(&mut step.texts);
                }
                self.log.add_spending(&step.id, std::mem::take(&mut step.sampled));
                let (path, record) = step.into_record();
                self.log.add(path, record);
            }
            Entry::Finished(output) => self.finished.push(output),
            Entry::Warning(message) if self.warnings.contains(&message) => {}
            Entry::Warning(message) => self.warnings.push(message),
            Entry::Forgotten(tasks) => self.forget(&tasks),
            Entry::ForgottenVisits(visits) => {
                self.forget_within(&visits);
                // The tasks that are kept finish again as they are read back.
                self.finished.clear();
            }
            Entry::End(output) => self.ending = Some(output),
        }
    }

    fn close_question(&mut self, path: &StepPath) {
        self.log.note_progress(path);
        if !self.open.is_empty() {
            let id = path.to_string();
            self.open.retain(|open| open.question.id != id);
        }
    }

    fn forget(&mut self, tasks: &[String]) {
        let root = StepPath::root();
        self.forget_within(&tasks.iter().map(|task| root.task(task)).chain([root.child(Segment::Planning)]).collect());
        self.finished.retain(|output| {
            let name = output["name"].as_str().unwrap_or_default();
            !tasks.iter().any(|task| task == split_item_name(name).map_or(name, |(whole, _)| whole))
        });
    }

    fn forget_within(&mut self, roots: &BTreeSet<StepPath>) {
        self.log.forget(roots);
        self.open.retain(|open| !StepPath::from(open.question.id.as_str()).is_within_any(roots));
    }

    /// A step's record with its whole outcome, which for a list of tools is stored as a text.
    pub fn whole_record(&self, path: &StepPath) -> Option<Record> {
        let mut record = self.log.get(path)?.clone();
        if record.kind == Kind::ToolList {
            record.outcome = json!({ "Ok": parse_stored::<Value>(&self.text(path, 0)).unwrap_or_default() });
        }
        Some(record)
    }

    /// The number of the first of a step's texts. A model call has two: its setup and its conversation.
    pub fn first_text(&self, path: &StepPath) -> Option<usize> {
        self.first_texts.get(path).copied()
    }

    pub fn text(&self, path: &StepPath, index: usize) -> String {
        self.first_text(path).and_then(|first| prompt_deltas::rebuild(&self.texts, first + index)).unwrap_or_default()
    }

    /// The questions that were asked and, unless the run is still going, those about the calls that it left in flight.
    pub fn open_questions(&self, is_running: bool) -> Vec<Question> {
        let asked = self.open.iter().filter(|open| open.was_asked);
        let in_flight = self.open.iter().filter(|open| !open.was_asked && !is_running);
        asked.chain(in_flight).map(|open| open.question.clone()).collect()
    }

    /// The first release stored no schema with a question, so it is taken from the latest list that has the tool.
    pub fn with_parameters(&self, mut question: Question) -> Question {
        if question.kind == QuestionKind::Approval && question.parameters.is_null() {
            let lists =
                self.log.records().filter(|(_, record)| record.kind == Kind::ToolList && record.task == question.task);
            let offers = lists.filter_map(|(path, _)| parse_stored::<Offer>(&self.text(path, 0)).ok());
            let schemas =
                offers.filter_map(|offer| Some(offer.find(question.tool.as_ref()?)?.definition.parameters().clone()));
            question.parameters = schemas.last().unwrap_or_default();
        }
        question
    }

    /// The ids of the questions that were answered, the latest last.
    pub fn answered_questions(&self) -> Vec<String> {
        let answers = self.log.records().filter(|(_, record)| matches!(record.kind, Kind::Approval | Kind::Review));
        let decided = self.log.state.decisions.iter().map(|decision| decision.question_id.clone());
        answers.map(|(path, _)| path.to_string()).chain(decided).collect()
    }

    /// How long its attempts have run.
    pub fn duration(&self) -> Duration {
        let ends = self.log.records().filter_map(|(_, record)| Some(record.span?.1));
        Duration::from_millis(ends.max().unwrap_or_default())
    }

    pub fn output(&self) -> Option<CrewOutput> {
        CrewOutput::deserialize(self.ending.as_ref()?).ok()
    }
}
