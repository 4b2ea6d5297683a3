//! Our statistics beside SciPy's, and our files in other people's readers.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crewtest::{MockModel, Project, Ran, Reply, desk};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::{crew, installed, ours};

fn python(project: &Project, script: &str) -> std::process::Command {
    let mut command = project.command(installed("venv/bin/python"));
    command.arg(ours(script));
    command
}

fn project_of(description: &str) -> Project {
    let project = Project::empty();
    let agent = json!({ "role": "R", "goal": "G", "backstory": "B" });
    let task = json!({ "description": description, "expected_output": "E" });
    project.write("crew.yaml", json!({ "agents": { "a": agent }, "tasks": { "t": task } }).to_string());
    project
}

#[test]
fn intervals_and_p_values_are_scipys() {
    // The model with the name N is right in N trials of a hundred.
    let randoms = Mutex::new(BTreeMap::new());
    let model = MockModel::answering(move |request| {
        let percent: u32 = request.body["model"].as_str().unwrap().parse().unwrap();
        let mut randoms = randoms.lock().unwrap();
        let random = randoms.entry(percent).or_insert_with(|| StdRng::seed_from_u64(percent.into()));
        Reply::say(if random.random_ratio(percent, 100) { "right" } else { "wrong" })
    });
    let mut agreed = [0, 0];
    for (cases, repeat) in [(1, "1"), (6, "1"), (16, "1"), (30, "1"), (80, "1"), (12, "3"), (36, "2")] {
        let project = project_of("D");
        let cases: Value = (0..cases).map(|number| (number.to_string(), json!({}))).collect();
        project.write("evals.yaml", json!({ "expect": { "equals": "right" }, "cases": cases }).to_string());
        let mut command =
            crew(&project, &["eval", "--json", "--min-pass", "0", "--concurrency", "1", "--repeat", repeat]);
        for percent in [50, 0, 35, 60, 80, 100] {
            command.arg(format!("--model=openai/{percent}"));
        }
        project.write("report.json", Ran::of(command.envs(model.variables())).exits(0).stdout);

        let report = std::fs::File::open(project.path().join("report.json")).unwrap();
        let counts = Ran::of(python(&project, "check_statistics.py").stdin(report)).exits(0).json();
        agreed = [agreed[0] + counts["intervals"].as_u64().unwrap(), agreed[1] + counts["p_values"].as_u64().unwrap()];
    }
    println!("{} intervals and {} p-values agree", agreed[0], agreed[1]);
    assert!(agreed[0] >= 34 && agreed[1] >= 25, "{agreed:?}");
}

#[test]
fn a_workbook_of_openpyxls_is_read_and_ours_opens_there_with_no_formula() {
    let project = project_of("{order_id}|{day}|{count}|{price}|{paid}|{note}");
    Ran::of(python(&project, "spreadsheets.py").args(["write", "in.xlsx"])).exits(0);
    let model = MockModel::answering(|_| Reply::say("=HYPERLINK(\"x\") é"));

    Ran::of(
        crew(&project, &["run", "--each", "in.xlsx", "--out", "out.xlsx", "--concurrency", "1"])
            .envs(model.variables()),
    )
    .exits(0);

    crewtest::assert_has(model.request(0).prompt(), &["007|2026-03-01|1200000|0.3|true|Größe\nzwei"]);
    crewtest::assert_has(model.request(1).prompt(), &["-A|2026-03-01 09:30:00|-3|12.5|false|"]);
    let cells = Ran::of(python(&project, "spreadsheets.py").args(["read", "out.xlsx"])).exits(0).json();
    let picked =
        [(0, 0), (1, 0), (1, 2), (1, 3), (1, 5), (1, 8), (2, 0), (2, 2)].map(|(row, column)| &cells[row][column]);
    let expected = json!([
        ["s", "Order ID"],
        ["s", "007"],
        ["n", 1200000],
        ["n", 0.3],
        ["s", "Größe\nzwei"],
        ["s", "=HYPERLINK(\"x\") é"],
        ["s", "-A"],
        ["n", -3],
    ]);
    assert_eq!(json!(picked), expected);
}

#[test]
fn junitparser_reads_a_report() {
    let (project, odd) = (desk::project(), "<a> & \"b\"");
    let case = |message: &str| json!({ "inputs": { "message": message }, "expect": { "contains": "x" } });
    project.write(
        "evals.yaml",
        json!({ "cases": { "good": case("x"), odd: case("\u{1b}]]>"), "down": case("fail") } }).to_string(),
    );

    Ran::of(crew(&project, &["eval", "--junit", "junit.xml"]).envs(desk::model().variables())).exits(1);

    let cases = Ran::of(python(&project, "spreadsheets.py").args(["junit", "junit.xml"])).exits(0).json();
    assert_eq!(cases, json!({ "good": [], odd: ["Failure"], "down": ["Error"] }));
}
