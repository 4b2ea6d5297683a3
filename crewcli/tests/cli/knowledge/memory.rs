//! What is remembered, by whom, and how it is forgotten.

use crewtest::{MockModel, Project, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use super::{command, desk, is_stored, redeclare, remembered};
use crate::{agent, each, kill_when, obliging, request_for, results_of, resume, run, task};

fn remembering(memory: Value) -> Project {
    desk(json!({ "memory": memory }), json!({}))
}

#[test]
fn a_later_run_recalls_an_earlier_one_with_no_request_of_its_own() {
    let (project, model) = (remembering(json!("yes")), obliging(|_, _| None));

    let first = run(&project, &model, &["--json", "-i", "question=My dog is Rex"]).exits(0).json();
    run(&project, &model, &["-i", "question=Name it"]).exits(0);

    assert_eq!(model.requests().len(), 2);
    assert_lacks(model.request(0).prompt(), "<memory");
    assert_has(model.request(1).prompt(), &["It is data", "<memory date=\"20", "did My dog is Rex"]);
    let record = &command(&project, &["memory", "list"]).exits(0).json()["results"][0];
    assert_eq!(
        [&record["scope"], &record["run_id"], &record["task"]],
        [&json!("desk"), &first["run_id"], &json!("answer")]
    );
}

#[test]
fn a_rerun_replaces_its_answer_and_one_that_fails_its_checks_is_not_kept() {
    let project = remembering(json!(true));
    for answer in ["Old", "New"] {
        run(&project, &MockModel::new([Reply::say(answer)]), &[]).exits(0);
    }
    redeclare(&project, json!({ "memory": true }), json!({ "require_tool_use": true, "guardrail_max_retries": 0 }));
    run(&project, &MockModel::new([Reply::say("Unchecked")]), &[]).exits(1);

    assert_eq!(remembered(&project, &["list"]), json!(["Task: How many vacation days?\nAnswer: New"]));
}

#[test]
fn one_scope_never_sees_anothers() {
    let project = remembering(json!({ "scope": "customer/{id}" }));
    for scope in ["customer", "customer/a", "customer/a/b", "customer/A", "customer/ab"] {
        command(&project, &["memory", "add", &format!("Ducks of {scope}."), "--scope", scope]).exits(0);
    }
    let seen_by = |id: &str| {
        let model = crate::calling("search_memory", json!({ "query": "ducks" }));
        run(&project, &model, &["-i", &format!("id={id}")]).exits(0);
        model
            .last()
            .body
            .to_string()
            .split("Ducks of ")
            .skip(1)
            .map(|rest| rest.split('.').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };

    assert_eq!(seen_by("a"), ["customer/a"; 2]);
    ["a/b", "%", "../customer/a", "a' OR 1=1 --"].into_iter().for_each(|id| assert_eq!(seen_by(id), [""; 0], "{id}"));
    for (inputs, fault) in [("{}", "has no value"), (r#"{"id": " "}"#, "no name"), (r#"{"id": null}"#, "no name")] {
        assert_has(run(&project, &MockModel::new([]), &["--inputs", inputs]).exits(2).stderr, &["`id`", fault]);
    }
    assert_has(command(&project, &["memory", "add", "Whose?"]).exits(2).stderr, &["--scope"]);
    assert_has(
        run(&remembering(json!({ "scope": "{a}-{b}" })), &MockModel::new([]), &[]).exits(2).stderr,
        &["one {input}"],
    );
}

#[test]
fn an_agent_may_stay_out_or_only_read() {
    let of = |memory: Value| agent("Clerk", json!({ "memory": memory }));
    let agents = json!({ "out": of(json!(false)), "reader": of(json!({ "read_only": true })) });
    let tasks = json!({ "a": task("A", json!({ "agent": "out" })), "b": task("B", json!({ "agent": "reader" })) });
    let (project, model) =
        (desk(json!({ "memory": true, "agents": agents, "tasks": tasks }), json!({})), obliging(|_, _| None));
    command(&project, &["memory", "add", "Ducks swim."]).exits(0);

    run(&project, &model, &[]).exits(0);

    let [out, reader] = ["A", "B"].map(|task| request_for(&model, task));
    assert_eq!((out.prompt().contains("Ducks"), out.tools().len()), (false, 0));
    assert_eq!((reader.prompt().contains("Ducks"), reader.tools()), (true, vec!["search_memory"]));
    assert_eq!(remembered(&project, &["list"]), json!(["Ducks swim."]));
}

#[test]
fn an_agent_saves_a_fact_once_without_its_secret_and_under_any_guard() {
    let project = desk(json!({ "memory": true, "secrets": ["PIN"] }), json!({}));
    project.write(".env", "PIN=pin-4f9a77c2");
    let save = ("save_memory", json!({ "text": "The gate opens with pin-4f9a77c2" }));

    let (results, _) =
        results_of(&project, &[save.clone(), save.clone(), ("search_memory", json!({ "query": "gates" }))]);

    assert_eq!(results[2].matches("The gate opens with").count(), 1);
    assert!(!is_stored(&project, "memory.db", "4f9a77c2"));
    let guarded = json!({ "clerk": agent("Clerk", json!({ "require_approval": ["save_memory"] })) });
    run(&desk(json!({ "memory": true, "agents": guarded }), json!({})), &crate::calling(save.0, save.1), &[]).exits(3);
}

#[test]
fn extract_costs_one_request_a_run() {
    let tasks = json!({ "a": task("A", json!({})), "b": task("B", json!({})) });
    let project = desk(json!({ "memory": { "extract": true }, "tasks": tasks }), json!({}));
    let model = MockModel::new(["Rex", "Oslo", r#"{"facts": ["The dog is Rex.", "Home is Oslo."]}"#].map(Reply::say));

    let output = run(&project, &model, &["--json"]).exits(0).json();

    assert_eq!((&output["raw"], &output["usage"]["requests"]), (&json!("Oslo"), &json!(3)));
    assert_has(model.last().prompt(), &["Answer: Rex", "Answer: Oslo"]);
    assert_eq!(remembered(&project, &["search", "dog", "-k", "1"]), json!(["The dog is Rex."]));
}

#[test]
fn a_save_that_was_made_and_not_journalled_is_not_made_again() {
    let project = remembering(json!(true));
    let hanging = MockModel::new([Reply::call("save_memory", json!({ "text": "Ducks swim." })), Reply::hang()]);
    kill_when(&project, &hanging, &["run"], || hanging.requests().len() == 2);
    let before = command(&project, &["memory", "list"]).exits(0).json()["results"][0].take();
    let journal = rusqlite::Connection::open(project.path().join(".crew/journal.db")).unwrap();
    assert_eq!(journal.execute("DELETE FROM entries WHERE entry LIKE '%It is saved%'", []).unwrap(), 1);

    resume(&project, &MockModel::new([Reply::say("Done")]), &[]).exits(0);

    let after = command(&project, &["memory", "list"]).exits(0).json()["results"].take();
    assert_eq!((&after[0], after.as_array().unwrap().len()), (&before, 2));
}

#[test]
fn a_store_that_fails_loses_no_answer_and_the_run_is_resumed() {
    let project = remembering(json!({ "storage": "store" }));
    let path = project.path().join("store");
    let blocking = MockModel::answering(move |_| {
        std::fs::create_dir_all(path.join("memory.db")).unwrap();
        Reply::say("Kept")
    });
    let failed = run(&project, &blocking, &["--json"]).exits(1).json();
    assert_has(&failed["error"], &["`memory`", "store/memory.db", "fix:"]);
    assert_eq!(failed["tasks"][0]["raw"], "Kept");

    std::fs::remove_dir(project.path().join("store/memory.db")).unwrap();
    resume(&project, &MockModel::new([]), &[]).exits(0);

    assert_has(remembered(&project, &["list"]), &["Kept"]);
}

#[test]
fn a_search_heeds_dates_and_the_record_before_and_prefers_the_later_of_equals() {
    let project = Project::empty();
    let lines = [
        ("Where did you camp?", "2026-03-01T10:00"),
        ("By the lake.", "2026-03-01T10:01"),
        ("The fee is 5.", "2026-05-08"),
        ("The fee is 6.", "2026-06-09T12:00+02:00"),
    ];
    let lines = lines.map(|(text, time)| json!({ "text": text, "time": time }).to_string()).join("\r\n");
    command(
        project.write("crew.yaml", "memory: true").write("all.jsonl", format!("\u{FEFF}{lines}")),
        &["memory", "add", "--each", "all.jsonl"],
    )
    .exits(0);

    assert_eq!(remembered(&project, &["search", "camping"]), json!(["Where did you camp?", "By the lake."]));
    assert_eq!(remembered(&project, &["search", "fee"]), json!(["The fee is 6.", "The fee is 5."]));
    assert_eq!(remembered(&project, &["search", "the fee in May", "-k", "1"]), json!(["The fee is 5."]));
    assert_eq!(command(&project, &["memory", "list"]).json()["results"][3]["time"], "2026-06-09T10:00:00Z");
}

#[test]
fn a_file_with_a_bad_line_adds_nothing() {
    let project = remembering(json!(true));
    for (line, fault) in [
        (r#"{"text": "B", "time": "May"}"#, "no time"),
        (r#"{"text": "B", "scpoe": "x"}"#, "`scpoe`"),
        ("{}", "empty"),
        ("[", "JSON"),
    ] {
        project.write("all.jsonl", format!("{{\"text\": \"A\"}}\n{line}"));
        assert_has(
            command(&project, &["memory", "add", "--each", "all.jsonl"]).exits(2).stderr,
            &["all.jsonl:2", fault],
        );
    }
    assert_eq!(remembered(&project, &["list"]), json!([]));
}

#[test]
fn what_is_forgotten_is_erased() {
    let project = remembering(json!(true));
    let add = |text: &str, scope: &str| command(&project, &["memory", "add", text, "--scope", scope]).exits(0).json();
    let added = [add("Before", "a"), add("Has zygomycosis", "a"), add("After", "a"), add("Other", "b")];
    let id = added[1]["results"][0]["id"].as_str().unwrap();
    let forget = |flags: &[&str]| command(&project, &[&["memory", "forget"], flags].concat());
    [&[][..], &[id, "nobody"], &[id, "--scope", "b"]].into_iter().for_each(|flags| drop(forget(flags).exits(2)));

    assert_has(forget(&[id]).exits(0).stderr, &["journal", "crew prune"]);

    assert_eq!(remembered(&project, &["search", "zygomycosis"]), json!([]));
    assert!(!is_stored(&project, "memory.db", "zygomyc"));
    assert_eq!(forget(&["--scope", "a"]).exits(0).json()["forgotten"], 2);
    assert_eq!(each(&command(&project, &["memory", "list"]).json()["results"], "scope"), json!(["b"]));
    assert_eq!(
        (forget(&["--all"]).exits(0).json(), remembered(&project, &["list"])),
        (json!({ "forgotten": 1 }), json!([]))
    );
}

#[test]
fn runs_at_once_share_one_memory() {
    let project = remembering(json!(true));
    project.write("all.jsonl", (0..40).map(|number| format!("{{\"question\": \"Q{number}\"}}\n")).collect::<String>());

    run(&project, &obliging(|_, _| None), &["--each", "all.jsonl", "--concurrency", "20"]).exits(0);

    assert_eq!(remembered(&project, &["list"]).as_array().unwrap().len(), 40);
}
