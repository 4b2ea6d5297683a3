//! An evaluation that is killed.

use crewtest::{MockModel, Project, Reply, assert_has, desk};
use serde_json::json;

use super::{case, eval, outcomes};
use crate::{asked, kill_when, resume};

/// It is killed in its third case, after one that called a tool and one that failed.
fn killed() -> Project {
    let project = desk::project();
    let cases = json!({ "a": case("look A", json!([])), "b": case("x", json!({ "equals": "y" })), "c": case("hang", json!([])), "d": case("z", json!([])) });
    project.write("evals.yaml", json!({ "cases": cases }).to_string());
    let stuck = desk::model();
    kill_when(&project, &stuck, &["eval", "--concurrency", "1", "--junit", "junit.xml"], || {
        stuck.requests().len() == 4
    });
    project
}

fn mended() -> MockModel {
    MockModel::answering(|request| if asked(request) == "hang" { Reply::say("Up") } else { desk::reply(request) })
}

#[test]
fn it_goes_on_by_resume_or_by_the_same_command_and_pays_nothing_twice() {
    let (project, model) = (killed(), mended());
    assert_has(resume(&project, &model, &["--approve"]).exits(2).stderr, &["goes on as it began"]);
    assert_eq!(
        outcomes(&resume(&project, &model, &["--json"]).exits(1).json()),
        json!(["passed", "failed", "passed", "passed"])
    );
    assert_has(project.read("junit.xml"), &[r#"tests="4""#]);
    assert_eq!((model.requests().len(), project.logged("fake", "call look").len()), (2, 1));

    let (project, model) = (killed(), mended());
    assert_has(eval(&project, &model, &[]).exits(1).stderr, &["Going on with the evaluation", "--fresh"]);
    assert_eq!(model.requests().len(), 2);
    eval(&project, &model, &[]).exits(1);
    assert_eq!(model.requests().len(), 7);
}

#[test]
fn two_versions_of_a_crew_are_never_mixed() {
    let (project, model) = (killed(), mended());
    project.write("crew.yaml", project.read("crew.yaml").replace("A line.", "A word."));

    assert_has(resume(&project, &model, &[]).exits(2).stderr, &["have changed since the evaluation began"]);

    eval(&project, &model, &[]).exits(1);
    assert_eq!(model.requests().len(), 5);
    let (project, model) = (killed(), mended());
    eval(&project, &model, &["--fresh"]).exits(1);
    assert_eq!(model.requests().len(), 5);
}

#[test]
fn only_the_errors_are_tried_again() {
    let project = desk::project();
    let cases = json!({ "a": case("fail", json!([])), "b": case("x", json!([])) });
    project.write("evals.yaml", json!({ "cases": cases }).to_string());
    let report = eval(&project, &desk::model(), &["--json"]).exits(1).json();
    let model = MockModel::new([Reply::say("Up")]);

    resume(&project, &model, &[report["run_id"].as_str().unwrap()]).exits(0);

    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_stored_evaluation_and_a_stored_dry_run_go_on() {
    let (project, model) = (Project::empty(), crate::obliging(|_, _| None));
    project.write("crew.yaml", include_str!("../fixtures/trials/crew.yaml"));
    project.write("evals.yaml", include_str!("../fixtures/trials/evals.yaml"));
    project.write(".crew/journal.db", include_bytes!("../fixtures/trials/journal-v1.db"));

    let report = eval(&project, &model, &["--json"]).exits(1).json();

    assert_eq!((outcomes(&report), model.requests().len()), (json!(["failed", "passed"]), 2));
    assert_eq!(resume(&project, &model, &["--json"]).exits(0).json()["dry_run"], true);
    assert!(!project.path().join("out.md").exists());
}
