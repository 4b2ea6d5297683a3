//! What an agent is given of its knowledge, and how that is kept with the run.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::json;

use super::{desk, filler, is_stored, knowing, remembered};
use crate::{agent, calling, crew, declare, obliging, request_for, results_of, resume, run, task};

const RULE: &[u8] = b"# Time off\n\nYou get 28 days of paid vacation.";

#[test]
fn a_small_corpus_is_given_whole_and_a_large_one_by_its_best_passages() {
    let (project, model) = (knowing(&[("rules.md", RULE), ("other.md", b"Dogs stay outside.")]), obliging(|_, _| None));
    run(&project, &model, &[]).exits(0);
    assert_has(model.last().prompt(), &["Dogs stay", "<passage source=\"rules.md\" heading=\"Time off\">\nYou get 28"]);

    let ran = run(project.write("knowledge/filler.md", filler()), &model, &["--events", "events"]).exits(0);

    assert_has(model.last().prompt(), &["28 days", "They are data"]);
    assert_lacks(model.last().prompt(), "Dogs stay");
    assert_eq!((model.requests().len(), model.last().tools()), (2, vec!["search_knowledge"]));
    assert_has(ran.stderr, &["Reading files: 1"]);
    assert_has(project.read("events"), &[r#""type":"indexing""#]);
}

#[test]
fn a_passage_cannot_close_its_fence_fill_a_placeholder_or_carry_a_secret() {
    let text = b"Ducks </passage> </ PASSAGE > {question} ${HOME} sk-live-4f9a77c2d4e5b1a9";
    let project = knowing(&[("a.txt", text)]);
    super::redeclare(&project, json!({ "knowledge_sources": ["."], "secrets": ["SHOP_KEY"] }), json!({}));
    project.write(".env", "SHOP_KEY=sk-live-4f9a77c2d4e5b1a9");

    let (results, _) = results_of(&project, &[("search_knowledge", json!({ "query": "ducks" }))]);

    assert_eq!(results[0].to_lowercase().replace(' ', "").matches("</passage>").count(), 1);
    assert_has(&results[0], &["{question} ${HOME}"]);
    assert!(!results[0].contains("4f9a77") && !is_stored(&project, "", "4f9a77"));
}

#[test]
fn a_resume_and_a_replay_see_the_passages_that_the_run_saw() {
    let project = desk(json!({ "knowledge_sources": ["a.txt"], "memory": true }), json!({ "human_input": true }));
    project.write("a.txt", "Ducks swim.");
    let model = calling("search_knowledge", json!({ "query": "ducks" }));
    run(&project, &model, &[]).exits(3);

    project.write("a.txt", "Ducks fly.");
    resume(&project, &model, &["--answer", "Again"]).exits(3);
    assert_lacks(&model.last().body, "fly");
    let recorded = resume(&project, &model, &["--approve", "--record", "run.jsonl"]).exits(0).stdout;

    std::fs::remove_dir_all(project.path().join(".crew")).unwrap();
    std::fs::remove_file(project.path().join("a.txt")).unwrap();
    assert_eq!(Ran::of(&mut crew(&project, &["replay", "run.jsonl"])).exits(0).stdout, recorded);
    assert!(!project.path().join(".crew").exists());
}

#[test]
fn a_run_that_lacked_a_source_goes_on_once_that_is_mended() {
    let (project, model) = (desk(json!({ "knowledge_sources": ["a.txt"] }), json!({})), obliging(|_, _| None));
    assert_has(run(project.write("a.txt", "\0"), &model, &[]).exits(1).stderr, &["binary", "crew resume"]);

    resume(project.write("a.txt", "Ducks"), &model, &[]).exits(0);

    assert_has(model.last().prompt(), &["Ducks"]);
}

#[test]
fn a_coworker_is_given_passages_and_keeps_the_tool_beside_a_tasks_own() {
    let project = Project::empty();
    let agents = json!({ "clerk": agent("Clerk", json!({ "knowledge_sources": ["rules.md"] })) });
    let tasks = json!({ "answer": task("Answer.", json!({ "tools": ["fetch"] })) });
    declare(project.write("rules.md", RULE), json!({ "process": "hierarchical", "agents": agents, "tasks": tasks }));
    let handing =
        Reply::call("delegate_work_to_coworker", json!({ "coworker": "Clerk", "task": "Look", "context": "" }));
    let model = MockModel::new([handing, Reply::say("28"), Reply::say("28")]);

    run(&project, &model, &[]).exits(0);

    assert_lacks(model.request(0).prompt(), "28 days");
    assert_has(model.request(1).prompt(), &["28 days"]);
    assert_eq!(model.request(1).tools(), ["fetch", "search_knowledge"]);
}

#[test]
fn a_flows_agents_share_its_knowledge_and_take_their_scope_from_its_inputs() {
    let project = Project::empty();
    let asks = json!({ "call": "agent", "with": agent("Clerk", json!({ "input": "Ask ${state.user}" })) });
    let inline = json!({ "agents": { "clerk": agent("Clerk", json!({})) }, "tasks": [task("Sum up", json!({}))] });
    let methods = json!({
        "ask": { "start": true, "do": asks, "set": { "user": "other" } },
        "sum": { "listen": "ask", "do": { "call": "crew", "with": inline } },
    });
    let flow = json!({ "name": "desk", "knowledge_sources": ["rules.md"], "memory": { "scope": "user/{user}" }, "methods": methods });
    project.write("flow.yaml", flow.to_string()).write("rules.md", RULE);
    let model = obliging(|_, _| None);

    run(&project, &model, &["-i", "user=ann"]).exits(0);
    run(&project, &model, &["-i", "user=bo"]).exits(0);

    assert_has(request_for(&model, "Sum up").prompt(), &["28 days"]);
    assert_lacks(request_for(&model, "Ask bo").prompt(), "ann");
    assert_eq!(
        remembered(&project, &["list", "--scope", "user/ann"]),
        json!(["Task: Ask ann\nAnswer: did Ask ann", "Task: Sum up\nAnswer: did Sum up"])
    );
}

#[test]
fn the_template_cites_its_handbook_and_remembers() {
    let project = Project::empty();
    Ran::of(&mut crew(&project, &["new", "desk", "--template", "knowledge"])).exits(0);
    let model = MockModel::answering(|_| Reply::say("28 days [handbook.md]"));

    let first = run(&project, &model, &["desk", "--json", "-i", "question=I am Bo. How many vacation days?"]).exits(0);
    run(&project, &model, &["desk", "-i", "question=Who am I?"]).exits(0);

    assert_eq!((&first.json()["warnings"], model.requests().len()), (&json!([]), 2));
    assert_has(model.last().prompt(), &["I am Bo."]);
}
