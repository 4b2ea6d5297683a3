//! CrewAI's two layouts. `scripts/full` runs the real scaffolds, and CrewAI itself beside us.

use crewkit::testing::ScriptedModel;
use crewkit::{Crew, CrewBuilder, Resume, SqliteJournal};
use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::json;

use crate::{crew, each, obliging, request_for, resume, run};

const CREW_PY: &str = r#"
@CrewBase
class Trip:
    @agent
    def scout(self) -> Agent:
        return Agent(config=self.agents_config["scout"], tools=[ScrapeWebsiteTool()], verbose=True)

    @agent
    def guide(self) -> Agent:
        return Agent(config=self.agents_config["guide"], allow_delegation=False)

    @task
    def find(self) -> Task:
        return Task(config=self.tasks_config["find"], agent=self.scout())

    @task
    def plan(self) -> Task:
        return Task(
            config=self.tasks_config["plan"],
            agent=self.guide(),
            output_file="plan.md",
        )

    @crew
    def crew(self) -> Crew:
        return Crew(agents=self.agents, tasks=self.tasks)
"#;

fn classic() -> Project {
    let project = Project::empty();
    let agents = "scout:\n  Role: >\n    Scout\n  goal: Find\n  backstory: Keen\n  memory: yes\nguide: {role: Guide, goal: Plan, backstory: Calm}\n";
    let tasks = "plan:\n  description: Plan {city}\n  expected_output:\nfind:\n  description: Find {city}\n  expected_output: Sights\n";
    project.write("src/trip/config/agents.yaml", agents).write("src/trip/config/tasks.yaml", tasks);
    project.write("src/trip/config/unrelated.yaml", "[").write("src/trip/crew.py", CREW_PY);
    project
}

#[test]
fn the_methods_give_the_order_the_agents_the_tools_and_the_files() {
    let (project, model) = (classic(), obliging(|_, _| None));

    let output = run(&project, &model, &["--json", "-i", "city=Oslo"]).exits(0).json();

    assert_eq!(each(&output["tasks"], "agent"), json!(["Scout", "Guide"]));
    assert_eq!(request_for(&model, "Find Oslo").tools(), ["read_website_content", "search_memory", "save_memory"]);
    assert_eq!(project.read("plan.md").trim(), "did Plan Oslo");
    assert_lacks(&output["warnings"], "crew.py");
}

#[test]
fn an_overlay_wins() {
    let project = classic();
    let overlay = "task_order: [plan, find]\nagents:\n  scout: {tools: [fetch]}\ntasks:\n  plan: {agent: scout, output_file: trip.md}\n";
    project.write("crew.yaml", overlay);
    let model = obliging(|_, _| None);

    let ran = run(&project, &model, &["--json", "-i", "city=Oslo"]).exits(0);

    assert_eq!(each(&ran.json()["tasks"], "name"), json!(["plan", "find"]));
    assert_eq!(request_for(&model, "Plan Oslo").tools(), ["fetch", "search_memory", "save_memory"]);
    assert_eq!((project.read("trip.md").trim(), project.path().join("plan.md").exists()), ("did Plan Oslo", false));
    assert_lacks(ran.stderr, "crew.py");
}

#[test]
fn a_manager_can_take_the_tasks_that_name_no_agent() {
    let project = classic();
    project.write("src/trip/crew.py", CREW_PY.replace(", agent=self.scout()", "").replace("agent=self.guide(),", ""));
    assert_has(
        Ran::of(&mut crew(&project, &["check"])).exits(2).stderr,
        &["the task `find` has no agent", "--process"],
    );

    let flags = ["--json", "-i", "city=Oslo", "--process", "hierarchical"];
    let output = run(&project, &obliging(|_, _| None), &flags).exits(0).json();

    assert_eq!(each(&output["tasks"], "agent"), json!(["Crew Manager", "Crew Manager"]));
}

/// A project whose crew.py renames a task, rewords it, drops another and changes the tools. The first release read none of that.
fn voyage() -> Project {
    let project = Project::empty();
    project.write("src/voyage/crew.py", include_str!("fixtures/crewai-project/project/src/voyage/crew.py"));
    project.write(
        "src/voyage/config/agents.yaml",
        include_str!("fixtures/crewai-project/project/src/voyage/config/agents.yaml"),
    );
    project.write(
        "src/voyage/config/tasks.yaml",
        include_str!("fixtures/crewai-project/project/src/voyage/config/tasks.yaml"),
    );
    project.write(".crew/journal.db", include_bytes!("fixtures/crewai-project/journal-v1.db"));
    project.write("run.jsonl", include_str!("fixtures/crewai-project/recording-v1.jsonl"));
    project
}

