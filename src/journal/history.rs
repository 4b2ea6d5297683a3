//! A run's entries, folded into how things stand.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::step::effects::{EffectId, has_passed, unit_of};
use crewcore::values::output::{CrewOutput, Status, TaskOutput};
use crewcore::values::question::{Question, QuestionKind};
use crewcore::values::report::split_item_name;
use crewcore::values::usage::Usage;
use serde::Deserialize;
use serde_json::Value;

use super::entry::{Delta, Entry, Kind, Start, Step};
use super::{RunSummary, texts, unusable};

/// What the ids of the planner's steps start with.
const PLANNING: &str = "planning/";

#[derive(Default)]
pub struct History {
    /// That of the latest sitting.
    pub start: Start,
    /// By id, each with the number of its first text.
    pub steps: BTreeMap<String, (Step, usize)>,
    pub texts: Vec<Delta>,
    /// What has no outcome yet, in order.
    pub open: Vec<Open>,
    /// Outputs of tasks and items, in the order in which they finished.
    pub finished: Vec<Value>,
    /// The names of the servers and toolsets that calls were sent to.
    pub used_sources: BTreeSet<String>,
    pub warnings: Vec<String>,
    /// The output, unless the last sitting was cut off.
    pub ending: Option<Value>,
    /// The id of the last step of each task or item.
    latest: BTreeMap<String, String>,
}

pub struct Open {
    pub question: Question,
    pub was_shown: bool,
    pub safe_to_repeat: bool,
}

impl History {
    /// An error is the number of an entry, from 1, and what is wrong with it.
    pub fn of<'a>(lines: impl IntoIterator<Item = &'a str>) -> Result<Self, (usize, String)> {
        let mut history = Self::default();
        for (line, number) in lines.into_iter().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            history.absorb(Entry::parse(line).map_err(|reason| (number, reason))?);
        }
        Ok(history)
    }

    pub fn of_run(run_id: &str, lines: &[String]) -> crate::Result<Self> {
        Self::of(lines.iter().map(String::as_str)).map_err(|(_, reason)| unusable(format!("the run {run_id} {reason}")))
    }

    pub fn absorb(&mut self, entry: Entry) {
        self.ending = None;
        match entry {
            Entry::Start(start) => {
                self.forget_last_failures();
                self.start = start;
            }
            Entry::Sending { question, source, safe_to_repeat } => {
                self.used_sources.insert(source);
                self.go_on(&question.id);
                self.open.push(Open { question, was_shown: false, safe_to_repeat });
            }
            Entry::Asked(question) => {
                self.go_on(&question.id);
                self.open.push(Open { question, was_shown: true, safe_to_repeat: false });
            }
            Entry::Released(id) => self.go_on(&id),
            Entry::Step(mut step) => {
                self.go_on(&step.id);
                let first_text = self.texts.len();
                self.texts.append(&mut step.texts);
                self.steps.insert(step.id.clone(), (step, first_text));
            }
            Entry::Finished(output) => self.finished.push(output),
            Entry::Warning(message) if self.warnings.contains(&message) => {}
            Entry::Warning(message) => self.warnings.push(message),
            Entry::Forgotten(tasks) => self.forget(&tasks),
            Entry::End(output) => self.ending = Some(output),
        }
    }

    fn go_on(&mut self, id: &str) {
        self.open.retain(|open| open.question.id != id);
        self.latest.insert(unit_of(id).to_owned(), id.to_owned());
    }

    /// A failure that a task went on from is part of its story. One that it stopped at gets another try.
    fn forget_last_failures(&mut self) {
        for id in std::mem::take(&mut self.latest).into_values() {
            if self.steps.get(&id).is_some_and(|(step, _)| step.failed) {
                self.steps.remove(&id);
            }
        }
    }

    fn forget(&mut self, tasks: &[String]) {
        let roots: Vec<_> = tasks.iter().map(|task| task_path(task)).chain([PLANNING.to_owned()]).collect();
        let is_kept = |id: &str| !roots.iter().any(|root| id.starts_with(root));
        self.steps.retain(|id, _| is_kept(id));
        self.open.retain(|open| is_kept(&open.question.id));
        self.finished.retain(|output| {
            let name = output["name"].as_str().unwrap_or_default();
            !tasks.iter().any(|task| task == split_item_name(name).map_or(name, |(whole, _)| whole))
        });
    }

    /// A task that has been planned has begun.
    pub fn has_begun(&self, task: &str) -> bool {
        let has_steps =
            |root: String| self.steps.range(root.clone()..).next().is_some_and(|(id, _)| id.starts_with(&root));
        has_steps(task_path(task)) || has_steps(PLANNING.to_owned())
    }

    pub fn is_in_flight(&self, id: &str) -> bool {
        self.open.iter().any(|open| open.question.id == id && open.question.kind == QuestionKind::UnknownOutcome)
    }

    /// Whether the turn or the call that this step prepares for was made.
    pub fn has_passed(&self, id: &EffectId) -> bool {
        has_passed(id.as_str(), |step| self.steps.contains_key(step) || self.is_in_flight(step))
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Step> {
        self.steps.values().map(|(step, _)| step).filter(move |step| step.kind == kind)
    }

    pub fn text(&self, number: usize) -> String {
        texts::rebuild(&self.texts, number).unwrap_or_default()
    }

    pub fn output(&self) -> Option<CrewOutput> {
        CrewOutput::deserialize(self.ending.as_ref()?).ok()
    }

    /// Its output with the status that it is listed with. Of a run whose process died, as much as its steps tell.
    pub fn output_of(&self, run: &RunSummary) -> CrewOutput {
        let mut output = self.output().unwrap_or_else(|| self.pieced_together(run));
        output.status = run.status;
        output
    }

    fn pieced_together(&self, run: &RunSummary) -> CrewOutput {
        let mut output = CrewOutput::default();
        output.tasks = self.finished.iter().filter_map(|task| TaskOutput::deserialize(task).ok()).collect();
        let usages = self.of_kind(Kind::Model).filter_map(|step| Usage::deserialize(&step.outcome["Ok"]["usage"]).ok());
        for mut usage in usages {
            usage.requests = 1;
            output.usage += usage;
        }
        let is_stopped = run.status != Status::Running;
        let open = self.open.iter().filter(|open| open.was_shown || (is_stopped && !open.safe_to_repeat));
        output.questions = open.map(|open| open.question.clone()).collect();
        (output.run_id, output.warnings) = (run.run_id.clone(), self.warnings.clone());
        output
    }
}

/// What the ids of a task's steps start with.
fn task_path(task: &str) -> String {
    format!("{}/", EffectId::default().child("task", task).as_str())
}
