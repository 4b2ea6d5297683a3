//! `crew resume`, after a failure, a kill or a change.

use std::process::Command;

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks, eventually};
use serde_json::{Value, json};

use crate::{asked, calling, crew, each, kill_when, obliging, resume, run, task, with_server, with_tasks};

#[test]
fn killed_runs_end_as_if_they_had_not_been() {
    crate::kill_trial::run_trials(&crate::kill_trial::CREW, 0..4);
}

fn tasks(names: &[&str]) -> Value {
    names.iter().map(|name| (*name, task(name, json!({})))).collect()
}

fn edit(project: &Project, change: impl FnOnce(&mut Value)) {
    let mut declared = serde_json::from_str(&project.read("crew.yaml")).unwrap();
    change(&mut declared);
    crate::declare(project, declared);
}

/// A run of `a`, `b` and `c` that fails at `b`, after that has called a tool.
fn failed_at_b() -> Project {
    let project = with_tasks(tasks(&["a", "b", "c"]), json!({}));
    let model = obliging(|task, request| match request.results().len() {
        0 => Some(Reply::call("fake_count", json!({}))),
        _ => (task == "b").then(|| Reply::refusal(400, "no credit")),
    });
    assert_has(run(&project, &model, &["--model", "openai/chosen"]).exits(1).stderr, &["To go on: `crew resume "]);
    project
}

