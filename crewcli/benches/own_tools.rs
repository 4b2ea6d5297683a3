//! What a `crew.py`, a Python file, a command and an OpenAPI document cost: `cargo bench --bench own_tools`.

#![allow(clippy::unwrap_used)]

use std::time::{Duration, Instant};

use crewtest::{MockModel, Project, Ran, Reply};
use serde_json::{Value, json};

const TRIALS: usize = 21;
const CALLS: u32 = 100;

fn main() {
    let [yaml, parsed] = medians([&crewai_project(false), &crewai_project(true)], &[]);
    println!("to the first request: YAML {:.1?}, with crew.py {:.1?}", yaml.0, parsed.0);

    let python = with_tool(json!({ "python": "tools.py" }));
    python.write("tools.py", "def it(n: int) -> int:\n    return n + 1");
    let command =
        with_tool(json!({ "description": "D", "command": ["echo", "{n}"], "parameters": { "n": "integer" } }));
    let calls: Vec<_> = (0..CALLS).map(|n| Reply::call("it", json!({ "n": n }))).collect();
    let [python, command] = medians([&python, &command], &calls);
    println!("a Python file: {:.1?} to the first request, and {:.2?} a call", python.0, python.1);
    println!("a command: {:.1?} to the first request, and {:.2?} a call", command.0, command.1);

    for operations in [1000, 10_000] {
        let project =
            with_tool(json!({ "openapi": "api.json", "tool_filter": { "allowed_tool_names": ["update_1"] } }));
        let document = document(operations).to_string();
        let [(first, _)] = medians([project.write("api.json", &document)], &[]);
        println!("{operations} operations in {} KB: {first:.1?} to the first request", document.len() / 1000);
    }
}

/// For each project, the time to its first request, and the mean time of a call. They take turns.
fn medians<const N: usize>(projects: [&Project; N], calls: &[Reply]) -> [(Duration, Duration); N] {
    let trials: Vec<_> = (0..TRIALS).map(|_| projects.map(|project| timed(project, calls))).collect();
    std::array::from_fn(|index| {
        let (mut firsts, mut means): (Vec<_>, Vec<_>) = trials.iter().map(|trial| trial[index]).unzip();
        firsts.sort();
        means.sort();
        (firsts[TRIALS / 2], means[TRIALS / 2])
    })
}

fn timed(project: &Project, calls: &[Reply]) -> (Duration, Duration) {
    let model = MockModel::new(calls.iter().cloned().chain(vec![Reply::say("{}"); 4]));
    let mut command = project.command(env!("CARGO_BIN_EXE_crew"));
    command.args(["run", "--no-journal", "--json", "--events", "events"]).envs(model.variables());
    let started = Instant::now();
    let output = Ran::of(&mut command).exits(0).json();
    assert_eq!(output["warnings"], json!([]));
    assert!(output["tasks"][0]["tool_calls"].as_array().unwrap().iter().all(|call| call["ok"] == true));
    let events = project.read("events");
    let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let finished = events.filter(|event| event["type"] == "tool_finished");
    let in_calls: Duration = finished.map(|event| Duration::from_secs_f64(event["elapsed"].as_f64().unwrap())).sum();
    (model.request(0).arrived - started, in_calls / CALLS)
}

fn with_tool(tool: Value) -> Project {
    let project = Project::empty();
    let agent = json!({ "role": "R", "goal": "G", "backstory": "B", "tools": ["it"], "max_iter": 1000 });
    let tasks = json!({ "t": { "description": "D", "expected_output": "E" } });
    project
        .write("crew.yaml", json!({ "tools": { "it": tool }, "agents": { "a": agent }, "tasks": tasks }).to_string());
    project
}

/// Four agents and four tasks, each with a schema of eight fields: in the YAML, or as a class in another module.
fn crewai_project(has_python: bool) -> Project {
    let project = Project::empty();
    let each = |count, part: &dyn Fn(usize) -> String| (0..count).map(part).collect::<String>();
    let fields = each(8, &|n| format!("f{n}: {{type: string, description: A field}}, "));
    let schema =
        if has_python { String::new() } else { format!("  output_json: {{type: object, properties: {{{fields}}}}}\n") };
    project.write(
        "src/desk/config/agents.yaml",
        each(4, &|n| format!("a{n}:\n  role: R{n}\n  goal: G\n  backstory: B\n")),
    );
    let task = |n| format!("t{n}:\n  description: D\n  expected_output: E\n  agent: a{n}\n{schema}");
    project.write("src/desk/config/tasks.yaml", each(4, &task));
    if has_python {
        let fields = each(8, &|n| format!("    f{n}: str = Field('', description='A field')\n"));
        let classes = each(4, &|n| format!("class M{n}(BaseModel):\n{fields}"));
        project.write("src/desk/models.py", format!("from pydantic import BaseModel, Field\n{classes}"));
        let methods = each(4, &|n| {
            format!("    @agent\n    def a{n}(self):\n        return Agent(config=self.agents_config['a{n}'])\n")
                + &format!(
                    "    @task\n    def t{n}(self):\n        return Task(config=self.tasks_config['t{n}'], output_pydantic=M{n})\n"
                )
        });
        let crew = "    @crew\n    def crew(self):\n        return Crew(agents=self.agents, tasks=self.tasks)\n";
        project.write(
            "src/desk/crew.py",
            format!("from crewai import *\nfrom desk.models import *\n@CrewBase\nclass Desk:\n{methods}{crew}"),
        );
    }
    project
}

/// Each operation has a path parameter, a query parameter and a body whose schema refers to another.
fn document(operations: usize) -> Value {
    let path = |n| {
        let parameters = json!([
            { "name": "id", "in": "path", "required": true, "schema": { "type": "string" } },
            { "name": "dry", "in": "query", "description": "Change nothing.", "schema": { "type": "boolean" } },
        ]);
        let body = json!({ "content": { "application/json": { "schema": { "$ref": format!("#/components/schemas/S{n}") } } } });
        let operation = json!({ "operationId": format!("update_{n}"), "summary": "Updates it.", "parameters": parameters, "requestBody": body });
        (format!("/things{n}/{{id}}"), json!({ "put": operation }))
    };
    let schema = |n| {
        let properties = json!({ "name": { "type": "string" }, "size": { "type": "integer" }, "at": { "$ref": "#/components/schemas/Place" } });
        (format!("S{n}"), json!({ "type": "object", "properties": properties }))
    };
    let mut schemas: Value = (0..operations).map(schema).collect();
    schemas["Place"] =
        json!({ "type": "object", "properties": { "street": { "type": "string" }, "town": { "type": "string" } } });
    let paths: Value = (0..operations).map(path).collect();
    json!({ "openapi": "3.1.0", "servers": [{ "url": "https://api.example" }], "paths": paths, "components": { "schemas": schemas } })
}
