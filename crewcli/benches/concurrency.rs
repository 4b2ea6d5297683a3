//! What concurrency gains and costs: `cargo bench --bench concurrency`. Linux only, for its reading of memory.

#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use crewtest::{MockModel, Project, Ran, Reply, peak_megabytes};
use serde_json::{Value, json};

const RUNS: usize = 15;

fn main() {
    let slow = MockModel::answering(|_| Reply::say("Done").after(Duration::from_millis(200)));
    let [one, eight] = [1, 8].map(|tasks| median_milliseconds(&project(tasks), &slow));
    println!("on a 200 ms model: one task {one:.1} ms, eight async tasks {eight:.1} ms, {:.3} times", eight / one);

    for lines in [2_000, 20_000] {
        let (seconds, megabytes) = batch(lines);
        println!("a batch of {lines}: {seconds:.1} s, {megabytes:.1} MB");
    }

    let [short, long] = [200, 2_000].map(bytes_of_for_each);
    println!("a for_each of 200 sends {short} bytes, and one of 2,000 {long}: {:.1} times", long as f64 / short as f64);
}

fn bytes_of_for_each(items: usize) -> usize {
    let list: Value = (0..items).map(|number| format!("the item with the number {number:04}")).collect();
    let model = MockModel::answering(move |request| match request.prompt().contains("List them.") {
        true => Reply::say(&list.to_string()),
        false => Reply::say("Done"),
    });
    let project = Project::empty();
    let tasks = json!({
        "list": { "description": "List them.", "expected_output": "E" },
        "each": { "description": "Do {item}.", "expected_output": "E", "for_each": "list" },
    });
    project.write(
        "crew.yaml",
        json!({ "agents": { "a": { "role": "R", "goal": "G", "backstory": "B" } }, "tasks": tasks }).to_string(),
    );
    Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).arg("run").envs(model.variables())).exits(0);
    model.requests().iter().map(|request| request.body.to_string().len()).sum()
}

fn project(tasks: usize) -> Project {
    let task = json!({ "description": "D", "expected_output": "E", "async_execution": true });
    let tasks: Value = (0..tasks).map(|index| (format!("t{index}"), task.clone())).collect();
    let (project, agent) = (Project::empty(), json!({ "role": "R", "goal": "G", "backstory": "B" }));
    project.write("crew.yaml", json!({ "agents": { "a": agent }, "tasks": tasks }).to_string());
    project
}

fn median_milliseconds(project: &Project, model: &MockModel) -> f64 {
    let run = |_| {
        let started = Instant::now();
        Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).arg("run").envs(model.variables())).exits(0);
        started.elapsed()
    };
    let mut times: Vec<_> = (0..RUNS).map(run).collect();
    times.sort();
    times[RUNS / 2].as_secs_f64() * 1e3
}

fn batch(lines: usize) -> (f64, f64) {
    let (project, model, started) = (project(1), MockModel::answering(|_| Reply::say("Done")), Instant::now());
    project.write("in.jsonl", "{}\n".repeat(lines));
    let mut command = project.command(env!("CARGO_BIN_EXE_crew"));
    let mut child = command.args(["run", "--each", "in.jsonl"]).envs(model.variables()).spawn().unwrap();
    let mut results = BufReader::new(child.stdout.take().unwrap()).lines();
    // The results still to come do not fit in the pipe, so the process is still there.
    results.nth(lines - 500).unwrap().unwrap();
    let megabytes = peak_megabytes(child.id());
    assert_eq!(results.count(), 499);
    assert!(child.wait().unwrap().success());
    (started.elapsed().as_secs_f64(), megabytes)
}
