//! YAML, builders and macros.

use std::time::Duration;

use crewkit::Error;
use crewkit::prelude::*;
use crewkit::testing::{ScriptedModel, TestServer};
use crewtest::{Project, assert_has, assert_lacks};

use crate::{fake, offered, solo, worker};

const SAME_CREW: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/api/same_crew.yaml");

/// Counts words.
#[tool]
fn word_count(text: &str) -> usize {
    text.split_whitespace().count()
}

#[typed]
struct Summary {
    points: Vec<String>,
}

fn files() -> McpServerStdio {
    McpServerStdio::new("npx")
        .args(["-y", "server-filesystem"])
        .name("files")
        .tool_filter(ToolFilter::block(["delete_*"]))
        .tool_filter(ToolFilter::allow(["read_file"]).for_role("Reader"))
}

struct InYaml;

#[crew(config = "tests/api/same_crew.yaml", tools = [word_count], output_types = [Summary])]
impl InYaml {}

struct InAttributes;

#[crew(name = "docs", llm = "openai/gpt-4.1-mini", mcp_connect_timeout = 60)]
impl InAttributes {
    #[mcp_servers]
    fn servers(&self) -> Vec<McpServer> {
        vec![files().into()]
    }

    #[agent(role = "Reader", goal = "Read {file}", backstory = "Careful.", tools = [word_count], max_iter = 5)]
    fn reader(&self, agent: Agent) -> Agent {
        agent.mcp_tools(["read_file"])
    }

    #[agent(role = "Editor", goal = "Edit", backstory = "Strict.", mcps = ["files", McpServerHttp::new("https://example.com/mcp#search")])]
    fn editor() {}

    #[task(description = "Summarise.", expected_output = "Points.", agent = reader, output = Summary)]
    fn summarize() {}

    #[task(description = "Edit.", expected_output = "Text.", context = [summarize], markdown)]
    fn edit(&self, task: Task) -> Task {
        task.agent("editor")
    }
}

#[test]
fn yaml_builders_and_macros_yield_the_same_crew() {
    let reader = Agent::new("Reader", "Read {file}", "Careful.").mcp_tools(["read_file"]).tool(word_count).max_iter(5);
    let editor = Agent::new("Editor", "Edit", "Strict.").mcps(["files", "https://example.com/mcp#search"]);
    let summarize = Task::new("Summarise.", "Points.").name("summarize").agent(&reader).output::<Summary>();
    let edit = Task::new("Edit.", "Text.").agent(&editor).context([&summarize]).markdown(true);
    let built = Crew::builder()
        .name("docs")
        .llm("openai/gpt-4.1-mini")
        .mcp_server(files())
        .mcp_connect_timeout(Duration::from_secs(60));
    let built = built.agents([reader, editor]).tasks([summarize, edit]).build().unwrap();
    let loaded = || Crew::from_dir(SAME_CREW).register_tool(word_count).register_output_type::<Summary>();

    assert_eq!(built, loaded().build().unwrap());
    assert_eq!(built, InYaml.crew().unwrap());
    assert_eq!(built, InAttributes.crew().unwrap());
    assert_ne!(built, loaded().edit_agent("reader", |agent| agent.max_iter(6)).build().unwrap());
}

#[test]
fn a_test_server_stands_in_for_a_real_one_behind_its_filters() {
    let files =
        TestServer::new("any").answers("read_file", "Notes").answers("write_file", "").answers("delete_file", "");
    let model =
        ScriptedModel::new().calls("files_read_file", json!({})).says(json!({ "points": ["a"] })).says("Edited");
    let builder = InYaml.crew_builder().replace_mcp_server("files", &files);
    let crew = builder
        .replace_mcp_server("example", TestServer::new("web").answers("search", "").answers("post", ""))
        .build()
        .unwrap();

    let output = crew.kickoff([("file", "a.md")]).llm(model.clone()).wait().unwrap();

    assert_eq!(offered(&model, 0), ["word_count", "files_read_file"]);
    assert_eq!(offered(&model, 2), ["files_read_file", "files_write_file", "example_search"]);
    assert_eq!((files.calls().len(), output.tasks[0].parse::<Summary>().unwrap().points), (1, vec!["a".to_owned()]));
}

#[test]
fn build_reports_every_fault_at_the_line_that_made_it() {
    let first_line = u64::from(line!()) + 2;
    let builder = Crew::builder()
        .agent(worker().max_iter(0))
        .agent(Agent::new("Other", "", "").llm("opnai/gpt"))
        .agent(Agent::new("Third", "", "").mcp("nowhere"))
        .agent(
            Agent::new("Fourth", "", "")
                .mcp(McpServerSse::new("http://x").tool_filter(ToolFilter::allow(["a"]).for_role("Nobody"))),
        )
        .task(Task::new("Work.", "").agent("wroker"))
        .edit_task("missing", |task| task);

    let Err(Error::Config(error)) = builder.build() else { panic!("it should not build") };

    assert_has(
        &error,
        &["`max_iter`", "`opnai`", "`nowhere`", "`Nobody`", "did you mean `worker`?", "no task named `missing`"],
    );
    assert!(error.problems().iter().all(|problem| problem.file() == Some(file!())));
    assert_eq!((error.problems().len(), error.problems()[0].line()), (6, Some(first_line)));
}

