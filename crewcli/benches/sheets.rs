//! What a spreadsheet and an evaluation cost beside a batch of JSON lines: `cargo bench --bench sheets`. It needs GNU time.

#![allow(clippy::unwrap_used)]

use std::process::Stdio;

use crewtest::{MockModel, Project, Ran, Reply};
use serde_json::{Value, json};

const ROUNDS: usize = 7;

fn main() {
    for rows in [10_000, 100_000] {
        let project = project(rows);
        let lines = measure(&project, &["run", "--each", "in.jsonl", "--no-journal"]);
        let sheet = measure(&project, &["run", "--each", "in.csv", "--no-journal"]);
        let both = measure(&project, &["run", "--each", "in.csv", "--out", "out.xlsx", "--no-journal"]);
        for (name, (seconds, megabytes)) in [("JSON lines", lines), ("CSV", sheet), ("CSV to XLSX", both)] {
            println!("{rows} rows, {name}: {seconds:.1} s, {:.2} times, {megabytes:.1} MB", seconds / lines.0);
        }
    }

    let round =
        |_| [&["run", "--each", "in.jsonl"][..], &["eval"]].map(|arguments| measure(&project(1000), arguments).0);
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let [batch, evaluation] = [0, 1].map(|kind| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[kind]).collect();
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("1000 cases: {evaluation:.2} s, {:.2} times the {batch:.2} s of a batch", evaluation / batch);
}

/// The same tickets in each format.
fn project(rows: usize) -> Project {
    let ticket =
        |number: usize| format!("Order {number} came late, and the café's mug was broken. Please send another.");
    let inputs = |number: usize| json!({ "id": number.to_string(), "ticket": ticket(number) });
    let agent = json!({ "role": "R", "goal": "G", "backstory": "B" });
    let task = json!({ "description": "Answer {id}: {ticket}", "expected_output": "E" });
    let case =
        |number| (format!("case_{number}"), json!({ "inputs": inputs(number), "expect": [{ "contains": "Done" }] }));
    let cases: Value = (0..rows.min(1000)).map(case).collect();
    let sheet: String = (0..rows).map(|number| format!("{number},\"{}\"\r\n", ticket(number))).collect();
    let project = Project::empty();
    project
        .write("crew.yaml", json!({ "agents": { "a": agent }, "tasks": { "t": task } }).to_string())
        .write("evals.yaml", format!("{:#}", json!({ "cases": cases })))
        .write("in.jsonl", String::from_iter((0..rows).map(|number| format!("{}\n", inputs(number)))))
        .write("in.csv", format!("ID,Ticket\r\n{sheet}"));
    project
}

/// Seconds, and the peak of memory in megabytes.
fn measure(project: &Project, arguments: &[&str]) -> (f64, f64) {
    let model = MockModel::answering(|_| Reply::say("Done"));
    let mut command = project.command("time");
    command.args(["--format", "%e %M", env!("CARGO_BIN_EXE_crew")]).args(arguments).arg("--quiet");
    let ran = Ran::of(command.envs(model.variables()).stdout(Stdio::null())).exits(0);
    let (seconds, kibibytes) = ran.stderr.trim().split_once(' ').unwrap();
    (seconds.parse().unwrap(), kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6)
}
