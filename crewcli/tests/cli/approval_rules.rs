//! Approval by a call's arguments, a denied call, and a review that is never won.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{agent, calling, crew, declare, obliging, resume, run, task, with, with_server, with_tasks};

fn refunds(on_the_tool: Value, on_the_agent: Value, on_the_task: Value) -> Project {
    let project = Project::empty();
    let parameters = json!({ "amount": { "default": 500 }, "note": { "type": "string", "required": false } });
    let refund = json!({ "description": "Pays.", "command": ["sh", "pay.sh"], "parameters": parameters });
    let crew = json!({
        "tools": { "refund": with(refund, on_the_tool) },
        "agents": { "worker": agent("Worker", with(json!({ "tools": ["refund"] }), on_the_agent)) },
        "tasks": { "work": task("Work.", on_the_task) },
    });
    declare(project.write("pay.sh", "cat >> paid; echo paid"), crew);
    project
}

fn when(tool: &str, condition: &str) -> Value {
    json!({ "require_approval": [{ "tool": tool, "when": condition }] })
}

#[test]
fn a_call_waits_if_its_condition_holds_or_cannot_be_evaluated() {
    let cases = [
        ("amount > 100", json!({ "amount": 100 }), false),
        ("amount > 100", json!({ "amount": 100.5 }), true),
        ("amount > 100", json!({}), true),
        ("amount > 100", json!({ "amount": null }), true),
        ("amount < 100", json!({ "amount": "5 million" }), true),
        ("amount > 100", json!({ "amount": [1] }), true),
        ("amount[0].price > 100", json!({ "amount": [{ "price": 5 }] }), false),
        ("amount[0].price > 100", json!({ "amount": [{ "price": null }] }), true),
        ("amount[0].price < 100", json!({ "amount": [{ "price": "a lot" }] }), true),
        ("amount[1].price > 100", json!({ "amount": [{ "price": 5 }] }), true),
        ("amount[0].price > 100", json!({ "amount": [{}] }), true),
        ("amount > note", json!({ "amount": "1000", "note": "500" }), true),
        ("amount > '100'", json!({ "amount": 1000 }), true),
        ("'801' == amount", json!({ "amount": 801 }), true),
        ("amount > 100 or note == '7'", json!({ "amount": 1, "note": "none" }), false),
        ("ammount > 100", json!({ "amount": 1 }), true),
        ("note == 'rush'", json!({ "amount": 1 }), true),
        ("note is defined and note == 'rush'", json!({ "amount": 1 }), false),
        ("amount / 0 > nothing()", json!({ "amount": 1 }), true),
    ];
    for (condition, arguments, waits) in cases {
        let rule = when("refund", condition);
        for project in [refunds(rule.clone(), json!({}), json!({})), refunds(json!({}), rule, json!({}))] {
            let ran = run(&project, &calling("refund", arguments.clone()), &[]);
            let outcome = (ran.code, project.path().join("paid").exists());
            assert_eq!(
                outcome,
                (Some(if waits { 3 } else { 0 }), !waits),
                "{condition} of {arguments}: {}",
                ran.stderr
            );
        }
    }
}

#[test]
fn it_holds_for_a_servers_tool_and_for_one_that_is_misspelt() {
    for tool in ["echo", "fake_echo", "ecoh"] {
        let project = with_server(json!({ "tools": ["echo"] }), when(tool, "amount > 100"));
        run(&project, &calling("fake_echo", json!({ "amount": 7 })), &[]).exits(0);
        let model = calling("fake_echo", json!({ "amount": 700 }));
        run(&project, &model, &[]).exits(3);
        assert_eq!(project.logged("fake", "call").len(), 1);
        assert_has(resume(&project, &model, &["--approve"]).exits(0).stdout, &["700"]);
    }
}

#[test]
fn a_condition_that_is_wrong_is_found_without_a_run() {
    let check = |rule: Value| Ran::of(&mut crew(&refunds(json!({}), rule, json!({})), &["check"]));

    assert_has(check(when("refund", "amount >")).exits(2).stderr, &["crew.yaml:", "the `when` of `require_approval`"]);
    assert_has(check(when("refund", "ammount > 1")).exits(0).stderr, &["has no argument `ammount`"]);
    assert_has(check(json!({ "require_approval": [{ "tool": "refund", "wehn": "x" }] })).exits(2).stderr, &["`when`"]);
}

#[test]
fn a_task_that_must_use_a_tool_may_end_by_saying_that_a_person_denied_it() {
    let project = refunds(json!({ "require_approval": true }), json!({}), json!({ "require_tool_use": ["refund"] }));
    let model = MockModel::new([Reply::call("refund", json!({ "amount": 5 })), Reply::say("It was denied.")]);
    run(&project, &model, &[]).exits(3);

    let ran = resume(&project, &model, &["--deny", "Not today"]).exits(0);

    assert_eq!((ran.stdout.as_str(), model.requests().len()), ("It was denied.\n", 2));
    assert_has(model.last().results()[0], &["Not today", "A person decided"]);
    assert_lacks(ran.stderr, "reword");
}

#[test]
fn with_on_reject_fail_an_answer_that_is_never_approved_fails_the_run() {
    for (on_reject, code) in [("accept", 0), ("fail", 1)] {
        let project = Project::empty();
        let review = json!({ "agent": "critic", "max_rounds": 2, "on_reject": on_reject });
        let agents = json!({ "worker": agent("Worker", json!({})), "critic": agent("Critic", json!({})) });
        let work = task("Work.", json!({ "agent": "worker", "review": review, "output_file": "out.md" }));
        declare(&project, json!({ "agents": agents, "tasks": { "work": work } }));
        let model = MockModel::answering(|request| match request.text.contains("Your role: Critic") {
            true => Reply::say(r#"{"feedback": "Too dull", "approved": false}"#),
            false => Reply::say("Draft"),
        });

        assert_has(run(&project, &model, &[]).exits(code).stderr, &["Too dull"]);
        assert_eq!(project.path().join("out.md").exists(), code == 0);
    }
}

#[test]
fn a_condition_on_a_skipped_task_says_so_and_how_to_test_for_it() {
    let tasks = |last: &str| {
        let skipped = task("Maybe.", json!({ "condition": "false" }));
        with_tasks(json!({ "maybe": skipped, "last": task("Last.", json!({ "condition": last })) }), json!({}))
    };
    let model = obliging(|_, _| None);

    let ran = run(&tasks("tasks.maybe.json.size > 1"), &model, &[]).exits(1);

    assert_has(ran.stderr, &["`maybe`, which was skipped", "not tasks.maybe.skipped and"]);
    run(&tasks("not tasks.maybe.skipped and tasks.maybe.json.size > 1"), &model, &[]).exits(0);
}
