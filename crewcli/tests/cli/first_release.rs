//! Runs that the first release stored, which take every kind of step, some of them by rules that have since changed.

#[path = "fixtures/every-step/crew.rs"]
mod every_step;

use crewkit::{CrewOutput, Resume, SqliteJournal};
use crewtest::{MockModel, Project, Reply, assert_has};
use serde_json::{Value, json};

const RECORDING: &str = include_str!("fixtures/every-step/recording-v1.jsonl");
const TASKS: &str = include_str!("fixtures/every-step/tasks.json");

fn tasks_of(output: &CrewOutput) -> Vec<Value> {
    output
        .tasks
        .iter()
        .map(|task| json!({ "name": task.name, "raw": task.raw, "tool_calls": task.tool_calls }))
        .collect()
}

fn parsed(tasks: &str) -> Vec<Value> {
    serde_json::from_str(tasks).unwrap()
}

fn replay(yaml: &str) -> crewkit::Result<CrewOutput> {
    let project = Project::empty();
    let crew = every_step::crew(project.write("run.jsonl", RECORDING), yaml).build()?;
    crewkit::testing::replay(&crew, project.path().join("run.jsonl")).wait()
}

#[test]
fn a_recording_replays_with_the_answers_and_calls_that_it_had() {
    assert_eq!(tasks_of(&replay(every_step::YAML).unwrap()), parsed(TASKS));
}

#[test]
fn a_change_to_anything_that_its_author_wrote_fails_the_replay() {
    for (old, new, task, shown) in [
        ("Careful.\\nAnd quick.", "Careful.", "calls", "-And quick."),
        ("goal: Do well", "goal: Do", "calls", "+Your goal: Do"),
        ("Make calls.", "Make", "calls", "+Your task: Make"),
        ("Their results.", "''", "calls", "-Expected output: Their results."),
        ("context: [calls]", "context: []", "announce", "-Context"),
        ("markdown: true", "markdown: false", "think", "-Format: Markdown"),
        ("count: { type: integer }", "count: { type: number }", "typed", "+Schema"),
        ("It is polite.", "It is rude.", "judged", "+The rule: It is rude."),
        ("context: [think, typed]", "context: [think]", "manage", "task=\"typed\""),
        ("goal: Rest", "goal: Sleep", "manage", "+- Idler: Sleep"),
        ("backstory: Restless.", "backstory: Restless., tools: [fetch]", "hurry", "fetch"),
    ] {
        assert!(every_step::YAML.contains(old));
        let error = replay(&every_step::YAML.replace(old, new)).unwrap_err();
        assert_has(error, &[&format!("task `{task}` differs"), shown]);
    }
}

#[test]
fn a_paused_run_goes_on_as_it_was_and_its_new_replies_are_under_todays_rules() {
    let model = MockModel::new([Reply::say("Sent"), Reply::say("Let me look it up."), Reply::say("Finished")]);
    let project = Project::empty();
    let server = crewtest::example("fake_server");
    project.write(".env", format!("MODEL_URL={}/v1\nFAKE_SERVER={}", model.origin, server.display()));
    project.write("journal.db", include_bytes!("fixtures/every-step/journal-v1.db"));
    let journal = SqliteJournal::new(project.path());
    let runs = tokio::runtime::Runtime::new().unwrap().block_on(journal.runs()).unwrap();
    let crew = every_step::crew(&project, every_step::YAML).journal(journal).build().unwrap();

    let output = crew.resume(Resume::new(&runs[0].run_id).approve()).wait().unwrap();

    // That release hid a plain word in a call's arguments, and the word is put back.
    let as_they_were = parsed(&TASKS.replace(&format!("[hidden:STAGE:0000:{}]", "0".repeat(32)), "production"));
    assert_eq!(tasks_of(&output)[..13], as_they_were[..13]);
    assert_eq!(project.logged("fake", "call"), ["send"]);
    assert_has(model.request(0).results()[0], &[r#"{"copies":"2"}"#]);
    assert_eq!(output.raw, "Finished");
}

#[test]
fn a_placeholder_with_a_space_stays_unfilled_in_a_run_that_left_it_so() {
    let project = Project::empty();
    project.write("crew.yaml", include_str!("fixtures/loose-name/crew.yaml"));
    project.write("run.jsonl", include_str!("fixtures/loose-name/recording-v1.jsonl"));

    crewtest::Ran::of(&mut crate::crew(&project, &["replay", "run.jsonl"])).exits(0);
}
