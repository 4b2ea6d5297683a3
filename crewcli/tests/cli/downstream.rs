//! The macros, in a project of their own that has crewkit as its only dependency.

use std::fs;
use std::path::Path;
use std::process::Command;

use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::Value;

use crate::crew;

/// Cargo, with this workspace's lockfile and build folder, so that it downloads nothing and builds little.
fn cargo(project: &Project, arguments: &[&str]) -> Ran {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments).arg("--offline").current_dir(project.path().join("downstream"));
    Ran::of(cargo.env("CARGO_TARGET_DIR", build_folder().parent().unwrap()).env("CARGO_PROFILE_DEV_DEBUG", "false"))
}

fn build_folder() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_crew")).parent().unwrap()
}

fn errors(ran: &Ran) -> String {
    let messages = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["message"].take());
    let shown = |error: Value| {
        let line = error["spans"][0]["text"][0]["text"].as_str().unwrap_or_default().trim();
        format!("{line}\n{}\n\n", error["message"].as_str().unwrap())
    };
    messages.filter(|message| message["level"] == "error").map(shown).collect()
}

/// One test, because the steps share a build.
#[test]
fn a_scaffold_builds_runs_anywhere_follows_its_yaml_and_explains_misuse() {
    let (project, here) = (Project::empty(), Path::new(env!("CARGO_MANIFEST_DIR")));
    Ran::of(&mut crew(&project, &["new", "downstream", "--rust"])).exits(0);
    project.write("downstream/Cargo.lock", fs::read(here.join("../Cargo.lock")).unwrap());
    let edit = |file: &str, old: &str, new: &str| {
        let file = format!("downstream/{file}");
        project.write(&file, project.read(&file).replace(old, new));
    };
    assert_has(cargo(&project, &["test"]).exits(0).stdout, &["1 passed"]);

    edit("Cargo.toml", "crewkit = {", "agents = { package = \"crewkit\",");
    edit("Cargo.toml", "crewkit/eval", "agents/eval");
    edit("src/main.rs", "crewkit::", "agents::");
    cargo(&project, &["build"]).exits(0);
    edit("config/agents.yaml", "role: Writer", "role: Poet");
    cargo(&project, &["build"]).exits(0);

    let (elsewhere, model) = (Project::empty(), MockModel::answering(|_| Reply::say("Tides turn.")));
    let ran = Ran::of(elsewhere.command(build_folder().join("downstream")).envs(model.variables())).exits(0);
    assert_has(ran.stderr, &["Poet takes up `write`"]);
    assert_eq!(elsewhere.read("output/introduction.md"), "Tides turn.");

    for file in fs::read_dir(here.join("tests/cli/misuse")).unwrap().flatten() {
        project.write(&format!("downstream/src/bin/{}", file.file_name().display()), fs::read(file.path()).unwrap());
    }
    insta::assert_snapshot!(
        "misuse",
        errors(&cargo(&project, &["build", "--bin", "misuse", "--message-format=json"]).exits(101))
    );
}
