//! `crew eval add`.

use crewtest::{Project, Ran, assert_has, desk};
use serde_json::json;

use super::{eval, outcomes};
use crate::{crew, each, run};

fn add(project: &Project, message: &str, flags: &[&str]) -> Ran {
    let output = run(project, &desk::model(), &["-i", &format!("message={message}"), "--json"]).json();
    Ran::of(crew(project, &["eval", "add", output["run_id"].as_str().unwrap()]).args(flags))
}

#[test]
fn a_run_that_went_wrong_is_a_case_that_fails_until_it_is_mended() {
    let (project, model) = (desk::project(), desk::model());
    let odd = "no: \"007\" #é\u{85}\u{2028}\n- x";

    add(&project, odd, &[]).exits(0);
    add(&project, odd, &["--expect", "contains: 007"]).exits(0);
    add(&project, "fail", &["--name", "is: down"]).exits(0);

    let report = eval(&project, &model, &["--json", "--concurrency", "1"]).exits(1).json();
    assert_eq!(outcomes(&report), json!(["failed", "passed", "error"]));
    assert_eq!(each(&report["models"][0]["cases"], "name"), json!(["no_007_é_x", "no_007_é_x_2", "is: down"]));
    assert_has(model.request(0).prompt(), &[odd]);
}

#[test]
fn the_file_keeps_its_comments_and_its_layout_or_is_left_alone() {
    let project = desk::project();
    let (start, end) = (
        "# Ours\r\ncases:  # all\r\n    old:\r\n        inputs: { message: x }\r\n",
        "\r\n# Shared\r\nexpect: [max_requests: 3]\r\n",
    );
    project.write("evals.yaml", format!("{start}{end}"));

    add(&project, "hello", &["--expect", "contains: hello"]).exits(0);

    let text = project.read("evals.yaml");
    assert!(text.starts_with(&format!("{start}    hello:\r\n")) && text.ends_with(end), "{text}");
    eval(&project, &desk::model(), &[]).exits(0);
    assert_has(add(&project, "x", &["--name", "old"]).exits(2).stderr, &["already"]);
    assert_has(add(&project, "x", &["--expect", "contians: x"]).exits(2).stderr, &["did you mean `contains`?"]);
    assert_eq!(project.read("evals.yaml"), text);
    project.write("evals.yaml", "cases: { a: {} }\n");
    assert_has(add(&project, "x", &[]).exits(2).stderr, &["add this by hand", "message: \"x\""]);
}
