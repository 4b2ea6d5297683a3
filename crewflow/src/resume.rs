//! What a run needs of its flow to go on: that the methods it has begun are as they were, and what follows from each.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::step::{Segment, StepLog, StepPath};
use serde_json::{Map, Value, json};

use crate::expression::{Path, Root};
use crate::spec::{Action, FlowSpec, MethodSpec};

/// The aspect that matters only once a visit has finished.
pub const ENDING: &str = "`set`";

impl MethodSpec {
    /// What shapes its work, apart from its crews. Timeouts and retries are left out, since one mends those.
    ///
    /// Journals hold digests of these: never change what goes into one, and give anything new an aspect of its own.
    pub fn aspects(&self) -> [(&'static str, Value); 3] {
        let feedback = self.human_feedback.as_ref().map(|feedback| json!([feedback.emit, feedback.default_outcome]));
        [
            ("action", json!([described(&self.action), self.router, self.emit, feedback])),
            ("conditions", json!([self.start, self.listen])),
            (ENDING, json!(self.set)),
        ]
    }

    /// The inputs that it reads.
    pub fn inputs_among(&self, inputs: &Map<String, Value>) -> Value {
        let read: BTreeMap<_, _> = inputs.iter().filter(|(name, _)| self.reads(Root::State, name)).collect();
        json!(read)
    }

    fn reads(&self, root: Root, name: &str) -> bool {
        let is_read = |path: &Path| path.root == root && path.head().is_none_or(|head| head == name);
        self.runs_code() || self.expressions().iter().flat_map(|expression| expression.paths()).any(is_read)
    }

    /// Whether it can see anything that the method `name` leaves behind.
    fn depends_on(&self, name: &str, other: &Self) -> bool {
        let reads_state = || self.expressions().iter().flat_map(|it| it.paths()).any(|path| path.root == Root::State);
        self.reads(Root::Outputs, name)
            || other.set.keys().any(|field| self.reads(Root::State, field))
            || (other.runs_code() && reads_state())
    }
}

fn described(action: &Action) -> Value {
    let detail = match action {
        Action::Expression(expression) => json!(expression),
        Action::Agent(agent) => json!(agent.input),
        Action::Crew(crew) => json!(crew.inputs),
        Action::Each(each) => {
            let steps = each.steps.iter().map(|step| json!([step.name, step.condition, described(&step.action)]));
            json!([each.list, steps.collect::<Vec<_>>()])
        }
        Action::Tool(tool) => json!([tool.reference(), tool.with]),
        Action::Code(code) => json!([code.function, code.with]),
        Action::Unreadable => Value::Null,
    };
    json!([action.kind(), detail])
}

impl FlowSpec {
    /// The visits to forget, so that the method at `first` runs again, with all that it led to or fed.
    pub fn visits_from(&self, first: usize, log: &StepLog) -> BTreeSet<StepPath> {
        let affected = self.downstream_of(first);
        let first_name = self.methods.get_index(first).map_or("", |(name, _)| name);
        let position = |visit: &StepPath| log.position(&visit.child(Segment::Finish));
        let turning_point = position(&StepPath::of_visit(first_name, 1));
        let begun = log.records().map(|(path, _)| path).chain(&log.state.in_flight).filter_map(StepPath::visit);
        let is_affected = |(name, number): &(&str, u32)| {
            let is_later = |point| position(&StepPath::of_visit(name, *number)).is_none_or(|own| own >= point);
            *name == first_name
                || (self.methods.get_index_of(*name).is_none_or(|index| affected.contains(&index))
                    && turning_point.is_some_and(is_later))
        };
        begun.filter(is_affected).map(|(name, number)| StepPath::of_visit(name, number)).collect()
    }

    fn downstream_of(&self, first: usize) -> BTreeSet<usize> {
        let edges = self.edges();
        let mut found = BTreeSet::from([first]);
        let mut unvisited = vec![first];
        while let Some(index) = unvisited.pop()
            && let Some((name, method)) = self.methods.get_index(index)
        {
            let followers = edges.iter().filter(|edge| edge.from == index).map(|edge| edge.to);
            let readers = (0..self.methods.len())
                .filter(|other| !found.contains(other) && self.methods[*other].depends_on(name, method));
            let next: Vec<_> = followers.chain(readers).collect();
            unvisited.extend(next.into_iter().filter(|next| found.insert(*next)));
        }
        found
    }
}
