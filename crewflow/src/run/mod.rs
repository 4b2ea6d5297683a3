//! A flow's run. Every back end runs these same functions, through crewcore's steps.
//!
//! The `schedule` says which `visit` begins. A visit makes attempts at its `action`, and may ask for `feedback`. Its
//! finish is applied to the run's `progress`, and is stored. Branches race, so the order of the stored finishes is what
//! makes a resumed run come out the same.

mod action;
mod code;
mod crew;
mod each;
mod feedback;
mod progress;
mod result;
mod schedule;
mod visit;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use crewcore::plan::Plan;
use crewcore::run::next_finished;
use crewcore::step::{Backend, Segment, Step, StepPath, Steps};
use crewcore::values::chat::{Chat, without_chat};
use crewcore::values::failure::{Failure, limit_reached, stopped_early};
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;

use crate::crews::InnerCrew;
use crate::data::{Datum, Snapshot};
use crate::expression::Root;
use crate::spec::FlowSpec;
use crate::state::{ID, StateCheck};
use action::Work;
use progress::Progress;
use schedule::{Schedule, Visit};
use visit::Visited;

/// After this many finishes or items, a run lets other work have a turn.
const WORK_PER_TURN: usize = 256;

/// A flow that is ready to run.
pub struct PlannedFlow<'a> {
    pub spec: &'a FlowSpec,
    /// That of the flow's own settings. Its inputs are the first state.
    pub plan: &'a Plan,
    pub crews: BTreeMap<&'a str, &'a dyn InnerCrew>,
    pub check_state: StateCheck<'a>,
}

/// What all the work of one run shares.
struct Run<'a, B> {
    steps: &'a Steps<'a, B>,
    report: &'a Arc<Report>,
    flow: &'a PlannedFlow<'a>,
    /// The chat that the run is a turn of, once it fits a prompt.
    chat: OnceLock<Chat>,
}

/// A visit that may begin, with what it sees.
struct Pending<'f> {
    visit: Visit,
    name: &'f str,
    path: StepPath,
    snapshot: Snapshot,
}

impl Pending<'_> {
    fn finish_path(&self) -> StepPath {
        self.path.child(Segment::Finish)
    }

    fn at<'p>(&'p self, path: &'p StepPath) -> Step<'p> {
        Step { path, scope: Scope { task: self.name, ..Scope::default() } }
    }
}

#[derive(Default)]
struct Queue<'f> {
    /// The visits that finished in an earlier attempt, by the order in which they did.
    finished_before: BTreeMap<usize, Pending<'f>>,
    new: VecDeque<Pending<'f>>,
}

/// Runs a flow. Its state, its result and the output of each visit go to `report`.
pub async fn run_flow<B: Backend>(backend: &B, report: &Arc<Report>, flow: &PlannedFlow<'_>) -> Result<(), Failure> {
    let steps = &Steps::new(backend, report);
    let run = &Run { steps, report, flow, chat: OnceLock::new() };
    let Some(limit) = flow.plan.limits.max_execution_time else { return run.to_the_end().await };
    let deadline = Step { path: &StepPath::root().child(Segment::Deadline), scope: Scope::default() };
    let outcome = steps.within(deadline, limit.0, Box::pin(run.to_the_end())).await;
    outcome.unwrap_or_else(|| Err(limit_reached("max_execution_time", limit.0.as_secs_f64())))
}