#[test]
fn tasks_that_start_alike_both_run_but_cannot_be_named_as_context() {
    let review = Task::new("Review it.", "");
    let twice = || {
        Crew::builder()
            .agent(worker().llm(ScriptedModel::new().says("1").says("2")))
            .tasks([review.clone(), review.clone()])
    };

    assert_eq!(twice().build().unwrap().kickoff(()).wait().unwrap().task("review_it_2").unwrap().raw, "2");
    assert_has(twice().task(Task::new("Sum up.", "").context([&review])).build().unwrap_err(), &[".name("]);
}

#[test]
fn a_function_filters_by_the_role_as_written_and_fails_closed() {
    let project = Project::empty();
    let server = fake(&project, "db", json!({ "tools": ["read", "delete", "odd"] })).tool_filter(ToolFilter::from_fn(
        |ctx, tool| {
            assert!(tool.name() != "odd" && ctx.server_name() == "db");
            ctx.agent_role() == "Admin" || tool.name() != "delete"
        },
    ));
    let model = ScriptedModel::new().says("1").says("2");
    let agents = [Agent::new("Admin", "", "").mcp(server.clone()), Agent::new("{role}", "", "").mcp(server)];
    let tasks = agents.each_ref().map(|agent| Task::new("Work.", "").agent(agent));

    let crew = Crew::builder().llm(model.clone()).agents(agents).tasks(tasks).build().unwrap();
    let output = crew.kickoff([("role", "Admin")]).wait().unwrap();

    assert_eq!(
        (offered(&model, 0), offered(&model, 1)),
        (vec!["db_read".into(), "db_delete".into()], vec!["db_read".into()])
    );
    assert_has(&output.warnings[0], &["hides `odd`", "panicked"]);
}

#[test]
fn debug_output_holds_no_secret() {
    let server = McpServerHttp::new("https://example.com/mcp?key=CANARY-query").bearer("CANARY-token");
    let llm = Llm::new("openai/x").api_key("CANARY-key").header("x", "CANARY-header");
    let agent = worker()
        .llm(llm.clone())
        .mcp(server.clone())
        .mcp(McpServerStdio::new("x").env("A", "CANARY-env").arg("--token=CANARY"));

    let shown =
        format!("{server:?} {llm:?} {agent:?} {:?} {:?}", solo(agent.clone()), solo(agent.clone()).build().unwrap());

    assert_has(&shown, &["example.com"]);
    assert_lacks(shown, "CANARY");
}

struct Counting(McpServerStdio, ScriptedModel);

#[crew]
impl Counting {
    #[mcp_servers]
    fn servers(&self) -> [McpServerStdio; 1] {
        [self.0.clone()]
    }

    #[agent(role = "Counter", goal = "Count", backstory = "", llm = self.1.clone())]
    fn counter(&self, agent: Agent) -> Agent {
        agent.all_mcp_tools()
    }

    #[task(description = "Count to {limit}.", expected_output = "")]
    fn count() {}

    #[before_kickoff]
    async fn needs_no_limit(&self, inputs: &mut Inputs) -> Result<(), String> {
        inputs.insert("limit".into(), 1.into()).map_or(Ok(()), |_| Err("the limit is fixed".into()))
    }

    #[after_kickoff]
    fn shout(&self, output: &mut CrewOutput) {
        output.raw = output.raw.to_uppercase();
    }
}

#[test]
fn the_crews_own_server_starts_and_exits_once_for_each_kickoff() {
    let project = Project::empty();
    let model = (0..2).fold(ScriptedModel::new(), |model, _| model.calls("fake_count", json!({})).says("one"));
    let crew = Counting(fake(&project, "fake", json!({})), model.clone()).crew().unwrap();

    for kickoffs in 0..2 {
        assert_eq!(["start", "exit"].map(|what| project.logged("fake", what).len()), [kickoffs, kickoffs]);
        assert_eq!(crew.kickoff(()).wait().unwrap().raw, "ONE");
    }

    assert_has(model.transcript(), &["Count to 1."]);
    assert_has(crew.kickoff([("limit", 2)]).wait().unwrap_err(), &["the limit is fixed"]);
    assert_eq!(["start", "exit"].map(|what| project.logged("fake", what).len()), [2, 2]);
}
