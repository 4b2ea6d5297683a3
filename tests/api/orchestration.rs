//! Conditions, guardrails, rates and batches, from Rust.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewkit::{ConditionContext, Error, Failure, Model, ModelError, ModelReply, ModelRequest, TaskOutput, TextStream};
use crewtest::{Project, assert_has};
use tokio::time::{Duration, Instant};

use crate::{solo, worker};

struct InYaml;

#[crew(config = "tests/api/team.yaml")]
impl InYaml {}

struct InAttributes;

#[crew(
    name = "office", process = Process::Hierarchical, manager_agent = boss, planning, planning_llm = "openai/planner",
    max_rpm = 60, max_concurrency = 4, limits = Limits::new().max_requests(50)
)]
impl InAttributes {
    #[agent(role = "Boss", goal = "Lead", backstory = "Firm.")]
    fn boss() {}

    #[agent(role = "Clerk", goal = "File", backstory = "Tidy.", allow_delegation, require_approval = ["send"], max_rpm = 5)]
    fn clerk() {}

    #[task(description = "List.", expected_output = "A list.", async_execution, require_tool_use)]
    fn list() {}

    #[task(
        description = "File {item}.", expected_output = "A line.", for_each = "list", condition = "previous.raw",
        guardrail = "Be brief", guardrail_max_retries = 1, review = (clerk, 2), human_input
    )]
    fn file() {}
}

#[test]
fn yaml_builders_and_macros_yield_the_same_team() {
    let boss = Agent::new("Boss", "Lead", "Firm.");
    let clerk = Agent::new("Clerk", "File", "Tidy.").allow_delegation(true).require_approval(["send"]).max_rpm(5);
    let list = Task::new("List.", "A list.").name("list").async_execution(true).require_tool_use(["*"]);
    let file = Task::new("File {item}.", "A line.").name("file").for_each("list").condition("previous.raw");
    let file = file.guardrail("Be brief").guardrail_max_retries(1).review(&clerk, 2).human_input(true);
    let built = Crew::builder()
        .name("office")
        .process(Process::Hierarchical)
        .manager_agent(&boss)
        .planning(true)
        .planning_llm("openai/planner");
    let built = built.max_rpm(60).max_concurrency(4).limits(Limits::new().max_requests(50));
    let built = built.agents([boss, clerk]).tasks([list, file]).build().unwrap();

    assert_eq!(built, InYaml.crew().unwrap());
    assert_eq!(built, InAttributes.crew().unwrap());
}

fn is_short(draft: &TaskOutput) -> Result<(), &'static str> {
    if draft.raw.len() < 6 { Ok(()) } else { Err("shorten it") }
}

fn is_urgent(context: &ConditionContext<'_>) -> bool {
    context.previous().is_some_and(|task| task.raw == "Fire") && context.inputs()["awake"] == true
}

#[tokio::test]
async fn yaml_names_registered_functions() {
    let project = Project::empty();
    let tasks = "tasks:\n  look: {description: L, expected_output: E, guardrail: is_short}\n  shout: {description: S, expected_output: E, condition: is_urgent}";
    project.write("crew.yaml", tasks);
    let crew = Crew::from_dir(project.path())
        .agent(worker())
        .register_guardrail("is_short", is_short)
        .register_condition("is_urgent", is_urgent);
    let crew = crew.build().unwrap();

    for (awake, last) in [(true, "Help"), (false, "Fire")] {
        let model = ScriptedModel::new().says("There is a fire").says("Fire").says("Help");
        let output = crew.kickoff([("awake", awake)]).llm(model.clone()).await.unwrap();
        assert_eq!((output.raw.as_str(), output.tasks[1].skipped), (last, !awake));
        assert_has(model.requests()[1].messages[2].text(), &["shorten it"]);
    }
}

#[tokio::test]
async fn a_panic_in_a_guardrail_or_a_condition_fails_the_run_and_nothing_more() {
    let guarded =
        Task::new("Work.", "").guardrail_fn(|_| -> Result<(), String> { panic!("oops") }).guardrail_max_retries(0);
    for task in [guarded, Task::new("Work.", "").condition_fn(|_| panic!("oops"))] {
        let crew = Crew::builder().agent(worker().llm(Echo)).task(task).build().unwrap();

        let Err(Error::Run { cause, .. }) = crew.kickoff(()).await else { panic!("it ran") };

        assert!(matches!(*cause, Failure::Rejected { .. } | Failure::Inapplicable { .. }));
        assert_has(cause, &["oops"]);
    }
}

struct Echo;

#[async_trait]
impl Model for Echo {
    async fn complete(&self, request: &ModelRequest, _: &TextStream<'_>) -> Result<ModelReply, ModelError> {
        Ok(ModelReply::text(request.messages[0].text()))
    }
}

#[tokio::test(start_paused = true)]
async fn max_rpm_holds_across_items_and_kickoffs() {
    let task = || Task::new("Do {item}", "").for_each("inputs.list");
    let of_crew = Crew::builder().agent(worker()).max_rpm(4);
    for builder in [of_crew, Crew::builder().agent(worker().max_rpm(4))] {
        let (crew, began) = (builder.task(task()).llm(Echo).build().unwrap(), Instant::now());
        let minutes = Arc::new(std::sync::Mutex::new(Vec::new()));
        let noted = minutes.clone();

        let batch = crew.kickoff_for_each(vec![json!({ "list": [1, 2, 3] }); 3]).each(move |kickoff| {
            let noted = noted.clone();
            kickoff.on_event(move |event| {
                noted
                    .lock()
                    .unwrap()
                    .extend(matches!(event, Event::ModelReplied { .. }).then(|| began.elapsed().as_secs() / 60));
            })
        });

        assert!(batch.await.iter().all(Result::is_ok));
        assert_eq!(*minutes.lock().unwrap(), [0, 0, 0, 0, 1, 1, 1, 1, 2]);
        assert!(began.elapsed() < Duration::from_secs(121));
    }
}

#[tokio::test]
async fn a_batch_draws_its_inputs_only_as_it_needs_them() {
    let crew = Crew::builder().agent(worker().llm(Echo)).task(Task::new("Number {n}.", "")).build().unwrap();
    let drawn = Arc::new(AtomicUsize::new(0));
    let counter = drawn.clone();
    let mut batch = crew
        .kickoff_for_each(std::iter::repeat_with(move || [("n", counter.fetch_add(1, Ordering::SeqCst))]))
        .concurrency(2);

    for n in 0..100 {
        assert_has(batch.next().await.unwrap().unwrap(), &[&format!("Number {n}.")]);
    }
    assert!(drawn.load(Ordering::SeqCst) <= 116);
}

#[test]
fn settings_that_cannot_work_are_refused_at_build() {
    let task = Task::new("Work.", "").for_each("nowhere.list").review("nobody", 0);
    let builder = solo(worker()).task(task).manager_agent("ghost").max_rpm(0).limits(Limits::new().max_cost(-1.0));

    assert_has(
        builder.build().unwrap_err(),
        &["`nowhere`", "`nobody`", "max_rounds", "`ghost`", "max_rpm", "max_cost"],
    );
}
