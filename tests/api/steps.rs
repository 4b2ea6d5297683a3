//! The step log by itself: its paths, and a run whose root is not a crew.

use std::sync::Mutex;
use std::time::Duration;

use crewcore::base::secrets::Secrets;
use crewcore::load::{self, Part, SourceFile};
use crewcore::plan::{Plan, validate};
use crewcore::run::{PlannedCrew, run_crew};
use crewcore::spec::Limits;
use crewcore::step::{
    Answer, Backend, Meter, Performed, Record, Request, Segment, Spending, Step, StepLog, StepPath, Steps,
};
use crewcore::values::reading::Reading;
use crewcore::values::report::Report;
use crewkit::prelude::*;
use crewkit::{Failure, ModelError, ModelErrorKind, ModelReply, ModelRequest, Question};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_path_prints_as_it_was_read(text in "((task|turn|item|call|file|model|tools|é)(:(0|01|7|last|%2F|%25|%|a:b))?/?){0,6}") {
        prop_assert_eq!(StepPath::from(text.as_str()).to_string(), text);
    }

    #[test]
    fn no_name_of_a_task_can_spell_another_step(name in "(/|%|2F|25|item:1|model|\\PC){0,6}") {
        let task = StepPath::root().task(&name);
        let read = StepPath::from(task.child(Segment::Turn(1)).child(Segment::Model).to_string().as_str());
        prop_assert_eq!((read.unit(), read.conversation()), (task.clone(), task));
    }
}

/// Keeps steps in memory, and answers each model call with its path. The one at `failing` fails.
#[derive(Default)]
struct InMemory {
    log: Mutex<StepLog>,
    meter: Meter,
    failing: &'static str,
    performed: Mutex<Vec<String>>,
}

impl Backend for InMemory {
    fn with_log<T>(&self, read: impl FnOnce(&StepLog) -> T) -> T {
        read(&self.log.lock().unwrap())
    }

    async fn store(&self, path: &StepPath, record: Record, _: Vec<Spending>, _: Option<&ModelRequest>) {
        self.log.lock().unwrap().add(path.clone(), record);
    }

    async fn perform<R: Request>(&self, step: Step<'_>, _: &R) -> Performed<R::Outcome> {
        let path = step.path.to_string();
        self.performed.lock().unwrap().push(path.clone());
        let reply = if path == self.failing {
            Err(ModelError::new(ModelErrorKind::Rejected, "no"))
        } else {
            Ok(ModelReply::text(path))
        };
        Performed::Done(R::from_stored(json!(reply)).unwrap(), Vec::new())
    }

    async fn before_model(&self, _: Step<'_>, _: &mut ModelRequest) -> Result<(), String> {
        Ok(())
    }

    async fn ask(&self, _: Step<'_>, _: &Question) -> Option<Answer> {
        None
    }

    async fn halt<T>(&self, failure: Failure) -> T {
        panic!("{failure}")
    }

    async fn timeout<T>(&self, _: &StepPath, _: Duration, work: impl Future<Output = T>) -> Option<T> {
        Some(work.await)
    }

    fn is_current(&self, _: Step<'_>, _: &[usize], _: u64) -> bool {
        true
    }

    fn meter(&self) -> &Meter {
        &self.meter
    }

    fn limits(&self) -> Limits {
        Limits::default()
    }

    fn now(&self) -> jiff::ZonedDateTime {
        jiff::ZonedDateTime::default()
    }

    fn clock(&self) -> Duration {
        Duration::ZERO
    }
}

/// Runs one crew under each of two roots, and returns the two answers.
async fn twice_over(backend: &InMemory) -> Vec<Result<String, Failure>> {
    let text =
        "agents: {a: {role: A, goal: G, backstory: B}}\ntasks: {work: {description: D, expected_output: E}}".into();
    let (spec, mut problems) =
        load::parse(&[SourceFile { part: Part::Crew, name: "crew.yaml".into(), text }], Reading::Parsed).unwrap();
    let wiring = validate(&spec, &mut problems);
    let plan = Plan::new(&spec, &wiring, &Inputs::new()).unwrap();
    let mut answers = Vec::new();
    for root in ["draft", "redraft"] {
        let report = Report::new(Secrets::default(), Vec::new());
        let crew = PlannedCrew { plan: &plan, wiring: &wiring, check_answer: &|_, _| Ok(()) };
        let outcome = run_crew(&Steps::new(backend, &report), &StepPath::root().named(root), crew).await;
        answers.push(outcome.map(|()| report.conclude(None).raw));
    }
    answers
}

#[tokio::test]
async fn one_crew_runs_twice_in_one_log_and_each_is_resumed_by_itself() {
    let (first, second) = ("draft/task:work/turn:1/model", "redraft/task:work/turn:1/model");
    let failed = InMemory { failing: first, ..InMemory::default() };
    assert!(matches!(twice_over(&failed).await[..], [Err(_), Ok(_)]));
    failed.log.lock().unwrap().prepare_to_resume();
    let resumed = InMemory { log: failed.log, ..InMemory::default() };

    assert_eq!(twice_over(&resumed).await, [Ok(first.to_owned()), Ok(second.to_owned())]);

    assert_eq!(*resumed.performed.lock().unwrap(), [first]);
}
