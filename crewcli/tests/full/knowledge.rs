//! Knowledge with what we did not write: real documents, MiniLM from the hub, and CrewAI's own classes.
//!
//! `DOCUMENTS` names a folder whose README.md has a table of its files, each with a phrase that it holds.

use std::path::PathBuf;

use crewcore::base::terms::normalized;
use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::{Value, json};

fn crew(project: &Project, arguments: &[&str]) -> Value {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_crew"));
    Ran::of(command.current_dir(project.path()).args(arguments).arg("--json")).exits(0).json()
}

fn plain(text: &str) -> String {
    normalized(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn real_documents_each_give_their_phrase_or_say_why_not() {
    let (folder, project) = (PathBuf::from(std::env::var("DOCUMENTS").unwrap()), Project::empty());
    let readme = std::fs::read_to_string(folder.join("README.md")).unwrap();
    let rows = readme.lines().filter(|line| line.starts_with("| `")).map(|line| line.split(" | ").collect::<Vec<_>>());
    let rows = Vec::from_iter(rows.map(|cells| (cells[0].split('`').nth(1).unwrap(), cells[1].split('`').nth(1))));
    for (name, _) in &rows {
        project.write(&format!("knowledge/{name}"), std::fs::read(folder.join(name)).unwrap());
    }

    let skipped = crew(project.write("crew.yaml", "knowledge_sources: ."), &["knowledge", "index"])["skipped"].take();

    assert!(rows.len() > 10);
    for (name, phrase) in rows {
        let Some(phrase) = phrase else {
            assert_has(&skipped, &[name]);
            continue;
        };
        let found = crew(&project, &["knowledge", "search", phrase])["results"].take();
        let has_it = |it: &Value| it["source"] == name && plain(it["text"].as_str().unwrap()).contains(&plain(phrase));
        assert!(found.as_array().unwrap().iter().any(has_it), "{name}: {found:#}");
    }
}

#[test]
fn mini_lm_finds_what_shares_no_word_with_the_query() {
    let project = Project::empty();
    let texts =
        ["Everyone gets 28 days of paid vacation.", "Dogs must stay outside.", "Invoices are due within a month."];
    let sources = texts.map(|content| json!({ "content": content }));
    project.write("crew.yaml", json!({ "knowledge_sources": sources, "embedder": { "provider": "onnx" } }).to_string());

    for (query, text) in
        ["How long is my holiday?", "Can I bring a pet?", "When should bills be settled?"].into_iter().zip(texts)
    {
        assert_eq!(crew(&project, &["knowledge", "search", query])["results"][0]["text"], text);
    }
}

/// With `--nocapture` it prints the figures that the docs give.
#[test]
fn mini_lm_finds_tools_from_whole_requests() {
    let rows = |table: &'static str| table.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let requests = Vec::from_iter(rows(include_str!("../../../tests/api/tool_search/requests.tsv")));
    let tools = rows(include_str!("../../../tests/api/tool_search/tools.tsv")).map(|row| {
        let parameters =
            Value::from_iter(row[3].split_terminator(',').map(|name| (name.trim(), json!({ "type": "string" }))));
        (
            format!("{}_{}", row[0], row[1]),
            json!({ "command": "true", "description": row[2], "parameters": parameters }),
        )
    });
    let tools = Value::from_iter(tools);
    let names = Vec::from_iter(tools.as_object().unwrap().keys());
    let agent =
        json!({ "role": "R", "goal": "G", "backstory": "B", "tools": names, "tool_search": true, "max_iter": 200 });
    for (column, label, floor) in [(3, "keywords", 100), (2, "whole requests", 50)] {
        let searches = requests.iter().map(|row| Reply::call("tool_search", json!({ "query": row[column] })));
        let (project, model) = (Project::empty(), MockModel::new(searches.chain([Reply::say("Done")])));
        let crew_file = json!({
            "llm": { "model": "openai/mock", "base_url": model.origin }, "embedder": "local/sentence-transformers/all-MiniLM-L6-v2",
            "tools": tools, "agents": { "a": agent }, "tasks": { "t": { "description": "D", "expected_output": "E" } },
        });

        crew(project.write("crew.yaml", crew_file.to_string()), &["run", "--quiet"]);

        let last = model.last();
        let hits = last
            .results()
            .into_iter()
            .zip(&requests)
            .map(|(found, row)| found.contains(&format!("- {}_{}:", row[0], row[1])));
        let hits = Vec::from_iter(hits);
        let [all, odd] = [1, 2].map(|step| hits.iter().skip(step - 1).step_by(step).filter(|hit| **hit).count());
        println!("{label}: {all} of {} in the top five, {odd} of them in every second row", hits.len());
        assert!(all >= floor);
    }
}

#[test]
fn crewais_own_classes_come_across_the_bridge() {
    let (project, model) = (Project::empty(), MockModel::answering(|_| Reply::say("Done")));
    let with_code = include_str!("../cli/fixtures/knowledge_crew.py")
        .replace("embedder=None", "task_callback=lambda _: open('called', 'w')");
    project
        .write("src/desk/crew.py", with_code)
        .write("knowledge/rules.txt", "Dogs stay outside.")
        .write("bill.txt", "Total: 80");
    project.write("skills/tone/SKILL.md", "---\nname: tone\ndescription: How to write.\n---\nBe brief.");
    let python = format!("{}/bin/python", std::env::var("CREWAI_VENV").unwrap());

    Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).arg("run").envs(model.variables()).env("CREW_PYTHON", python))
        .exits(0);

    assert!(project.path().join("called").exists());
    assert_has(model.last().prompt(), &["Dogs stay outside.", "We open at nine.", "How to write.", "Total: 80"]);
    assert_eq!(crew(&project, &["memory", "list"])["results"][0]["scope"], "desk/front");
}
