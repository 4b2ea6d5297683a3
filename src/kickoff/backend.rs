//! The back end that carries out steps in this process, and stores them in any journal or recording.
//!
//! A branch that cannot go on waits for ever. The attempt ends once no other branch has anything in flight, so that
//! stopping never leaves a call's outcome unknown.

use std::collections::BTreeSet;
use std::future::{pending, poll_fn};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::task::Poll;
use std::time::{Duration, Instant};

use crewcore::base::secrets::{Secrets, unrestored};
use crewcore::lock;
use crewcore::plan::Plan;
use crewcore::spec::Limits;
use crewcore::step::{Answer, Backend, Hook, Live, Meter, Objection, Performed, Record, Request, SideEffect};
use crewcore::step::{Spending, Step, StepLog, StepPath};
use crewcore::values::failure::{Failure, diverged, journal_failure, paused};
use crewcore::values::model::ModelRequest;
use crewcore::values::question::{Question, scrub_question};
use crewcore::values::trial::Trial;

use crate::journal::{History, Recorder, StartingPoint, replay_check};
use crate::live::LiveRun;

/// How long an interrupted run waits for its tool calls.
const GRACE: Duration = Duration::from_secs(10);

pub(super) struct InProcess<'a> {
    live: &'a LiveRun<'a>,
    recorder: Option<&'a Recorder>,
    past: History,
    is_replay: bool,
    trial: Option<Trial>,
    /// Turns the stand-ins in `past` back into secrets.
    unmasks: Secrets,
    began: Instant,
    time_before: Duration,
    in_flight: AtomicUsize,
    /// Those among them whose outcome would be unknown if they were dropped.
    calls_in_flight: AtomicUsize,
    questions: Mutex<Vec<Question>>,
    failure: OnceLock<Failure>,
    /// The recorded calls that a replay has not come to.
    unvisited: Mutex<BTreeSet<StepPath>>,
}

/// While one of these lives, the attempt does not end.
struct InFlight<'a>(&'a AtomicUsize);

impl<'a> InFlight<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl<'a> InProcess<'a> {
    pub fn new(live: &'a LiveRun<'a>, recorder: Option<&'a Recorder>, mut start: StartingPoint) -> Self {
        let log = &start.past.log;
        live.budget.meter.update(|spent| *spent = log.spent());
        if start.has_past() && !start.is_replay {
            live.report.resumed(log.records().filter(|(_, record)| record.kind.draw().is_some()).count());
        }
        log.state.decisions.iter().for_each(|decision| live.report.question_answered(decision));
        Self {
            live,
            recorder,
            is_replay: start.is_replay,
            trial: start.trial.take(),
            unmasks: start.unmasks(&live.report.secrets),
            began: Instant::now(),
            time_before: start.past.duration(),
            in_flight: AtomicUsize::new(0),
            calls_in_flight: AtomicUsize::new(0),
            questions: Mutex::default(),
            failure: OnceLock::new(),
            unvisited: Mutex::new(if start.is_replay { replay_check::calls_to_replay(log) } else { BTreeSet::new() }),
            past: start.past,
        }
    }

    /// After `interruption` no step begins, and only tool calls are waited for.
    pub async fn run(&self, plan: &Plan, interruption: impl Future<Output = ()>) -> Result<(), Failure> {
        let interrupted = async {
            interruption.await;
            self.failure.get_or_init(|| Failure::Cancelled);
            // The run is polled first, in the same task, so whatever ends a call polls this too.
            let is_quiet = || self.calls_in_flight.load(Ordering::Relaxed) == 0;
            let quiet = poll_fn(|_| if is_quiet() { Poll::Ready(()) } else { Poll::Pending });
            let _ = tokio::time::timeout(GRACE, quiet).await;
        };
        tokio::select! {
            biased;
            outcome = self.run_to_its_end(plan) => outcome,
            () = interrupted => Err(Failure::Cancelled),
        }
    }

    async fn run_to_its_end(&self, plan: &Plan) -> Result<(), Failure> {
        let mut run = Box::pin(self.live.own.crew.run(self, &self.live.report, plan));
        poll_fn(|context| match run.as_mut().poll(context) {
            Poll::Pending if self.in_flight.load(Ordering::Relaxed) == 0 => {
                self.reason_to_stop().map_or(Poll::Pending, |cause| Poll::Ready(Err(cause)))
            }
            progress => progress,
        })
        .await?;
        match lock(&self.unvisited).first().and_then(|path| Some((path, self.past.log.get(path)?))) {
            Some((path, call)) => Err(diverged(&call.task, path, "this call is made\n", "it is not made\n")),
            None => Ok(()),
        }
    }

    fn reason_to_stop(&self) -> Option<Failure> {
        let questions = || Some(lock(&self.questions).clone()).filter(|questions| !questions.is_empty());
        self.failure.get().cloned().or_else(|| questions().map(paused))
    }

    fn hold_open(&self) -> InFlight<'_> {
        InFlight::new(&self.in_flight)
    }

    /// Lets this branch go on, unless another has halted or the journal can keep nothing more.
    async fn proceed(&self) -> InFlight<'_> {
        match self.failure.get().cloned().or_else(|| self.recorder?.failure()) {
            Some(failure) => self.halt(failure).await,
            None => self.hold_open(),
        }
    }

    /// Holds a request that an earlier attempt's model made to this attempt's secrets and settings.
    async fn check<R: Request>(
        &self,
        step: Step<'_>,
        request: &R,
        effect: Option<&SideEffect>,
    ) -> Result<(), Objection<R::Outcome>> {
        if let Some(fault) = effect.and_then(|effect| unrestored(&effect.question.arguments, &self.past.start.nonce)) {
            return Err(Objection::Halt(journal_failure(fault)));
        }
        let _in_flight = self.proceed().await;
        request.check(self.live, step).await
    }

    fn warn_of_restarts(&self, step: Step<'_>, sources: &[usize]) {
        for source in sources.iter().map(|index| &self.live.at(step.path).crew.wiring.sources[*index]) {
            if source.server().is_some() && self.past.used_sources.contains(&source.name) {
                let label = source.label();
                self.live.report.warn(format!(
                    "{label} was restarted or reconnected for this resume, and has lost any state of its own"
                ));
            }
        }
    }
}

