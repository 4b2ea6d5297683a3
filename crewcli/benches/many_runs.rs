//! What other runs in the journal cost a command: `cargo bench --bench many_runs`.

#![allow(clippy::unwrap_used)]

use std::time::{Duration, Instant};

use crewtest::{MockModel, Project, Ran, Reply, Running};
use serde_json::json;

const TRIALS: usize = 15;

fn main() {
    let model = MockModel::answering(|_| Reply::say("Done"));
    for runs in [40, 40_000] {
        let project = Project::empty();
        let crew = |arguments: &[&str]| {
            let mut command = project.command(env!("CARGO_BIN_EXE_crew"));
            command.args(arguments).envs(model.variables());
            command
        };
        let declare = |is_reviewed: bool| {
            let agent = json!({ "role": "R", "goal": "G", "backstory": "B" });
            let task = json!({ "description": "D", "expected_output": "E", "human_input": is_reviewed });
            project.write("crew.yaml", json!({ "agents": { "a": agent }, "tasks": { "t": task } }).to_string());
        };
        declare(false);
        project.write("in.jsonl", "{}\n".repeat(runs));
        Ran::of(&mut crew(&["run", "--each", "in.jsonl"])).exits(0);
        declare(true);
        let paused = Ran::of(&mut crew(&["run", "--json"])).exits(3).json();
        let run_id = paused["run_id"].as_str().unwrap();

        let commands: [(&[&str], i32); 5] = [
            (&["show", run_id], 0),
            (&["show"], 0),
            (&["resume", run_id], 3),
            (&["resume"], 3),
            (&["runs", "--limit", "20"], 0),
        ];
        for (arguments, exit) in commands {
            let mut times: Vec<_> =
                (0..TRIALS).map(|_| timed(|| drop(Ran::of(&mut crew(arguments)).exits(exit)))).collect();
            times.sort();
            println!("{runs} runs, {}: {:.1?}", arguments.join(" ").replace(run_id, "RUN"), times[TRIALS / 2]);
        }

        let mut pruning = Running::start(&mut crew(&["prune"]));
        let mut slowest = Duration::ZERO;
        let whole = timed(|| {
            while pruning.0.try_wait().unwrap().is_none() {
                slowest = slowest.max(timed(|| drop(Ran::of(&mut crew(&["run"])).exits(3))));
            }
        });
        println!("{runs} runs, prune: {whole:.1?}, and the slowest run beside it: {slowest:.1?}");
    }
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}
