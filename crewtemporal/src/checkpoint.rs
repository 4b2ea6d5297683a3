//! What one execution of a run hands to the next: its step log, a page at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crewcore::step::{Kind, LogState, Record, Segment, StepLog, StepPath};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wire::{self, HostInfo};

#[derive(Default)]
pub struct Checkpoint {
    pub log: StepLog,
    pub state: State,
    /// The size of the steps.
    pub bytes: usize,
}

/// Histories hold this, so only add to it, with defaults.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    pub nonce: String,
    pub opened: Option<HostInfo>,
    /// The servers that calls were sent to, as messages name them.
    pub used_servers: BTreeSet<String>,
    /// The run's own time, without its pauses, when the execution began or ended.
    pub clock: Duration,
    /// When each time limit that is running began.
    #[serde(rename = "limits")]
    pub timers: BTreeMap<StepPath, Duration>,
    pub warnings: Vec<String>,
}

/// As little of a record as reading it back needs, since the size of a history is limited.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CarriedStep {
    outcome: Value,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    failed: bool,
    /// Only for a step that draws on the limits, and whose path does not say so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kind: Option<Kind>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Page {
    Steps(Vec<(StepPath, CarriedStep)>),
    #[serde(rename = "state")]
    Last(Box<LastPage>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LastPage {
    #[serde(flatten)]
    state: State,
    #[serde(flatten)]
    log: LogState,
}

impl CarriedStep {
    fn of(path: &StepPath, record: &Record) -> Self {
        let kind = Some(record.kind).filter(|kind| kind.draw().is_some() && *kind != kind_by_path(path));
        Self { outcome: record.outcome.clone(), failed: record.failed, kind }
    }
}

fn kind_by_path(path: &StepPath) -> Kind {
    match path.last() {
        Some(Segment::Model) => Kind::Model,
        Some(Segment::Call(_)) => Kind::Tool,
        _ => Kind::default(),
    }
}

impl Checkpoint {
    pub fn add(&mut self, path: StepPath, record: &Record) {
        let step = CarriedStep::of(&path, record);
        self.add_carried(path, step);
    }

    fn add_carried(&mut self, path: StepPath, step: CarriedStep) {
        if self.log.get(&path).is_none() {
            self.bytes += path.to_string().len() + wire::size(&step);
        }
        let kind = step.kind.unwrap_or(kind_by_path(&path));
        self.log.add(path, Record { kind, outcome: step.outcome, failed: step.failed, ..Record::default() });
    }

    pub fn page(&self, from: usize) -> Page {
        let steps = self.log.records().skip(from).map(|(path, record)| (path.clone(), CarriedStep::of(path, record)));
        match wire::page(steps) {
            steps if steps.is_empty() => {
                Page::Last(Box::new(LastPage { state: self.state.clone(), log: self.log.state.clone() }))
            }
            steps => Page::Steps(steps),
        }
    }

    /// Takes the next page of an earlier execution's checkpoint, and says whether it was the last.
    pub fn absorb(&mut self, page: Page) -> bool {
        match page {
            Page::Steps(steps) => {
                steps.into_iter().for_each(|(path, step)| self.add_carried(path, step));
                false
            }
            Page::Last(last) => {
                last.log.in_flight.iter().for_each(|path| self.log.note_unplaced_call(path));
                self.state = last.state;
                self.log.state = last.log;
                true
            }
        }
    }

    /// A run that had stopped gets another try, with fresh time limits.
    pub fn prepare_to_resume(&mut self) {
        self.log.prepare_to_resume();
        self.state.timers.clear();
    }
}
