//! The steps of a run so far, and what becomes of them when the run is resumed.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::meter::{Draw, Spent};
use super::path::{Segment, StepPath};
use crate::values::question::DecisionRecord;
use crate::values::usage::Usage;

/// The class of a step, which says what it draws on and whether a recording holds it. Journals store these names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A request to a model. Its outcome is a `Result` whose value has a `usage`.
    Model,
    Tool,
    #[serde(rename = "tools")]
    ToolList,
    Material,
    Approval,
    Review,
    Timeout,
    /// What a visit to a flow's method came to.
    Finish,
    /// The mark of a method's attempt that failed, and that the flow went on from.
    FailedAttempt,
    /// The time, or anything else from outside that would not come out the same again.
    Value,
    /// The crew's own code, or the writing of its files. A replay does these for real.
    #[default]
    Code,
}

impl Kind {
    pub fn draw(self) -> Option<Draw> {
        match self {
            Self::Model => Some(Draw::Request),
            Self::Tool => Some(Draw::ToolCall),
            _ => None,
        }
    }
}

/// A step that was carried out.
#[derive(Debug, Clone, Default)]
pub struct Record {
    pub kind: Kind,
    pub task: String,
    /// The agent's role.
    pub agent: String,
    /// When it began and ended, in milliseconds of the run's own time, which stands still between attempts.
    pub span: Option<(u64, u64)>,
    /// Its request's identity, or null.
    pub request: Value,
    pub outcome: Value,
    pub failed: bool,
}

/// One model request that was paid for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spending {
    #[serde(default)]
    pub model: Option<String>,
    pub usage: Usage,
}

impl Record {
    pub fn spending(&self) -> Option<Spending> {
        let mut spending = Spending::deserialize(&self.outcome["Ok"]).ok().filter(|_| self.kind == Kind::Model)?;
        spending.usage.requests = 1;
        Some(spending)
    }
}

/// What a log knows beside its records. Temporal histories hold this, so only add to it, with defaults.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LogState {
    /// The calls that may have been sent, and have no outcome.
    #[serde(rename = "sent")]
    pub in_flight: BTreeSet<StepPath>,
    /// What was paid for at a step and is not in its outcome: a server's sampling, and replies that were retried.
    #[serde(default)]
    pub extra_spending: BTreeMap<StepPath, Vec<Spending>>,
    #[serde(default)]
    pub decisions: Vec<DecisionRecord>,
}

#[derive(Default)]
pub struct StepLog {
    records: IndexMap<StepPath, Record>,
    pub state: LogState,
    /// The step that each unit came to last in this attempt.
    latest: BTreeMap<StepPath, StepPath>,
}

impl StepLog {
    pub fn add(&mut self, path: StepPath, record: Record) {
        self.note_progress(&path);
        self.state.in_flight.remove(&path);
        self.records.insert(path, record);
    }

    pub fn add_spending(&mut self, path: &StepPath, spending: impl IntoIterator<Item = Spending>) {
        for spending in spending {
            self.state.extra_spending.entry(path.clone()).or_default().push(spending);
        }
    }

    /// Notes that a unit came as far as this step, so that a failure before it is no longer what stopped the unit.
    pub fn note_progress(&mut self, path: &StepPath) {
        self.latest.insert(path.unit(), path.clone());
    }

    /// As [`Self::note_progress`], for a call in flight whose place among the records is not known. It came last only
    /// if its unit has done nothing since the turn that asked for it, such as reach a deadline.
    pub fn note_unplaced_call(&mut self, call: &StepPath) {
        if self.latest.get(&call.unit()).is_none_or(|latest| latest.is_within(&call.parent())) {
            self.note_progress(call);
        }
    }

    pub fn get(&self, path: &StepPath) -> Option<&Record> {
        self.records.get(path)
    }

    /// How many records were added before this one.
    pub fn position(&self, path: &StepPath) -> Option<usize> {
        self.records.get_index_of(path)
    }

