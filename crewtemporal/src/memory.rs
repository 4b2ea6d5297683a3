//! What one execution of a run hands to the next. The loop then reads its steps back, as from a journal.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crewcore::step::effects::{EffectId, has_passed, unit_of, was_answered};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wire::{self, Opened};

#[derive(Default)]
pub struct Memory {
    pub state: State,
    pub steps: IndexMap<String, Step>,
    /// The size of the steps.
    pub bytes: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    pub nonce: String,
    pub opened: Option<Opened>,
    /// The tool calls that may have been sent, and have no outcome.
    pub sent: BTreeSet<String>,
    /// The servers that calls were sent to, as messages name them.
    pub used_servers: BTreeSet<String>,
    /// The run's own time, without its pauses, when the execution began or ended.
    pub clock: Duration,
    /// When each time limit that is running began.
    pub limits: BTreeMap<String, Duration>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub outcome: Value,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Page {
    Steps(Vec<(String, Step)>),
    /// The last.
    State(Box<State>),
}

impl Memory {
    pub fn keep(&mut self, id: &str, step: Step) {
        self.bytes += id.len() + wire::size(&step);
        self.state.sent.remove(id);
        self.steps.insert(id.to_owned(), step);
    }

    pub fn page(&self, from: usize) -> Page {
        match wire::page(self.steps.iter().skip(from).map(|(id, step)| (id.clone(), step.clone()))) {
            steps if steps.is_empty() => Page::State(Box::new(self.state.clone())),
            steps => Page::Steps(steps),
        }
    }

    /// Whether the turn or the call that this step prepares for was made.
    pub fn has_passed(&self, id: &EffectId) -> bool {
        has_passed(id.as_str(), |step| self.steps.contains_key(step) || self.state.sent.contains(step))
    }

    /// The failure that each task stopped at gets another try, with fresh time limits.
    pub fn ready_for_retry(&mut self) {
        let last: BTreeMap<_, _> = self.steps.keys().map(|id| (unit_of(id).to_owned(), id.clone())).collect();
        self.steps.retain(|id, step| !step.failed || last.get(unit_of(id)) != Some(id));
        let is_unused =
            |id: &&String| id.ends_with("/tools") && !was_answered(id, |step| self.steps.contains_key(step));
        let unused: BTreeSet<_> = self.steps.keys().filter(is_unused).cloned().collect();
        self.steps.retain(|id, _| !unused.contains(id));
        self.state.limits.clear();
    }
}