#[test]
fn a_failed_run_goes_on_from_the_call_that_failed_and_warns_of_its_servers_state() {
    let (project, model) = (failed_at_b(), calling("fake_count", json!({})));

    let output = resume(&project, &model, &["--json"]).exits(0).json();

    assert_eq!(each(&output["tasks"], "raw"), json!(["did a", "b 2", "c 1"]));
    assert_eq!(
        (model.requests().len(), &output["usage"]["requests"], project.logged("fake", "call").len()),
        (3, &json!(6), 3)
    );
    assert_eq!(model.last().body["model"], "chosen");
    assert_has(&output["warnings"], &["`fake` was restarted"]);
    assert_has(resume(&project, &model, &[]).exits(2).stderr, &["no unfinished run"]);
    assert_eq!(resume(&project, &model, &[output["run_id"].as_str().unwrap(), "--json"]).exits(0).json(), output);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_raised_budget_goes_on_and_what_was_spent_still_counts() {
    let (project, model) =
        (with_tasks(tasks(&["a", "b", "c"]), json!({ "limits": { "max_requests": 1 } })), obliging(|_, _| None));
    run(&project, &model, &[]).exits(1);
    for (limit, code) in [(1, 1), (2, 1), (3, 0)] {
        edit(&project, |crew| crew["limits"]["max_requests"] = json!(limit));
        resume(&project, &model, &[]).exits(code);
        assert_eq!(model.requests().len(), limit);
    }
}

#[test]
fn a_call_that_was_in_flight_waits_for_a_person_unless_it_is_safe_to_repeat() {
    for (entry, decision, calls, answer) in [
        (json!({}), &["--retry"][..], 2, "slept 700"),
        (json!({}), &["--skip"], 1, "may or may not have taken effect"),
        (json!({}), &["--result", "it was sent"], 1, "Work. it was sent"),
        (json!({ "safe_to_repeat": "sl*" }), &[], 2, "slept 700"),
    ] {
        let (project, model) = (with_server(json!({}), entry), calling("fake_sleep", json!({ "ms": 700 })));
        kill_when(&project, &model, &["run"], || !project.logged("fake", "call").is_empty());

        if !decision.is_empty() {
            let paused = resume(&project, &model, &["--json"]).exits(3);
            assert_eq!(
                (&paused.json()["status"], &paused.json()["questions"][0]["kind"]),
                (&json!("paused"), &json!("unknown_outcome"))
            );
            assert_has(paused.stderr, &[r#"`fake_sleep` with {"ms":700}"#, "--retry, --skip or --result"]);
            assert_has(
                resume(&project, &model, &["--approve"]).exits(2).stderr,
                &["no open question that this decision fits"],
            );
        }
        assert_has(resume(&project, &model, decision).exits(0).stdout, &[answer]);
        assert_eq!((project.logged("fake", "call").len(), model.requests().len()), (calls, 2));
    }
}

#[test]
fn a_run_is_held_by_one_process_and_goes_on_after_ctrl_c() {
    let (project, stuck) =
        (with_tasks(tasks(&["a", "b"]), json!({})), obliging(|task, _| (task == "b").then(Reply::hang)));
    let child = crew(&project, &["run"]).envs(stuck.variables()).spawn().unwrap();
    eventually("the second task is asked", || stuck.requests().len() == 2);
    let model = obliging(|_, _| None);

    assert_has(resume(&project, &model, &[]).exits(1).stderr, &["is already running"]);
    assert_has(Ran::of(&mut crew(&project, &["prune", "--all"])).stdout, &["Removed 0 runs"]);
    assert_has(Ran::of(&mut crew(&project, &["show"])).stdout, &["running", "did a"]);
    Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(130);

    assert_eq!((resume(&project, &model, &[]).exits(0).stdout.as_str(), model.requests().len()), ("did b\n", 1));
}

#[test]
fn tasks_are_matched_by_name_and_content_and_a_mismatch_is_refused_by_name() {
    let (project, model) = (failed_at_b(), obliging(|_, _| None));
    let mut reworded = tasks(&["a", "b", "c"]);
    reworded["a"]["description"] = json!("Something else");
    for (changed, fault) in [
        (
            tasks(&["a", "new", "b", "c"]),
            "the task `b` has changed since the run began it, in its context, and the crew has gained `new`",
        ),
        (tasks(&["b", "c"]), "had begun the task `a`, which the crew no longer has"),
        (reworded, "the task `a` has changed since the run began it, in its description"),
    ] {
        edit(&project, |crew| crew["tasks"] = changed);
        assert_has(resume(&project, &model, &[]).exits(2).stderr, &[fault]);
    }
    assert!(model.requests().is_empty());

    // The new server moves the old one's place among the crew's.
    edit(&project, |crew| {
        crew["tasks"] = tasks(&["a", "b", "new", "c"]);
        crew["mcp_servers"] = json!({ "other": project.server("other", json!({})) });
    });
    let output = resume(&project, &model, &["--json"]).exits(0).json();
    assert_eq!(each(&output["tasks"], "raw"), json!(["did a", "did b", "did new", "did c"]));
}

#[test]
fn a_fork_keeps_the_tasks_before_its_own_and_leaves_the_old_run_as_it_was() {
    let (project, model) = (with_tasks(tasks(&["a", "b", "c"]), json!({})), obliging(|_, _| None));
    let first = run(&project, &model, &["--json"]).exits(0).json();
    edit(&project, |crew| crew["tasks"]["b"]["description"] = json!("better {how}"));

    let fork = resume(&project, &model, &["--from", "b", "-i", "how=now", "--json"]).exits(0).json();

    assert_eq!(model.requests()[3..].iter().map(asked).collect::<Vec<_>>(), ["better now", "c"]);
    assert_eq!(each(&fork["tasks"], "raw"), json!(["did a", "did better now", "did c"]));
    for output in [&first, &fork] {
        assert_eq!(
            &Ran::of(&mut crew(&project, &["show", output["run_id"].as_str().unwrap(), "--json"])).json(),
            output
        );
    }
    assert_lacks(Ran::of(&mut crew(&project, &["show", "--html"])).stdout, "did b\n");
    assert_has(resume(&project, &model, &["--from", "d"]).exits(2).stderr, &["no task `d`"]);
}

#[test]
fn a_run_that_was_forked_is_not_the_one_that_is_resumed_by_default() {
    let (project, model) = (failed_at_b(), obliging(|_, _| None));
    resume(&project, &model, &["--from", "b"]).exits(0);

    assert_has(resume(&project, &model, &[]).exits(2).stderr, &["no unfinished run"]);
}

#[test]
fn a_server_that_was_down_is_tried_again() {
    let project = with_server(json!({}), json!({ "command": "no-such-program" }));
    run(&project, &MockModel::new([]), &[]).exits(1);
    edit(&project, |crew| crew["agents"]["worker"]["mcps"] = json!([project.server("fake", json!({}))]));

    assert_eq!(resume(&project, &calling("fake_count", json!({})), &[]).exits(0).stdout, "Work. 1\n");
}

#[test]
fn a_call_that_was_left_over_obeys_the_settings_as_they_are_now() {
    let model = calling("fake_echo", json!({ "region": "n0rth4w3st77" }));
    for (change, code, said) in [
        (json!({ "tool_filter": { "blocked_tool_names": ["echo"] } }), 0, "you no longer have it"),
        (json!({ "require_approval": "echo" }), 3, "needs approval"),
        (json!({ "required": true, "command": "no-such-program" }), 1, "is unavailable"),
        (json!({ "env": { "REGION": "s0uth4e4st77" } }), 1, "the value of `REGION`, which has changed"),
    ] {
        let project = with_server(json!({}), json!({ "env": { "REGION": "n0rth4w3st77" } }));
        let original = project.read("crew.yaml");
        edit(&project, |crew| crew["limits"] = json!({ "max_tool_calls": 0 }));
        run(&project, &model, &[]).exits(1);
        project.write("crew.yaml", &original);
        edit(&project, |crew| {
            let server = &mut crew["agents"]["worker"]["mcps"][0];
            *server = crate::with(server.take(), change);
        });

        let ran = resume(&project, &model, &[]).exits(code);

        assert_has(ran.stdout + &ran.stderr, &[said]);
        assert!(project.logged("fake", "call").is_empty());
        if code != 0 {
            project.write("crew.yaml", original);
            resume(&project, &model, &[]).exits(0);
            assert_eq!(project.logged("fake", "call"), ["echo"]);
        }
    }
}

#[test]
fn a_killed_batch_goes_on_and_prints_every_line_in_order() {
    let project = with_tasks(json!({ "t": task("{n}{mark}", json!({})) }), json!({}));
    project.write("in.jsonl", (1..=5).map(|n| format!("{{\"n\": {n}}}\n")).collect::<String>());
    let stuck = obliging(|task, _| (task == "3!").then(Reply::hang));
    kill_when(&project, &stuck, &["run", "--each", "in.jsonl", "--concurrency", "1", "-i", "mark=!"], || {
        stuck.requests().len() == 3
    });
    let (model, file) =
        (MockModel::answering(|request| Reply::say(&format!("did {}", asked(request)))), project.read("in.jsonl"));

    project.write("in.jsonl", file.replace('1', "9"));
    assert_has(resume(&project, &model, &[]).exits(2).stderr, &["has changed since the batch began, at run 1"]);
    assert!(model.requests().is_empty());
    assert_has(
        Ran::of(crew(&project, &["prune", "--", "-1"]).envs(model.variables())).exits(2).stderr,
        &["cannot be removed alone"],
    );
    project.write("in.jsonl", file);
    let printed = resume(&project, &model, &[]).exits(0).stdout;

    let answers: Value =
        printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["raw"].take()).collect();
    assert_eq!((answers, model.requests().len()), (json!(["did 1!", "did 2!", "did 3!", "did 4!", "did 5!"]), 3));
}
