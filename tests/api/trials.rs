//! Dry runs, stopping early and evaluations, from Rust.

use crewkit::Status;
use crewkit::prelude::*;
use crewkit::testing::{ScriptedModel, TestServer};

use crate::{results, solo, worker};

struct Stubbed;

#[crew(name = "stubbed", stubs = [("refund", "Paid")])]
impl Stubbed {
    #[agent(role = "Worker", goal = "Do well", backstory = "Careful.")]
    fn worker(&self, agent: Agent) -> Agent {
        agent
    }

    #[task(description = "Work.", expected_output = "A line.")]
    fn work(&self, task: Task) -> Task {
        task
    }
}

#[test]
fn stubs_are_the_same_from_attributes_builders_and_yaml() {
    let yaml = "{name: stubbed, stubs: {refund: Paid}, tasks: {work: {description: Work., expected_output: A line.}},
        agents: {worker: {role: Worker, goal: Do well, backstory: Careful.}}}";
    let built =
        Crew::builder().name("stubbed").agent(worker().name("worker")).task(Task::new("Work.", "A line.").name("work"));

    let built = built.stub("refund", "Paid").build().unwrap();

    assert_eq!(Stubbed.crew().unwrap(), built);
    assert_eq!(Crew::from_dir(crewtest::Project::empty().write("crew.yaml", yaml).path()).build().unwrap(), built);
}

#[tokio::test]
async fn a_kickoffs_stub_holds_over_the_crews_and_until_gives_an_output() {
    let shop = TestServer::new("shop").answers("refund", "Really paid");
    let model = ScriptedModel::new().calls("shop_refund", json!({})).says("Done");
    let crew = solo(worker().mcp(&shop).llm(model.clone())).task(Task::new("More.", "A line.")).stub("refund", "Paid");

    let output = crew.build().unwrap().kickoff(()).dry_run(true).stub("shop_*", "Owed").until("work").await.unwrap();

    assert_eq!((output.status, output.dry_run, output.raw.as_str()), (Status::Paused, true, "Done"));
    assert_eq!((results(&model), shop.calls().len()), (vec!["Owed".to_owned()], 0));
}

#[cfg(all(feature = "eval", feature = "flow"))]
#[tokio::test]
async fn a_flow_in_rust_is_evaluated_without_running_what_it_does_once() {
    use crewkit::eval::Eval;
    use crewkit::flow::{Flow, Method, Step};

    async fn pay(step: Step) -> crewkit::Result<String> {
        let receipt: u32 = step.once("pay", async { Err("it really ran") }).await?;
        Ok(format!("{receipt} {}", step.ask("note", "Any note?", receipt).await?))
    }
    let flow = Flow::<Inputs>::builder("pay").method(Method::new("pay", pay).start()).stub("pay", 7).build().unwrap();
    let cases = "{answers: fine, cases: {shared: {expect: [equals: 7 fine]}, own: {stubs: {pay: 8}, expect: [check: \"outputs.pay == '8 fine'\"]}}}";

    let dry = tokio::spawn({
        let flow = flow.clone();
        async move { Eval::from_yaml(cases).dry_run(true).repeat(2).run(&flow).await }
    });

    let report = dry.await.unwrap().unwrap();
    assert!(report.passes(1.0), "{report}");
    crewtest::assert_has(Eval::from_yaml(cases).run(&flow).await.unwrap(), &["it really ran", "0%"]);
}

#[cfg(feature = "eval")]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_text_makes_the_readers_of_cases_panic(text in r#"(cases|expect|inputs|contains|check|matches|tool_called|x|[:,;{}\[\]"(\- \n\t]|: ){0,30}"#) {
        let project = crewtest::Project::empty();
        let crew = solo(worker().llm(ScriptedModel::new())).build().unwrap();
        for name in ["evals.yaml", "evals.csv"] {
            let outcome = crewkit::eval::Eval::from_file(project.write(name, &text).path().join(name)).wait(&crew);
            proptest::prop_assert!(matches!(outcome, Ok(_) | Err(crewkit::Error::Config(_))));
        }
    }
}