#[test]
fn a_run_and_a_recording_of_the_first_release_go_on_with_the_crew_as_it_was_read_then() {
    let (project, model) = (voyage(), obliging(|_, _| None));
    let failing = MockModel::new([Reply::refusal(400, "down")]);
    resume(&project, &failing, &["--approve"]).exits(1);

    let resumed = resume(&project, &model, &["--json"]).exits(0).json();
    let replayed = Ran::of(&mut crew(&project, &["replay", "run.jsonl", "--json"])).exits(0).json();

    for output in [resumed, replayed] {
        assert_eq!(each(&output["tasks"], "name"), json!(["tides", "route", "spare"]));
        assert_eq!(output["raw"], "did Name a second port.");
    }
    assert_eq!((model.requests().len(), model.last().tools().len()), (1, 0));
    assert!(!project.path().join("route.md").exists());

    let new = run(&project, &model, &["--json", "-i", "port=Hull"]).exits(3).json();
    assert_eq!(new["tasks"][0]["raw"], "did Give the spring tides at Hull.");
    assert_eq!(
        each(&resume(&project, &model, &["--json", "--approve"]).exits(0).json()["tasks"], "name"),
        json!(["tides_task", "route"])
    );
}

#[test]
fn in_rust_such_a_run_goes_on_with_a_crew_from_the_yaml() {
    let project = voyage();
    let journal = SqliteJournal::new(project.path().join(".crew"));
    let run_id = tokio::runtime::Runtime::new().unwrap().block_on(journal.runs()).unwrap().remove(0).run_id;
    let go_on = |builder: CrewBuilder| {
        let crew = builder.llm(ScriptedModel::new().says("Goole")).journal(journal.clone()).build()?;
        crew.resume(Resume::new(&run_id).approve()).wait()
    };

    assert_has(go_on(Crew::from_dir(project.path())).unwrap_err(), &["Crew::from_dir_without_python"]);
    assert_eq!(go_on(Crew::from_dir_without_python(project.path())).unwrap().raw, "Goole");
}

#[test]
fn an_overlay_that_was_written_for_the_yaml_alone_still_holds() {
    let (project, model) = (voyage(), obliging(|_, _| None));
    project
        .write("crew.yaml", "task_order: [tides, route, spare]\ntasks:\n  route: {context: [tides], human_input: no}");

    let output = run(&project, &model, &["--json", "-i", "port=Hull"]).exits(0).json();

    assert_eq!(each(&output["tasks"], "name"), json!(["tides", "route", "spare"]));
    assert_has(request_for(&model, "Plan a route.").prompt(), &["did Give the spring tides at Hull."]);
}

fn jsonc(task: &str) -> Project {
    let project = Project::empty();
    let crew = r#"{
      // A comment, and trailing commas.
      "agents": ["scout"], "inputs": {"city": "Oslo"}, "memory": true,
      "tasks": [
        {"name": "find", "description": "Find {city}", "expected_output": "Sights", "agent": "scout"},
        {"description": "Plan", "expected_output": "", "context": ["find"], MORE},
      ],
    }"#;
    let scout = r#"{"role": "Scout", "goal": "Find", "backstory": "Keen", "max_iter": 0, "llm": {"model": "scouting", "provider": "openai"},
      "tools": ["SerperDevTool", "custom:maps", {"tool_type": "FileReadTool"}], /* wins */ "settings": {"max_iter": 3}}"#;
    project
        .write("crew.jsonc", crew.replace("MORE", task))
        .write("agents/scout.jsonc", scout)
        .write("agents/unused.jsonc", "{}");
    project
}

#[test]
fn a_jsonc_project_runs_and_each_thing_that_we_lack_is_named_with_its_replacement() {
    let (project, model) = (jsonc(r#""guardrail": {"python": "checks.is_short"}"#), obliging(|_, _| None));

    let output = run(&project, &model, &["--json"]).exits(0).json();

    assert_eq!(each(&output["tasks"], "name"), json!(["find", "task_2"]));
    assert_has(model.last().prompt(), &["did Find Oslo"]);
    assert_eq!(model.last().body["model"], "scouting");
    insta::assert_snapshot!(Ran::of(&mut crew(&project, &["check"])).exits(0).stderr);
}

#[test]
fn a_jsonc_project_takes_an_overlay_too_and_its_faults_have_lines() {
    let project = jsonc(r#""type": "ConditionalTask", "condition": {"python": "checks.is_sunny"}"#);
    project.write("crew.yaml", "tasks:\n  task_2: {condition: \"'rain' in previous.raw\"}");
    let output = run(&project, &obliging(|_, _| None), &["--json"]).exits(0).json();
    assert_eq!(each(&output["tasks"], "skipped"), json!([false, true]));

    let ran = Ran::of(&mut crew(&jsonc(r#""markdwon": true"#), &["check"])).exits(2);
    assert_has(ran.stderr, &["crew.jsonc:6", "did you mean `markdown`?"]);
}