impl Backend for InProcess<'_> {
    fn with_log<T>(&self, read: impl FnOnce(&StepLog) -> T) -> T {
        read(&self.past.log)
    }

    fn read(&self, path: &StepPath) -> Option<Record> {
        let mut record = self.past.whole_record(path)?;
        self.unmasks.scrub_json(&mut record.request);
        self.unmasks.scrub_json(&mut record.outcome);
        Some(record)
    }

    fn on_read_back<R: Request>(&self, step: Step<'_>, request: &R, outcome: &R::Outcome) -> Result<(), Failure> {
        lock(&self.unvisited).remove(step.path);
        request.restore(self.live, step, outcome);
        let replayed_call = request.as_model_call().filter(|_| self.is_replay);
        match replayed_call.and_then(|call| replay_check::difference(&self.past, step.path, &call.authored)) {
            Some((recorded, now)) => Err(diverged(&step.task_name(), step.path, &recorded, &now)),
            None => Ok(()),
        }
    }

    fn is_replay(&self) -> bool {
        self.is_replay
    }

    fn trial(&self) -> Option<&Trial> {
        self.trial.as_ref()
    }

    fn stores_steps(&self) -> bool {
        self.recorder.is_some()
    }

    async fn store(&self, path: &StepPath, record: Record, sampled: Vec<Spending>, prompt: Option<&ModelRequest>) {
        if let Some(recorder) = self.recorder {
            let _in_flight = self.hold_open();
            recorder.step(path, record, sampled, prompt).await;
        }
    }

    async fn perform<R: Request>(&self, step: Step<'_>, request: &R) -> Performed<R::Outcome> {
        let effect = self.recorder.and_then(|_| request.side_effect(step));
        if self.past.log.is_asked_for_by_a_record(step.path) {
            match self.check(step, request, effect.as_ref()).await {
                Ok(()) => {}
                Err(Objection::Outcome(outcome)) => return Performed::Done(outcome, Vec::new()),
                Err(Objection::NeedsApproval) => return Performed::NeedsApproval,
                Err(Objection::Halt(failure)) => return self.halt(failure).await,
            }
        }
        let in_flight = self.proceed().await;
        let _call = effect.as_ref().map(|_| InFlight::new(&self.calls_in_flight));
        if let Some(recorder) = self.recorder {
            let source = request.sources().first().map(|index| &self.live.at(step.path).crew.wiring.sources[*index]);
            match effect {
                Some(effect) => recorder.sending(effect, source.map_or("", |source| &source.name)).await,
                // Nothing is paid for until the journal has shown that it can keep this attempt.
                None if R::KIND.draw().is_some() => recorder.started().await,
                None => {}
            }
            if let Some(failure) = recorder.failure() {
                drop(in_flight);
                return self.halt(failure).await;
            }
        }
        self.warn_of_restarts(step, request.sources());
        let outcome = request.perform(self.live, step).await;
        Performed::Done(outcome, self.live.budget.take_sampled(step.path))
    }

    async fn before_model(&self, step: Step<'_>, request: &mut ModelRequest) -> Result<(), String> {
        let _in_flight = self.proceed().await;
        self.live.run_hook(step, Hook::BeforeModel(request)).await
    }

    async fn ask(&self, step: Step<'_>, question: &Question) -> Option<Answer> {
        let in_flight = self.proceed().await;
        if let Some(answer) = self.live.ask_person(step.path, question).await {
            if let Some(decision) = &answer.decision {
                self.recorder.into_iter().for_each(|recorder| recorder.decided(decision));
                self.live.report.question_answered(decision);
            }
            return Some(answer);
        }
        drop(in_flight);
        self.recorder.filter(|recorder| recorder.has_journal())?.asked(question);
        let mut shown = question.clone();
        scrub_question(&mut shown, &self.live.report.secrets);
        lock(&self.questions).push(shown);
        self.live.budget.paused(step.path, pending()).await
    }

    async fn halt<T>(&self, failure: Failure) -> T {
        self.failure.get_or_init(|| failure);
        self.live.budget.halt();
        pending().await
    }

    async fn timeout<T>(&self, path: &StepPath, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.live.budget.within(path, limit, work).await
    }

    async fn yield_now(&self) {
        let _in_flight = self.hold_open();
        tokio::task::yield_now().await;
    }

    fn is_current(&self, step: Step<'_>, sources: &[usize], revision: u64) -> bool {
        let toolbox = &self.live.at(step.path).toolbox;
        // Listing again is how the loop hears that a locked server differs from its pins.
        toolbox.revision(sources) == revision && toolbox.check_pins().is_ok()
    }

    fn meter(&self) -> &Meter {
        &self.live.budget.meter
    }

    fn limits(&self) -> Limits {
        self.live.budget.limits
    }

    fn now(&self) -> jiff::ZonedDateTime {
        jiff::ZonedDateTime::now()
    }

    fn clock(&self) -> Duration {
        self.time_before.saturating_add(self.began.elapsed())
    }
}
