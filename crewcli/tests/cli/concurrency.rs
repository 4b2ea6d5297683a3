//! `async_execution`, `for_each` and `condition`.

use std::fs;

use crewtest::{Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{agent, crew, declare, each, obliging, request_for, run, task, with_tasks};

fn beside(description: &str) -> Value {
    task(description, json!({ "async_execution": true }))
}

#[test]
fn async_tasks_of_one_agent_overlap_and_keep_their_order_even_at_the_end() {
    let project =
        with_tasks(json!({ "first": task("F", json!({})), "slow": beside("S"), "quick": beside("Q") }), json!({}));
    // `meet` returns only once both are in it.
    let model = obliging(|task, request| {
        let pause = if task == "S" { 200 } else { 0 };
        (task != "F" && request.results().is_empty()).then(|| Reply::call("fake_meet", json!({ "ms": pause })))
    });

    let output = run(&project, &model, &["--json"]).exits(0).json();

    assert_eq!((each(&output["tasks"], "raw"), &output["raw"]), (json!(["did F", "did S", "did Q"]), &json!("did Q")));
    assert_lacks(request_for(&model, "S").prompt(), "did F");
    assert_eq!(project.logged("fake", "start").len(), 1);
}

#[test]
fn an_async_task_waits_for_what_it_names_and_an_ordinary_one_for_all() {
    let follower = task("B", json!({ "async_execution": true, "context": ["a"] }));
    let project =
        with_tasks(json!({ "a": beside("A"), "b": follower, "c": beside("C"), "d": task("D", json!({})) }), json!({}));
    let model = obliging(|_, _| None);

    run(&project, &model, &[]).exits(0);

    assert_has(request_for(&model, "B").prompt(), &["did A"]);
    let seen: Vec<_> =
        model.last().prompt().lines().filter(|line| line.starts_with("did")).map(str::to_owned).collect();
    assert_eq!(seen, ["did A", "did B", "did C"]);
}

#[test]
fn a_failed_branch_lets_the_others_finish_and_starts_nothing_new() {
    let good = task("Good", json!({ "async_execution": true, "output_file": "good.md" }));
    let project =
        with_tasks(json!({ "bad": beside("Bad"), "good": good, "after": task("After", json!({})) }), json!({}));
    let model = obliging(|task, request| match (task, request.results().len()) {
        ("Bad", _) => Some(Reply::refusal(400, "no way")),
        (_, 0) => Some(Reply::call("fake_sleep", json!({ "ms": 200 }))),
        _ => None,
    });

    let output = run(&project, &model, &["--json"]).exits(1).json();

    assert_eq!(
        (each(&output["tasks"], "name"), each(&output["unfinished_tasks"], "name")),
        (json!(["good"]), json!(["bad"]))
    );
    assert_has(&output["error"], &["bad", "no way"]);
    assert_eq!(project.read("good.md").trim(), "did Good");
}

#[test]
fn no_more_than_max_concurrency_are_in_flight() {
    let tasks = json!({ "all": task("Do {item}", json!({ "for_each": "inputs.list" })) });
    let project = with_tasks(tasks, json!({ "max_concurrency": 3, "inputs": { "list": (0..20).collect::<Vec<_>>() } }));

    run(&project, &obliging(|_, _| None), &["--events", "events.jsonl"]).exits(0);

    let events = project.read("events.jsonl");
    let in_flight = events.lines().scan(0, |count, line| {
        *count += i32::from(line.starts_with(r#"{"type":"task_started"#))
            - i32::from(line.starts_with(r#"{"type":"task_finished"#));
        Some(*count)
    });
    assert_eq!(in_flight.max(), Some(3));
}

fn fan_out(output_file: &str) -> Project {
    let look = task("Look up {item}", json!({ "for_each": "plan.queries", "output_file": output_file }));
    with_tasks(
        json!({ "plan": task("Plan", json!({})), "look": look, "write": task("Write", json!({ "context": ["look"] })) }),
        json!({}),
    )
}

fn planner(plan: &'static str) -> crewtest::MockModel {
    obliging(move |task, _| match task {
        "Plan" => Some(Reply::say(plan)),
        "Look up poison" => Some(Reply::refusal(400, "no way")),
        _ => None,
    })
}

#[test]
fn for_each_runs_once_for_each_item_which_stays_text() {
    let (project, model) = (fan_out("out/{item}.md"), planner(r#"{"queries": ["tides", "{item} 潮"]}"#));

    let output = run(&project, &model, &["--json"]).exits(0).json();

    let look = &output["tasks"][1];
    assert_eq!(each(&output["tasks"], "name"), json!(["plan", "look", "write"]));
    assert_eq!(look["json"], json!(["did Look up tides", "did Look up {item} 潮"]));
    assert_eq!((each(&look["items"], "name"), &look["usage"]["requests"]), (json!(["look[1]", "look[2]"]), &json!(2)));
    assert_has(model.last().prompt(), &["<result task=\"look[2]\">\ndid Look up {item} 潮"]);
    assert_eq!(project.read("out/tides.md").trim(), "did Look up tides");
}

#[test]
fn finished_items_outlive_a_failed_one() {
    let output = run(&fan_out("all.md"), &planner(r#"{"queries": ["a", "poison", "b"]}"#), &["--json"]).exits(1).json();

    assert_eq!(each(&output["tasks"], "name"), json!(["plan", "look[1]", "look[3]"]));
}

#[test]
fn an_item_cannot_lead_a_file_out_of_the_project() {
    let project = fan_out("out/{item}.md");

    let output = run(&project, &planner(r#"{"queries": ["../escaped"]}"#), &["--json"]).exits(1).json();

    assert_has(&output["error"], &["output_file", ".."]);
    assert!(!fs::exists(project.path().join("escaped.md")).unwrap());
}

#[test]
fn a_list_that_is_not_there_is_named_and_an_empty_one_is_a_warning() {
    for (plan, code, message) in [
        ("Just words", 1, "is not JSON"),
        (r#"{"other": []}"#, 1, "there is no `queries`"),
        (r#"{"queries": 3}"#, 1, "not a JSON list"),
        (r#"{"queries": []}"#, 0, "is empty"),
    ] {
        assert_has(run(&fan_out("all.md"), &planner(plan), &[]).exits(code).stderr, &["look", "for_each", message]);
    }
}

fn conditional(condition: &str) -> Project {
    let maybe = task("Maybe", json!({ "condition": condition, "output_file": "maybe.md" }));
    with_tasks(json!({ "plan": task("Plan", json!({})), "maybe": maybe }), json!({}))
}

#[test]
fn a_condition_looks_at_inputs_and_earlier_answers() {
    for (condition, holds) in [
        ("tasks.plan.json.urgent and inputs.tier > 1", true),
        ("inputs.tier > 10", false),
        ("inputs.tier == '2'", true),
        ("inputs.dry", false),
        ("'urgent' in previous.raw", true),
        ("previous.json.tags | length > 1", false),
        ("inputs.absent is defined", false),
    ] {
        let (project, model) = (conditional(condition), planner(r#"{"urgent": true, "tags": ["a"]}"#));

        let ran = run(&project, &model, &["--json", "-i", "tier=2", "-i", "dry=False"]).exits(0);

        let output = ran.json();
        assert_eq!(each(&output["tasks"], "skipped"), json!([false, !holds]), "{condition}");
        assert_eq!(output["raw"] == "did Maybe", holds);
        assert_eq!(ran.stderr.contains("maybe is skipped"), !holds);
        assert_eq!(project.path().join("maybe.md").exists(), holds);
    }
}

#[test]
fn a_mistaken_condition_never_passes_for_false() {
    for (condition, code, message) in [
        ("tasks.plna.raw", 2, "did you mean `plan`?"),
        ("tasks.plan.urgent", 2, "json.urgent"),
        ("is_urgent", 2, "register the function"),
        ("inputs.tier >", 2, "cannot be read"),
        ("inputs.tier > 1", 2, "the input `tier` has no value"),
        ("tasks.plan.json.urgnet", 1, "not there"),
    ] {
        assert_has(run(&conditional(condition), &planner(r#"{"urgent": true}"#), &[]).exits(code).stderr, &[message]);
    }
}

#[test]
fn the_graph_shows_tasks_agents_and_servers() {
    let project = Project::empty();
    let agents = json!({
        "reader": agent("Reader \"]; end", json!({ "mcps": ["https://docs.example.com/mcp?key=sesame-sesame"], "allow_delegation": true })),
        "critic": agent("Critic", json!({})),
    });
    let tasks = json!({
        "plan": task("P", json!({ "agent": "reader" })),
        "look": task("L", json!({ "agent": "reader", "for_each": "plan.queries", "async_execution": true })),
        "aside": task("A", json!({ "agent": "critic", "async_execution": true })),
        "write": task("W", json!({ "agent": "reader", "review": "critic", "condition": "inputs.n > 1" })),
    });
    declare(&project, json!({ "agents": agents, "tasks": tasks }));

    insta::assert_snapshot!(Ran::of(&mut crew(&project, &["check", "--graph"])).exits(0).stdout);
}

#[test]
fn a_list_of_words_is_split_even_if_it_starts_like_a_url() {
    let project = with_tasks(json!({ "t": task("{item}", json!({ "for_each": "inputs.names" })) }), json!({}));

    let output = run(&project, &obliging(|_, _| None), &["--json", "-i", "names=httpx, requests"]).exits(0).json();

    assert_eq!(output["json"], json!(["did httpx", "did requests"]));
}
