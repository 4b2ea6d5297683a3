//! Journals and recordings, from Rust.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewkit::prelude::*;
use crewkit::testing::{ScriptedModel, replay};
use crewkit::{BoxError, Error, Failure, Journal, ModelError, ModelErrorKind, Resume, RunLog, Status};
use crewtest::{Project, assert_has};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{results, solo, worker};

/// A journal of a user's own.
#[derive(Clone, Default)]
struct InMemory(Arc<Mutex<BTreeMap<String, Vec<String>>>>);

#[async_trait]
impl Journal for InMemory {
    async fn claim(&self, run_id: &str) -> Result<Box<dyn RunLog>, BoxError> {
        Ok(Box::new(Claimed(self.clone(), run_id.to_owned())))
    }
}

struct Claimed(InMemory, String);

#[async_trait]
impl RunLog for Claimed {
    async fn read(&mut self) -> Result<Vec<String>, BoxError> {
        Ok(self.0.0.lock().unwrap().get(&self.1).cloned().unwrap_or_default())
    }

    async fn append(&mut self, entries: Vec<String>, _: bool) -> Result<(), BoxError> {
        self.0.0.lock().unwrap().entry(self.1.clone()).or_default().extend(entries);
        Ok(())
    }
}

/// Sends a letter.
#[tool]
fn send(to: &str, sent: State<Arc<AtomicUsize>>) -> String {
    format!("letter {} went to {to}", sent.fetch_add(1, Ordering::SeqCst) + 1)
}

/// Takes for ever the first time.
#[tool(safe_to_repeat)]
async fn look(looks: State<Arc<AtomicUsize>>) -> &'static str {
    if looks.fetch_add(1, Ordering::SeqCst) == 0 {
        std::future::pending::<()>().await;
    }
    "all clear"
}

/// Numbers each address, so that it would show if it ran twice.
#[derive(Default)]
struct Numbering(AtomicUsize);

#[async_trait]
impl Hooks for Numbering {
    async fn before_tool(&self, _: &RunContext, _: &str, arguments: &mut Value) -> HookResult {
        arguments["to"] = json!(format!("door {}", self.0.fetch_add(1, Ordering::SeqCst) + 1));
        Ok(())
    }
}

#[test]
fn a_paused_run_goes_on_with_a_decision_and_with_what_its_hooks_had_changed() {
    let (sent, model) = (Arc::<AtomicUsize>::default(), ScriptedModel::new().calls("send", json!({})).says("Sent"));
    let agent = worker().tool(send).require_approval(["send"]).llm(model.clone());
    let crew =
        solo(agent).state(sent.clone()).hooks(Numbering::default()).journal(InMemory::default()).build().unwrap();

    let error = crew.kickoff(()).wait().unwrap_err();
    let paused = error.output().unwrap();
    assert_eq!((paused.status, &paused.questions[0].arguments), (Status::Paused, &json!({ "to": "door 1" })));
    assert!(matches!(
        crew.resume(Resume::new(&paused.run_id).approve().question("another")).wait(),
        Err(Error::UnknownQuestion { .. })
    ));

    let output = crew.resume(Resume::new(&paused.run_id).approve().question(&paused.questions[0].id)).wait().unwrap();

    assert_eq!((output.run_id, results(&model)), (paused.run_id.clone(), vec!["letter 1 went to door 1".to_owned()]));
    assert_has(crew.resume("unknown").wait().unwrap_err(), &["there is no run `unknown`"]);
}

#[test]
fn a_task_that_timed_out_is_tried_again_and_so_is_its_safe_call() {
    let model = ScriptedModel::new().calls("look", json!({})).says("Clear");
    let agent = worker().tool(look).max_execution_time(Duration::from_millis(500)).llm(model.clone());
    let crew = solo(agent).state(Arc::<AtomicUsize>::default()).journal(InMemory::default()).build().unwrap();
    let error = crew.kickoff(()).wait().unwrap_err();

    crew.resume(&error.output().unwrap().run_id).wait().unwrap();

    assert_eq!(results(&model), ["all clear"]);
}

#[test]
fn a_failure_that_the_run_got_past_is_read_back_and_only_the_last_is_tried_again() {
    let refusal = |reason| ModelError::new(ModelErrorKind::Rejected, reason);
    let handing = json!({ "coworker": "Worker", "task": "Help." });
    let model = ScriptedModel::new()
        .calls("delegate_work_to_coworker", handing)
        .fails(refusal("busy"))
        .fails(refusal("broke"))
        .says("Alone");
    let boss = Agent::new("Boss", "Lead", "").allow_delegation(true);
    let task = Task::new("Work.", "A line.").agent(&boss);
    let crew = Crew::builder()
        .agent(boss)
        .agent(worker())
        .task(task)
        .llm(model.clone())
        .journal(InMemory::default())
        .build()
        .unwrap();
    let error = crew.kickoff(()).wait().unwrap_err();

    assert_eq!(crew.resume(&error.output().unwrap().run_id).wait().unwrap().raw, "Alone");

    assert_has(&results(&model)[0], &["busy"]);
}