    /// In the order in which they were added.
    pub fn records(&self) -> impl ExactSizeIterator<Item = (&StepPath, &Record)> {
        self.records.iter()
    }

    /// Whether the step has an outcome, or may have been sent.
    pub fn has_begun(&self, path: &StepPath) -> bool {
        self.records.contains_key(path) || self.state.in_flight.contains(path)
    }

    /// Whether the call, the turn or the delegation that this step prepares for has begun.
    pub fn has_moved_past(&self, preparation: &StepPath) -> bool {
        if self.records.is_empty() {
            return false;
        }
        let prepared = preparation.parent();
        self.has_begun(&prepared)
            || self.has_begun(&prepared.child(Segment::Model))
            || self.has_first_reply(&prepared.child(Segment::Coworker))
    }

    /// Whether the step was asked for by a reply, or chosen from a list of tools, that is in the log.
    pub fn is_asked_for_by_a_record(&self, path: &StepPath) -> bool {
        !self.records.is_empty()
            && (self.records.contains_key(&path.parent().child(Segment::Model))
                || self.records.contains_key(&path.child(Segment::Tools)))
    }

    fn has_first_reply(&self, conversation: &StepPath) -> bool {
        self.has_begun(&conversation.child(Segment::Turn(1)).child(Segment::Model))
    }

    pub fn spent(&self) -> Spent {
        let mut spent = Spent::default();
        for record in self.records.values() {
            record.kind.draw().into_iter().for_each(|draw| spent.count(draw));
            record.spending().into_iter().for_each(|spending| spent.add_usage(spending.usage));
        }
        for spending in self.state.extra_spending.values().flatten() {
            spent.count(Draw::Request);
            spent.add_usage(spending.usage);
        }
        self.state.in_flight.iter().for_each(|_| spent.count(Draw::ToolCall));
        spent
    }

    /// Readies the log of a run that had stopped for its next attempt.
    pub fn prepare_to_resume(&mut self) {
        self.forget_last_failures();
        self.forget_unused_tool_lists();
    }

    /// A failure that a unit went on from is part of its history. One that it stopped at gets another try.
    fn forget_last_failures(&mut self) {
        let mut retried = BTreeSet::new();
        for path in std::mem::take(&mut self.latest).into_values() {
            if self.get(&path).is_some_and(|record| record.failed) {
                let is_whole_turn = path.last() == Some(&Segment::NoAnswer);
                retried.insert(if is_whole_turn { path.parent() } else { path });
            }
        }
        // In sorted order, the only retried path that can contain a step is the nearest one before it.
        let is_retried = |path: &StepPath| retried.range(..=path).next_back().is_some_and(|root| path.is_within(root));
        let forgotten: Vec<_> = self.records.extract_if(.., |path, _| is_retried(path)).collect();
        for (path, record) in forgotten {
            self.add_spending(&path, record.spending());
        }
    }

    /// A list that no model has seen is fetched again, because a server may have been mended since.
    fn forget_unused_tool_lists(&mut self) {
        let lists = self.records.keys().filter(|path| path.last() == Some(&Segment::Tools));
        let is_unused = |list: &&StepPath| !self.has_moved_past(list) && !self.has_first_reply(&list.parent());
        let unused: BTreeSet<_> = lists.filter(is_unused).cloned().collect();
        self.records.retain(|path, _| !unused.contains(path));
    }

    /// Forgets all that happened within these paths, for a fork that does it again.
    pub fn forget(&mut self, roots: &BTreeSet<StepPath>) {
        let is_kept = |path: &StepPath| !path.is_within_any(roots);
        self.records.retain(|path, _| is_kept(path));
        self.state.in_flight.retain(is_kept);
        self.state.extra_spending.retain(|path, _| is_kept(path));
        self.state.decisions.retain(|decision| is_kept(&decision.question_id.as_str().into()));
    }
}
