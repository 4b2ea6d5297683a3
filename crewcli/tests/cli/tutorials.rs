//! Both tutorials, followed step by step with a scripted model.

use std::io::{BufRead, BufReader};
use std::path::Path;

use crewtest::{Client, MockModel, Project, Ran, Reply, Running, Served, assert_has, example};
use serde_json::{Value, json};

use crate::crew;
use crate::markdown::{Block, blocks, blocks_in};

const IN_YAML: &str = include_str!("../../../docs/start/tutorial.md");
const IN_RUST: &str = include_str!("../../../docs/start/tutorial-in-rust.md");

fn model() -> MockModel {
    MockModel::answering(|request| {
        let wish = if request.prompt().contains("money back") { "refund" } else { "question" };
        match (request.tools().first(), request.said_by("system")[0]) {
            (Some(tool), _) if request.results().is_empty() => Reply::call(tool, json!({ "order": "A-2" })),
            (Some(_), _) => Reply::say(request.results()[0]),
            (None, persona) if persona.contains("Sorter") => Reply::say(&json!({ "wish": wish }).to_string()),
            (None, persona) if persona.contains("Sort each") => Reply::say(wish),
            (None, _) => Reply::say("It cost 12 euros."),
        }
    })
}

#[test]
fn the_tutorial_in_yaml_works_word_for_word() {
    let (project, model) = (Project::empty(), model());
    let programs = Path::new(env!("CARGO_BIN_EXE_crew")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let mut commands = Vec::new();
    let mut served = None;
    for Block { before, language, text } in blocks(IN_YAML) {
        if language != "sh" {
            project.write(before.rsplit_once("Save this as `").unwrap().1.split('`').next().unwrap(), text);
        } else if text == "crew serve --http\n" {
            served = Some(Served::start(crew(&project, &["serve", "--http", "0"]).envs(model.variables())));
        } else if text.starts_with("curl") {
            let (server, body) = (served.as_ref().unwrap(), text.split('\'').nth(3).unwrap());
            let paused = server.post("/v1/runs?wait=25", body.parse::<Value>().unwrap()).1;
            assert_eq!(server.answer(&paused, json!({ "decision": "approve" })).1["status"], "completed");
        } else {
            let shell =
                |line| Ran::of(project.command("sh").args(["-c", line]).env("PATH", &path).envs(model.variables()));
            commands.extend(text.lines().map(shell));
        }
    }

    let codes: Vec<_> = commands.iter().map(|ran| ran.code.unwrap()).collect();
    assert_eq!(codes, [0, 0, 0, 0, 3, 0, 0, 0], "{commands:#?}");
    assert_has(&commands[1].stdout, &["lamp"]);
    assert_eq!(project.read("refunds.log"), "A-2 80.0\nA-1 12.0\n");
}

#[test]
fn the_tutorial_in_rust_builds_its_example_which_does_what_it_says() {
    let parts = blocks_in("rust,ignore", IN_RUST);
    let (_summary, program) = include_str!("../../../examples/desk.rs").split_once("\n\n").unwrap();
    assert_eq!(parts.join("\n"), program);
    let (project, model) = (Project::empty(), model());
    let command = |arguments: &[&str]| {
        let mut command = project.command(example("desk"));
        command.args(arguments).envs(model.variables());
        command
    };
    let desk = |arguments: &[&str]| Ran::of(&mut command(arguments)).exits(0);

    assert_has(desk(&["run", "A-1", "What did it cost?"]).stdout, &["12 euros"]);
    let paused = desk(&["run", "A-2", "I want my money back."]);
    assert_eq!(paused.stderr, "");
    assert_has(desk(&["approve", paused.stdout.split_whitespace().last().unwrap()]).stderr, &["paying back A-2"]);
    let evaluated = desk(&["eval"]);
    assert_has(evaluated.stdout, &["100%"]);
    assert_eq!(evaluated.stderr, "");

    let mut server = Running(command(&["serve", "127.0.0.1:0"]).spawn().unwrap());
    let client = Client::new(BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap());
    let inputs = json!({ "inputs": { "order": "A-2", "message": "I want my money back." } });
    let paused = client.post("/v1/runs?wait=25", inputs).1;
    assert_has(&client.answer(&paused, json!({ "decision": "approve" })).1["raw"], &["has been refunded"]);
}