#[test]
fn a_replay_runs_the_crews_own_checks_and_none_of_its_tools() {
    let (folder, sent) = (Project::empty(), Arc::<AtomicUsize>::default());
    let path = folder.path().join("run.jsonl");
    let crew = |longest: usize| {
        let task = Task::new("Write to {who}.", "A line.")
            .guardrail_fn(move |draft| if draft.raw.len() <= longest { Ok(()) } else { Err("too long") });
        Crew::builder().agent(worker().tool(send).inject_date(true)).task(task)
    };
    let model = ScriptedModel::new().calls("send", json!({ "to": "Ann" })).says("Sent");
    crew(10).state(sent.clone()).llm(model).build().unwrap().kickoff([("who", "Ann")]).record(&path).wait().unwrap();

    assert_eq!(replay(&crew(10).build().unwrap(), &path).wait().unwrap().raw, "Sent");
    let Err(Error::Run { cause, .. }) = replay(&crew(2).build().unwrap(), &path).wait() else { panic!("it replayed") };

    assert!(matches!(*cause, Failure::Diverged { ref diff, .. } if diff.contains("too long")));
    assert_eq!(sent.load(Ordering::SeqCst), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_texts_replay_and_any_cut_of_their_recording_is_refused(texts in prop::collection::vec("[aé月\"\\\\\r\n ]{0,12}a", 3), cut in 0.0..0.99_f64) {
        let folder = Project::empty();
        let (path, tasks) = (folder.path().join("run.jsonl"), texts.iter().map(|text| Task::new(text, "E")));
        let crew = tasks.fold(Crew::builder().agent(worker()), |crew, task| crew.task(task)).build().unwrap();
        let model = texts.iter().fold(ScriptedModel::new(), |model, text| model.says(text));
        let output = crew.kickoff(()).llm(model).record(&path).wait().unwrap();

        prop_assert_eq!(replay(&crew, &path).wait().unwrap().tasks, output.tasks);
        let whole = std::fs::read(&path).unwrap();
        folder.write("run.jsonl", &whole[..(whole.len() as f64 * cut) as usize]);
        prop_assert!(matches!(replay(&crew, &path).wait(), Err(Error::Config(_))));
    }
}

#[tokio::test]
async fn a_journal_with_only_the_required_method_is_read_and_says_that_it_cannot_list() {
    let (sent, journal) = (Arc::<AtomicUsize>::default(), InMemory::default());
    let crew = |name: &str| {
        let model = ScriptedModel::new().calls("send", json!({ "to": "Ann" }));
        let agent = worker().tool(send).require_approval(["send"]).llm(model);
        solo(agent).name(name).state(sent.clone()).journal(journal.clone()).build().unwrap()
    };
    let paused = crew("support:acme").kickoff([("who", "Ann")]).await.unwrap_err().output().unwrap().clone();
    let entries = journal.0.lock().unwrap().clone();
    let runs = crewkit::Runs::new(journal.clone());

    let run = runs.get(&paused.run_id).await.unwrap();

    assert_eq!((&run.output, &run.inputs["who"], run.summary.status), (&paused, &json!("Ann"), Status::Paused));
    assert_eq!((&*journal.0.lock().unwrap(), sent.load(Ordering::SeqCst)), (&entries, 0));
    assert!(matches!(runs.get("other").await, Err(Error::UnknownRun { .. })));
    assert_has(runs.list(crewkit::RunFilter::new()).await.unwrap_err(), &["this journal cannot list"]);
    let by_another = crew("support:bolt").resume(&paused.run_id).await.unwrap_err();
    assert_has(&by_another.output().unwrap().warnings[0], &["begun by the crew `support:acme`"]);
}

#[tokio::test]
async fn a_run_that_the_first_release_stored_with_a_deep_answer_is_readable() {
    let journal = InMemory::default();
    let crew = solo(worker().llm(ScriptedModel::new().says("Done"))).journal(journal.clone()).build().unwrap();
    let run_id = crew.kickoff(()).await.unwrap().run_id;
    let deep = format!(r#""json":{}{}"#, "[".repeat(126), "]".repeat(126));
    journal.0.lock().unwrap().values_mut().flatten().for_each(|line| *line = line.replace(r#""json":null"#, &deep));

    let run = crew.runs().unwrap().get(&run_id).await.unwrap();

    assert_eq!((run.summary.status, run.output.json.unwrap().to_string().len()), (Status::Completed, 252));
}

#[test]
fn a_librarys_errors_suggest_no_flags() {
    let no_agent =
        Crew::builder().agents([worker(), worker().name("other")]).task(Task::new("Work.", "E")).build().unwrap_err();
    let no_input = Crew::builder()
        .agent(worker())
        .task(Task::new("{topic}", "E"))
        .build()
        .unwrap()
        .kickoff(())
        .wait()
        .unwrap_err();
    let text = format!("{no_agent} {no_input}");

    assert_has(&text, &["has no agent", "`topic` has no value"]);
    assert!(!text.contains("--") && !text.contains("`-i"), "{text}");
}
