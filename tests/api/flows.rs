//! Flows that are built in Rust.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use crewkit::flow::{Action, Each, Flow, HumanFeedback, Method, Step, all, any};
use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewkit::{Person, Question, Resume, SqliteJournal, Status};
use crewtest::{Project, assert_has};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::worker;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
struct Post {
    topic: String,
    rounds: u32,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Revise,
    Publish,
}

#[derive(Default)]
struct Sent(AtomicU32);

async fn write(step: Step<Post>) -> crewkit::Result<String> {
    let draft = step.kickoff("draft", "writers", [("topic", &step.state().topic)]).await?;
    step.update(|post| post.rounds += 1);
    Ok(draft.raw)
}

async fn judge(step: Step<Post>) -> crewkit::Result<Verdict> {
    let said = step.ask("ok", "Publish it?", step.output::<String>("write")?).await?;
    Ok(if said == "yes" { Verdict::Publish } else { Verdict::Revise })
}

async fn send(step: Step<Post>) -> crewkit::Result<String> {
    let sent = step.context().state::<Arc<Sent>>().unwrap();
    let sent = Arc::clone(&sent);
    let number = step.once("send", async move { Ok::<_, String>(sent.0.fetch_add(1, Ordering::SeqCst) + 1) }).await?;
    let note = step.ask("note", "Any note?", number).await?;
    Ok(format!("{} {number} {note}", step.output::<String>("write")?))
}

fn post(model: &ScriptedModel, sent: &Arc<Sent>) -> crewkit::flow::FlowBuilder<Post> {
    let writers = Crew::builder().name("writers").agent(worker().llm(model.clone()));
    Flow::<Post>::builder("post")
        .crew(&writers.task(Task::new("Write on {topic}.", "A line.")).build().unwrap())
        .state(sent.clone())
        .method(Method::new("write", write).start().listen("revise"))
        .method(Method::router("judge", judge).listen("write"))
        .method(Method::new("send", send).listen("publish"))
}

#[tokio::test]
async fn steps_pause_and_resume_and_no_named_call_is_made_twice() {
    let (folder, model, sent) = (Project::empty(), ScriptedModel::new().says("One").says("Two"), Arc::default());
    let flow = || post(&model, &sent).journal(SqliteJournal::new(folder.path())).build().unwrap();

    let paused = flow().kickoff([("topic", "tides")]).await.unwrap_err();
    let output = paused.output().unwrap();
    assert_eq!((output.status, output.questions[0].answer.as_deref()), (Status::Paused, Some("One")));
    for answer in ["no", "yes"] {
        flow().resume(Resume::new(&output.run_id).answer(answer)).await.unwrap_err();
    }
    let done = flow().resume(Resume::new(&output.run_id).answer("none")).await.unwrap();

    assert_eq!((done.raw.as_str(), done.state.rounds, done.state.topic.as_str()), ("Two 1 none", 2, "tides"));
    assert_eq!((model.requests().len(), sent.0.load(Ordering::SeqCst)), (2, 1));
    assert_has(model.transcript(), &["Write on tides."]);
}

struct Agreeable;

#[async_trait]
impl Person for Agreeable {
    async fn feedback(&self, _: &RunContext, _: &Question) -> Option<String> {
        Some("yes".to_owned())
    }
}

#[tokio::test]
async fn a_person_is_asked_in_place_and_the_recording_replays_with_no_side_effect() {
    let (folder, sent) = (Project::empty(), Arc::default());
    let (flow, path) =
        (post(&ScriptedModel::new().says("One"), &sent).build().unwrap(), folder.path().join("run.jsonl"));

    let done = flow.kickoff([("topic", "tides")]).person(Agreeable).record(&path).await.unwrap();
    let replayed = crewkit::testing::replay(&flow, &path).await.unwrap();

    assert_eq!((done.raw.as_str(), &replayed.methods), ("One 1 yes", &done.methods));
    assert_eq!(sent.0.load(Ordering::SeqCst), 1);
}

#[test]
fn an_enums_variants_are_the_only_labels() {
    let flow = post(&ScriptedModel::new(), &Arc::default()).method(Method::new("drop", send).listen("publsh"));

    assert_has(flow.build().unwrap_err(), &["flows.rs", "`publsh`", "`publish`"]);
}

#[tokio::test]
async fn an_input_must_fit_the_type_of_the_state() {
    let flow = post(&ScriptedModel::new(), &Arc::default()).build().unwrap();

    assert_has(flow.kickoff([("rounds", "many")]).await.unwrap_err(), &["rounds", "many"]);
}