impl<'a, B: Backend> Run<'a, B> {
    async fn to_the_end(&self) -> Result<(), Failure> {
        let mut progress = Progress::new(self, self.first_snapshot().await);
        Box::pin(self.fit_chat()).await?;
        let mut schedule = Schedule::new(self.flow.spec);
        let mut queue = Queue::default();
        self.enqueue(schedule.start()?, &progress, &mut queue);
        let mut running = Vec::new();
        let mut failure = None;
        let mut is_far_enough = false;
        for count in 1.. {
            let (pending, outcome) = match queue.finished_before.pop_first() {
                Some((_, pending)) => self.visit(pending).await,
                None => {
                    while failure.is_none()
                        && !is_far_enough
                        && running.len() < self.flow.plan.max_concurrency
                        && let Some(pending) = queue.new.pop_front()
                    {
                        running.push(Box::pin(self.branch(Ok(pending))));
                    }
                    let Some(finished) = next_finished(&mut running).await else { break };
                    finished
                }
            };
            is_far_enough |= self.flow.plan.until.as_deref() == Some(pending.name);
            let next = progress.finish(&pending, outcome, &mut schedule).await;
            match (next, &failure) {
                (Ok(visits), _) => self.enqueue(visits, &progress, &mut queue),
                (Err(first), None) if running.is_empty() => return Err(first),
                (Err(first), None) => {
                    // Polled first, it stops each other branch at its next step, and then ends the run.
                    running.insert(0, Box::pin(self.branch(Err(first.clone()))));
                    failure = Some(first);
                }
                (Err(another), Some(_)) => self.report.warn(another.to_string()),
            }
            if count % WORK_PER_TURN == 0 {
                self.steps.yield_now().await;
            }
        }
        if !queue.new.is_empty() {
            return Err(failure.unwrap_or_else(stopped_early));
        }
        schedule.half_met().into_iter().for_each(|warning| self.report.warn(warning));
        progress.conclude()
    }

    /// It is done once, by the first crew that has a task, so that the others need not.
    async fn fit_chat(&self) -> Result<(), Failure> {
        let PlannedFlow { spec, plan, crews, .. } = self.flow;
        plan.chat.warnings.iter().for_each(|warning| self.report.warn(warning));
        let has_a_task = |name: &String| crews.get(name.as_str()).is_some_and(|crew| !crew.spec().tasks.is_empty());
        let first = (!plan.chat.messages.is_empty()).then(|| spec.actions().map(|(name, _)| name).find(has_a_task));
        let Some(name) = first.flatten() else { return Ok(()) };
        let path = StepPath::root().child(Segment::Crew(name.as_str().into()));
        let work = Work { run: self, report: self.report, path, labels: &[], is_last_chance: true };
        let chat = work.fit_chat().await.map_err(|fault| fault.of(&name))?;
        self.chat.get_or_init(|| chat);
        Ok(())
    }

    /// A visit, or the halting of the run, which never returns.
    async fn branch(&self, work: Result<Pending<'a>, Failure>) -> (Pending<'a>, Visited) {
        match work {
            Ok(pending) => self.visit(pending).await,
            Err(failure) => self.steps.halt(failure).await,
        }
    }

    fn enqueue(&self, visits: Vec<Visit>, progress: &Progress<'_, B>, queue: &mut Queue<'a>) {
        for visit in visits {
            let name = self.flow.spec.methods.get_index(visit.method).map_or("", |(name, _)| name);
            let path = StepPath::of_visit(name, visit.number);
            let pending = Pending { visit, name, path, snapshot: progress.snapshot() };
            match self.steps.position(&pending.finish_path()) {
                Some(position) => drop(queue.finished_before.insert(position, pending)),
                None => queue.new.push_back(pending),
            }
        }
    }

    /// The id and the time are stored only if something can read them, so that a recording is the same each time.
    async fn first_snapshot(&self) -> Snapshot {
        let PlannedFlow { spec, plan, .. } = self.flow;
        let mut snapshot = Snapshot::default();
        let mut id = self.report.run_id().to_owned();
        if can_read_the_id(spec) {
            id = self.memoize("id", id).await;
        }
        snapshot.state.insert(ID, Datum::new(id.into()));
        snapshot.state.extend(without_chat(plan.inputs.clone()));
        if spec.expressions().filter_map(|expression| expression.references()).any(|references| references.uses_now) {
            snapshot.now = Some(Datum::new(self.memoize("now", self.steps.now().timestamp().to_string()).await.into()));
        }
        snapshot
    }

    async fn memoize(&self, name: &'static str, value: String) -> String {
        self.steps.memoize(Step { path: &StepPath::root().named(name), scope: Scope::default() }, value).await
    }
}

fn can_read_the_id(flow: &FlowSpec) -> bool {
    let mut paths = flow.expressions().flat_map(|expression| expression.paths());
    paths.any(|path| path.root == Root::State && path.head().is_none_or(|field| field == ID))
        || flow.methods.values().any(|method| method.runs_code())
}
