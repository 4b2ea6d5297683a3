//! The flows in `cases/`, each with the results that CrewAI 1.15.30 gave on a scripted model.

use std::fs;
use std::path::Path;

use crewtest::{MockModel, Project, Reply};
use serde_json::Value;

use super::result;
use crate::run;

fn scripted(replies: Value) -> MockModel {
    MockModel::answering(move |request| {
        let said = [request.said_by("system"), request.said_by("user")].concat().join("\n");
        let is_said = |text: &Value| said.contains(text.as_str().unwrap());
        let mut replies = replies.as_array().into_iter().flatten();
        let reply = replies.find(|reply| reply["when"].as_array().unwrap().iter().all(is_said));
        Reply::say(reply.map_or("UNSCRIPTED", |reply| reply["say"].as_str().unwrap()))
    })
}

fn each_case_gives_its_result(as_saved: impl Fn(String) -> String) {
    let cases: Value = serde_json::from_str(include_str!("cases/expected.json")).unwrap();
    for (name, case) in cases.as_object().unwrap() {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cli/flows/cases/{name}.yaml"));
        let (project, model) = (Project::empty(), scripted(case["replies"].clone()));
        project.write("flow.yaml", as_saved(fs::read_to_string(file).unwrap()));
        for expected in case["runs"].as_array().unwrap() {
            let ran = run(&project, &model, &["--json", "--inputs", &expected["inputs"].to_string()]);
            match expected.get("result") {
                Some(expected) => assert_eq!(result(&ran.exits(0).json()), expected, "{name}"),
                None => assert_eq!(ran.exits(1).json()["status"], "failed", "{name}"),
            }
        }
    }
}

#[test]
fn every_case_gives_what_crewai_did() {
    each_case_gives_its_result(|text| text);
}

#[test]
fn and_so_it_does_as_windows_saves_it() {
    each_case_gives_its_result(|text| format!("\u{feff}{}", text.replace('\n', "\r\n").replace(": true", ": yes")));
}