#[tokio::test]
async fn a_step_that_fails_or_panics_changes_nothing_and_can_be_handled() {
    let attempts = Arc::new(AtomicU32::new(0));
    let fragile = move |step: Step<Post>| {
        let attempt = attempts.fetch_add(1, Ordering::SeqCst);
        async move {
            step.update(|post| post.rounds = 9);
            assert!(attempt > 0, "the first attempt panics");
            Err::<(), _>("out of ink")
        }
    };
    let flow = Flow::<Post>::builder("fragile")
        .method(Method::new("write", fragile).start().retry(1).on_error("failed"))
        .method(Method::of("report", Action::expression("outputs.write.error")).listen("failed"));

    let done = flow.build().unwrap().kickoff(()).await.unwrap();

    assert_eq!((done.raw.as_str(), done.state.rounds), ("out of ink", 0));
    assert_has(done.warnings.join("\n"), &["the first attempt panics"]);
}

#[tokio::test]
async fn a_file_names_steps_and_tools_that_rust_gives_it() {
    /// Doubles a number.
    #[tool]
    fn double(number: u32) -> u32 {
        2 * number
    }
    async fn add(step: Step) -> crewkit::Result<u32> {
        Ok(step.item::<u32>()? + step.arguments::<Value>()?["more"].as_u64().unwrap() as u32)
    }
    let yaml = "\
name: sums
methods:
  first: {start: true, do: {call: tool, ref: double, with: {number: '${state.n}'}}}
  all:
    listen: first
    do:
      call: each
      in: '[1, 2]'
      do: [{name: add, action: {ref: 'sums:add', with: {more: '${int(outputs.first)}'}}}]
";
    let project = Project::empty();
    let load = || Flow::<Inputs>::load(project.write("flow.yaml", yaml).path()).register_tool(double);

    assert_has(load().build().unwrap_err(), &["flow.yaml:9", "sums:add"]);
    let done = load().register_step("sums:add", add).build().unwrap().kickoff([("n", 5)]).await.unwrap();
    assert_eq!(done.json, Some(json!([11, 12])));
}

#[test]
fn a_builder_and_a_file_give_the_same_flow() {
    let yaml = "\
name: same
description: Both ways.
state: {type: dict, default: {count: 1}}
config: {max_method_calls: 7}
mcp_servers: {shop: {command: shop}}
output: ${outputs.all}
methods:
  first:
    start: true
    description: Looks.
    do: {call: tool, ref: shop/find, with: {count: '${state.count}'}}
    set: {count: '${state.count + 1}'}
    timeout: 5
    retry: {times: 2, wait: 1}
    on_error: failed
  sort:
    listen: {or: [first, failed]}
    router: true
    emit: [big, small]
    do: {call: agent, with: {role: Worker, goal: Do well, backstory: Careful., input: 'Sort ${state.count}'}}
  all:
    listen: {and: [big, {or: [first, failed]}]}
    do:
      call: each
      in: '[1, 2]'
      concurrency: 2
      do: [{name: twice, if: item > 1, action: {call: expression, expr: item * 2}}]
    human_feedback: {message: Well?, emit: [fine, poor], default_outcome: poor}
";
    let first = Method::of("first", Action::tool("shop/find", [("count", "${state.count}")]))
        .start()
        .description("Looks.")
        .set("count", "${state.count + 1}")
        .timeout(Duration::from_secs(5))
        .retry(2)
        .retry_wait(Duration::from_secs(1))
        .on_error("failed");
    let sort = Method::of("sort", Action::agent(worker(), "Sort ${state.count}"));
    let each = Each::new("[1, 2]").concurrency(2).step_if("twice", "item > 1", Action::expression("item * 2"));
    let feedback = HumanFeedback::new("Well?").emit(["fine", "poor"]).default_outcome("poor");
    let built = Flow::<Inputs>::builder("same")
        .description("Both ways.")
        .input("count", 1)
        .max_method_calls(7)
        .mcp_server(McpServerStdio::new("shop").name("shop"))
        .output("${outputs.all}")
        .method(first)
        .method(sort.listen(any(["first", "failed"])).emit(["big", "small"]))
        .method(Method::of("all", each).listen(all(["big".into(), any(["first", "failed"])])).human_feedback(feedback));
    let project = Project::empty();
    let load = |yaml: &str| Flow::load(project.write("flow.yaml", yaml).path()).build().unwrap();

    let built = built.dir(project.path()).build().unwrap();

    assert_eq!(load(yaml), built);
    assert_ne!(load(&yaml.replace("item * 2", "item * 3")), built);
}

#[tokio::test]
async fn the_state_of_a_flow_is_not_taken_for_a_value_to_share() {
    let method = Method::of("one", Action::expression("1")).start();
    let flow = Flow::<Inputs>::builder("trial").method(method).build().unwrap();

    assert_has(flow.kickoff(()).state(Inputs::new()).await.unwrap_err(), &["as its inputs"]);
    assert_has(Flow::<Inputs>::builder("f").state(Inputs::new()).build().unwrap_err(), &["as its inputs"]);
}
