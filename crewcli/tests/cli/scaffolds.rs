//! `crew new` and `crew schema`.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{agent, crew, declare, run, task, with};

#[test]
fn a_new_project_runs_as_it_is_made_and_is_never_overwritten() {
    let (project, model) = (Project::empty(), MockModel::answering(|_| Reply::say("Tides turn.")));
    Ran::of(&mut crew(&project, &["new", "my: crew"])).exits(0);
    project.write("my: crew/.env", project.read("my: crew/.env.example"));

    let output = run(&project, &model, &["my: crew", "--json"]).exits(0).json();

    assert_eq!(
        (&output["warnings"], project.read("my: crew/output/introduction.md").as_str()),
        (&json!([]), "Tides turn.")
    );
    assert_has(project.read("my: crew/.gitignore"), &[".env\n"]);
    assert_eq!(
        project.read("my: crew/.schemas/agents.json"),
        Ran::of(&mut crew(&project, &["schema", "agents"])).stdout
    );
    assert_has(Ran::of(&mut crew(&project, &["new", "my: crew", "--rust"])).exits(2).stderr, &["already exists"]);
}

#[test]
fn a_new_rust_project_depends_on_this_checkout_unless_told_otherwise() {
    let manifest = |flags: &[&str]| {
        let project = Project::empty();
        Ran::of(crew(&project, &["new", "9 Lives", "--rust"]).args(flags)).exits(0);
        project.read("9 Lives/Cargo.toml")
    };
    let checkout = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();

    assert_has(manifest(&[]), &["name = \"my-crew-9-lives\"", &format!("crewkit = {{ path = {checkout:?} }}")]);
    assert_has(
        manifest(&["--crewkit", "https://example.com/crewkit.git#abc"]),
        &[r#"{ git = "https://example.com/crewkit.git", rev = "abc" }"#],
    );
    assert_has(manifest(&["--crewkit", "0.1"]), &["crewkit = \"0.1\""]);
}

#[test]
fn the_loader_acts_on_every_key_that_the_schema_offers() {
    let project = Project::empty();
    let schema = Ran::of(&mut crew(&project, &["schema"])).exits(0).json();
    let blank = |schema: &Value| {
        let keys: Value =
            schema["properties"].as_object().unwrap().keys().map(|key| (key.clone(), Value::Null)).collect();
        assert!(keys.as_object().unwrap().len() > 5);
        keys
    };
    let of = |name: &str| blank(&schema["definitions"][name]);
    declare(
        &project,
        with(
            blank(&schema),
            json!({
                "llm": with(blank(&schema["definitions"]["LlmSpec"]["anyOf"][1]), json!({ "model": "openai/x" })),
                "mcp_servers": { "s": with(blank(&schema["definitions"]["ServerSpec"]["anyOf"][1]), json!({ "command": "x" })) },
                "agents": { "a": with(of("AgentSpec"), agent("A", json!({}))) },
                "tasks": { "t": with(of("TaskSpec"), task("T", json!({}))) },
            }),
        ),
    );

    assert_lacks(Ran::of(&mut crew(&project, &["check"])).exits(0).stderr, "not supported");
}
