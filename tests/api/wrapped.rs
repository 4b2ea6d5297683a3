//! Commands, Python files and OpenAPI documents, from builders and macros.

use std::time::Duration;

use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewkit::{CommandTool, GuardrailCommand, OnReject, OpenApiTools, PythonTools};
use crewtest::{Project, assert_has};

use crate::{offered, results, solo, worker};

fn shout() -> CommandTool {
    CommandTool::new("shout", "Shouts.", ["sh", "-c", "tr a-z A-Z"])
        .parameter("text", "string")
        .require_approval_when("shout", "text == 'fire'")
}

fn lookups() -> PythonTools {
    PythonTools::new("lookups", "tools.py:lookup").call_timeout(Duration::from_secs(5))
}

fn shop() -> OpenApiTools {
    OpenApiTools::new("shop", "shop.yaml")
        .base_url("https://shop.example")
        .header("X-Key", "${SHOP_KEY}")
        .read_only(true)
}

struct InAttributes;

#[crew(tools = [shout(), lookups(), shop()])]
impl InAttributes {
    #[agent(role = "Clerk", goal = "G", backstory = "B", tools = ["shout", "lookups", "shop"], require_approval_when = [("lookup", "id > 9")])]
    fn clerk() {}

    #[task(description = "Work.", expected_output = "E", guardrail_command = ["grep", "-q", "DONE"], on_reject = OnReject::Fail, review = clerk)]
    fn work() {}
}

struct Embedded;

#[crew(config = "tests/api/wrapped.yaml")]
impl Embedded {}

#[test]
fn yaml_builders_and_macros_yield_the_same_crew() {
    let clerk =
        Agent::new("Clerk", "G", "B").tools(["shout", "lookups", "shop"]).require_approval_when("lookup", "id > 9");
    let work =
        Task::new("Work.", "E").guardrail_command(["grep", "-q", "DONE"]).review(&clerk, 3).on_reject(OnReject::Fail);
    let built =
        Crew::builder().register_tool(shout()).register_tool(lookups()).register_tool(shop()).agent(clerk).task(work);

    let from_yaml = Crew::from_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/api/wrapped.yaml")).build().unwrap();

    for builder in [built, InAttributes.crew_builder(), Embedded.crew_builder()] {
        assert_eq!(builder.build().unwrap(), from_yaml);
    }
}

#[tokio::test]
async fn tools_that_are_given_to_an_agent_run_under_their_rules() {
    let project = Project::empty();
    project.write("tools.py", "def lookup(id: int) -> str: return f'row {id}'");
    let model = ScriptedModel::new()
        .calls("shout", json!({ "text": "hey" }))
        .calls("shout", json!({ "text": "fire" }))
        .calls("lookup", json!({ "id": 3 }))
        .says("Not yet")
        .says("DONE");
    let check = GuardrailCommand::new(["sh", "-c", "grep -q $WORD"]).env("WORD", "DONE");
    let agent = worker().llm(model.clone()).tool(shout()).tool(lookups());
    let crew = Crew::builder().dir(project.path()).agent(agent).task(Task::new("Work.", "E").guardrail_command(check));

    let output = crew.build().unwrap().kickoff(()).await.unwrap();

    assert_eq!((output.raw.as_str(), offered(&model, 0)), ("DONE", vec!["shout".to_owned(), "lookup".to_owned()]));
    let results = results(&model);
    assert_eq!([&results[0], &results[2]], [r#"{"TEXT":"HEY"}"#, "row 3"]);
    assert_has(&results[1], &["approval"]);
}

#[test]
fn a_builders_faults_are_reported_with_their_lines() {
    let agent = worker().tool(shout().call_timeout(Duration::ZERO)).require_approval_when("shout", "text ==");
    let error = solo(agent).task(Task::new("More.", "E").on_reject(OnReject::Fail)).build().unwrap_err();

    assert_has(
        error,
        &["wrapped.rs:", "`call_timeout` cannot be 0", "the `when` of `require_approval`", "names no agent"],
    );
}

#[cfg(feature = "tools")]
#[tokio::test]
async fn crewais_tools_have_types_of_their_own() {
    use crewkit::builtin::{DirectoryReadTool, FileReadTool, FileWriterTool};

    let project = Project::empty();
    let model = ScriptedModel::new()
        .calls("file_writer_tool", json!({ "filename": "a.txt", "content": "Hi" }))
        .calls("list_files_in_directory", json!({}))
        .calls("read_a_files_content", json!({}))
        .says("Done");
    let agent = worker()
        .llm(model.clone())
        .tool(FileWriterTool::new().base_dir("out"))
        .tool(DirectoryReadTool::new().directory("out"))
        .tool(FileReadTool::new().file_path("out/a.txt"));

    solo(agent).dir(project.path()).build().unwrap().kickoff(()).await.unwrap();

    assert_eq!(results(&model)[1..], ["File paths:\n- out/a.txt", "Hi"]);
}
