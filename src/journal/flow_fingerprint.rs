//! Whether a flow is still the one that began a run. What the run has not begun may change freely.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::base::problem::with_flag_fix;
use crewcore::base::text::digest;
use crewcore::plan::Plan;
use crewcore::step::{Kind, StepLog, StepPath};
use crewflow::crews::literal_inputs;
use crewflow::resume::ENDING;
use serde_json::{Value, json};

use super::entry::Fingerprints;
use super::fingerprint::Mismatch;
use super::{History, fingerprint};
use crate::checked_flow::FlowDefinition;
use crate::crew::Definition;

/// Like [`ENDING`], it matters only once a visit has finished.
const TASKS: &str = "list of tasks";

/// How far a run has got with one method.
#[derive(Default)]
struct Reach {
    has_finished: bool,
    /// The keys of the tasks that it has begun.
    tasks: BTreeSet<String>,
}

/// Journals store these keys, beside the names of methods.
fn key(crew: &str, task: &str) -> String {
    format!("{crew}/{task}")
}

impl FlowDefinition {
    /// One for each method, and one for each task of each crew.
    pub fn fingerprints(&self, whole: &Definition, plan: &Plan) -> Fingerprints {
        let mut all = Fingerprints::new();
        for (name, method) in &self.spec.methods {
            let crews = method.actions(name).into_iter().filter_map(|(crew, _)| whole.inner.get(&crew));
            let tasks: Value = crews.map(|crew| json!(crew.0.parts())).collect();
            let aspects =
                method.aspects().into_iter().chain([("inputs", method.inputs_among(&plan.inputs)), (TASKS, tasks)]);
            all.insert(
                name.clone(),
                aspects.map(|(aspect, value)| (aspect.to_owned(), digest(&value.to_string()))).collect(),
            );
        }
        for (name, crew) in &whole.inner {
            let Definition { spec, wiring, .. } = &*crew.0;
            let tasks = Plan::new(spec, wiring, &literal_inputs(spec)).map(|plan| fingerprint::of(&plan, wiring));
            all.extend(tasks.into_iter().flatten().map(|(task, aspects)| (key(name, &task), aspects)));
        }
        all
    }

    pub fn mismatches(&self, past: &History, now: &Fingerprints) -> Vec<Mismatch> {
        let mut reaches = BTreeMap::<_, Reach>::new();
        let in_flight = past.log.state.in_flight.iter().map(|path| (path, Kind::Tool));
        for (path, kind) in past.log.records().map(|(path, record)| (path, record.kind)).chain(in_flight) {
            let task = path.own_task();
            let Some(((method, _), crew)) = path.visit().zip(path.crew_name()) else {
                match task {
                    Some(_) => {
                        return vec![Mismatch::whole(
                            "the run is of a crew, and this is a flow",
                            "resume it with its crew",
                        )];
                    }
                    None => continue,
                }
            };
            let reach = reaches.entry(method).or_default();
            reach.has_finished |= kind == Kind::Finish;
            reach.tasks.extend(task.map(|task| key(&crew, task)));
        }
        reaches.iter().filter_map(|(method, reach)| self.mismatch(method, reach, &past.start.tasks, now)).collect()
    }

    fn mismatch(&self, name: &str, reach: &Reach, then: &Fingerprints, now: &Fingerprints) -> Option<Mismatch> {
        let Some(method) = self.spec.methods.get(name) else {
            let fault = format!("the run had begun the method `{name}`, which the flow no longer has");
            return Some(Mismatch::whole(fault, "put it back, or start a new run"));
        };
        let nothing = BTreeMap::new();
        let changed_in = |key: &str| {
            fingerprint::changed_aspects(then.get(key).unwrap_or(&nothing), now.get(key).unwrap_or(&nothing))
        };
        let own = changed_in(name).into_iter().filter(|aspect| reach.has_finished || ![ENDING, TASKS].contains(aspect));
        let of_tasks = reach
            .tasks
            .iter()
            .filter(|key| !changed_in(key).is_empty())
            .map(|key| format!("task `{}`", key.split_once('/').map_or(key.as_str(), |(_, task)| task)));
        let changed: Vec<_> = own.map(str::to_owned).chain(of_tasks).collect();
        let fault = format!("the method `{name}` has changed since the run began it, in its {}", changed.join(" and "));
        let problem =
            method.place.error(fault, format!("undo the change, or run it again with `Resume::from_task({name:?})`"));
        let fix = format!("undo the change, or run it again with `crew resume --from {name}`");
        (!changed.is_empty()).then(|| Mismatch { part: Some(name.to_owned()), problem: with_flag_fix(problem, fix) })
    }

    /// The visits that a fork from this method makes again.
    pub fn visits_from(&self, method: &str, log: &StepLog) -> BTreeSet<StepPath> {
        self.spec.methods.get_index_of(method).map(|index| self.spec.visits_from(index, log)).unwrap_or_default()
    }

    /// All that steers a run, on which the workers of Temporal must agree. Histories hold digests of these.
    #[cfg(any(feature = "eval", feature = "temporal"))]
    pub fn steering_parts(&self) -> Vec<(String, Value)> {
        let spec = &self.spec;
        let methods = spec.methods.iter().map(|(name, method)| {
            let feedback = method.human_feedback.as_ref().map(|feedback| json!([feedback.message, feedback.metadata]));
            let concurrency = match &method.action.value {
                crewflow::spec::Action::Each(each) => each.concurrency,
                _ => None,
            };
            let handling = json!([method.timeout, method.retry.times, method.retry.wait, method.on_error, concurrency]);
            (format!("the method `{name}`"), json!([method.aspects(), feedback, handling]))
        });
        let whole = [
            ("its state", json!([spec.state.schema, spec.state.default])),
            ("its output", json!(spec.output)),
            ("the order and the limit of its methods", json!([self.method_names(), spec.max_method_calls()])),
        ];
        methods.chain(whole.map(|(name, part)| (name.to_owned(), part))).collect()
    }
}
