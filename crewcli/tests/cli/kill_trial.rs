//! A crew of sequential, async and delegated tasks, or a flow, killed with SIGKILL at seeded moments and resumed.

use std::ops::Range;
use std::time::{Duration, Instant};

use crewtest::{MockModel, Project, Ran, Reply, eventually, is_running};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

pub struct Subject {
    project: fn() -> Project,
    model: fn() -> MockModel,
    /// The field of the output that holds all its work.
    work: &'static str,
}

pub const CREW: Subject = Subject { project, model, work: "tasks" };
pub const FLOW: Subject = Subject { project: crate::rounds::project, model: crate::rounds::model, work: "json" };

/// Each piece of work calls two tools of its own at once, and then a third.
const WORK: [&str; 6] = ["first", "left", "middle", "right", "handed", "last"];

fn project() -> Project {
    let project = Project::empty();
    let tools: Value = WORK.iter().flat_map(|work| (1..=3).map(move |number| format!("{work}{number}"))).collect();
    let server = project.server("fake", json!({ "tools": tools, "logs_arguments": true }));
    let task = |name, agent, is_async| {
        (name, json!({ "description": name, "expected_output": "E", "agent": agent, "async_execution": is_async }))
    };
    let tasks = [
        task("first", "worker", false),
        task("left", "worker", true),
        task("middle", "worker", true),
        task("right", "worker", true),
        task("manage", "boss", false),
        task("last", "worker", false),
    ];
    let agents = json!({
        "worker": { "role": "Worker", "goal": "G", "backstory": "B", "mcps": [server] },
        "boss": { "role": "Boss", "goal": "G", "backstory": "B", "allow_delegation": true },
    });
    project.write("crew.yaml", json!({ "agents": agents, "tasks": Value::from_iter(tasks) }).to_string());
    project
}

/// Each answer holds all that its agent was told, so that any difference reaches the result.
fn model() -> MockModel {
    MockModel::answering(|request| {
        let work = request.prompt().rsplit("Your task: ").next().unwrap().lines().next().unwrap();
        let names = [1, 2, 3].map(|number| format!("fake_{work}{number}"));
        let call = |index: usize| (names[index].as_str(), json!({ "ms": 10 * (index + 1) }));
        let reply = match (work, request.results().len()) {
            ("manage", 0) => {
                Reply::call("delegate_work_to_coworker", json!({ "coworker": "Worker", "task": "handed" }))
            }
            (_, 0) => Reply::calls([call(0), call(1)]),
            (_, 2) => Reply::calls([call(2)]),
            _ => Reply::say(&format!("{} after {}", request.results().join("+"), request.prompt().len())),
        };
        reply.after(Duration::from_millis(15))
    })
}

fn command(project: &Project, model: &MockModel, arguments: &[&str]) -> std::process::Command {
    let mut command = project.command(env!("CARGO_BIN_EXE_crew"));
    command.args(arguments).args(["--json", "--quiet"]).envs(model.variables());
    command
}

/// Settles each unknown outcome as a person would, by the server's own log. Returns the output, and how many there were.
fn finish(project: &Project, model: &MockModel, run_id: &str) -> (Value, usize) {
    let (mut ran, mut unknown) = (Ran::of(&mut command(project, model, &["resume", run_id])), 0);
    while ran.code == Some(3) {
        let question = &ran.json()["questions"][0];
        let tool = question["tool"].as_str().unwrap_or_default().trim_start_matches("fake_");
        let arguments = &question["arguments"];
        let result = format!("fake ran {tool} with {arguments}");
        let decision: &[&str] = match question["kind"].as_str() {
            Some("feedback") => &["--approve"],
            _ if project.logged("fake", &format!("call {tool} {arguments}")).is_empty() => &["--retry"],
            _ => &["--result", &result],
        };
        unknown += usize::from(question["kind"] == "unknown_outcome");
        let chosen = ["resume", run_id, "--question", question["id"].as_str().unwrap()];
        ran = Ran::of(command(project, model, &chosen).args(decision));
    }
    (ran.exits(0).json(), unknown)
}

pub fn run_trials(subject: &Subject, seeds: Range<u64>) {
    let (reference, model, began) = ((subject.project)(), (subject.model)(), Instant::now());
    let first = Ran::of(&mut command(&reference, &model, &["run"])).json();
    let length = began.elapsed();
    let (expected, _) = finish(&reference, &model, first["run_id"].as_str().unwrap());
    let (requests, mut unknown) = (model.requests().len(), 0);
    for seed in seeds.clone() {
        let (project, model, mut random) = ((subject.project)(), (subject.model)(), StdRng::seed_from_u64(seed));
        let runs = || Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).args(["runs", "--json"])).exits(0).json();
        // The second kill falls on the resume, unless the first came before anything was written.
        let mut kills = 0;
        while kills < 1 + seed % 2 || runs() == json!([]) {
            let verb = if runs() == json!([]) { "run" } else { "resume" };
            let mut child = command(&project, &model, &[verb]).spawn().unwrap();
            std::thread::sleep(length.mul_f64(random.random::<f64>() / (kills + 1).min(2) as f64));
            child.kill().and_then(|()| child.wait()).unwrap();
            eventually("the server has ended", || !project.logged("fake", "start").iter().any(|id| is_running(id)));
            kills += 1;
        }

        let (output, settled) = finish(&project, &model, runs()[0]["run_id"].as_str().unwrap());

        [subject.work, "usage"].into_iter().for_each(|field| assert_eq!(output[field], expected[field], "seed {seed}"));
        let [mut calls, mut expected_calls] = [&project, &reference].map(|project| project.logged("fake", "call"));
        [&mut calls, &mut expected_calls].into_iter().for_each(|calls| calls.sort());
        assert_eq!(calls, expected_calls, "seed {seed}");
        // Only a request that was in flight is made again, and at most three are at once.
        assert!(model.requests().len() <= requests + 3 * kills as usize, "seed {seed}");
        unknown += settled;
    }
    println!("{} trials, in which {unknown} calls had an unknown outcome", seeds.count());
}
