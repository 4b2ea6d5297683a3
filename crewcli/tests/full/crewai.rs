//! The same projects in CrewAI and here, on one scripted model.
//!
//! A task's description is its script: `[[name]]`, and then any of `[[use TOOL]]`, `[[ask ROLE]]` and `[[json]]`. Its
//! answer is `<<name>>`, so a prompt shows which answers it was given, whatever the words around them.

use std::path::Path;
use std::process::Command;

use crewtest::{MockModel, Project, Ran, Reply, Request, assert_has};
use serde_json::{Value, json};

pub fn crewai(project: &Project, program: &str) -> Command {
    let mut command = project.command(Path::new(&std::env::var("CREWAI_VENV").unwrap()).join("bin").join(program));
    command.envs([
        ("CREWAI_DISABLE_TELEMETRY", "true"),
        ("OTEL_SDK_DISABLED", "true"),
        ("CREWAI_TRACING_ENABLED", "false"),
    ]);
    command.envs([("CREWAI_DISABLE_VERSION_CHECK", "true"), ("CREWAI_DMN", "1"), ("OPENAI_API_KEY", "none")]);
    command
}

fn crew(project: &Project, model: &MockModel, arguments: &[&str]) -> Ran {
    Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).args(["run", "--json"]).args(arguments).envs(model.variables()))
}

#[test]
fn both_of_the_real_scaffolds_run_unedited() {
    let (project, model) = (Project::empty(), MockModel::answering(|_| Reply::say("Done")));
    Ran::of(crewai(&project, "crewai").args(["create", "crew", "modern", "--skip-provider"])).exits(0);
    Ran::of(crewai(&project, "crewai").args(["create", "crew", "classic", "--classic", "--skip-provider"])).exits(0);

    let modern = crew(&project, &model, &["modern"]).exits(0).json();
    assert_eq!((&modern["tasks"][0]["name"], &modern["raw"]), (&json!("research_task"), &json!("Done")));
    assert!(project.path().join("modern/.crew/memory.db").exists());

    assert_has(crew(&project, &model, &["classic"]).exits(2).stderr, &["-i topic=", "-i current_year="]);
    let classic = crew(&project, &model, &["classic", "-i", "topic=Tides", "-i", "current_year=2026"]).exits(0).json();
    assert_eq!(classic["tasks"][1]["agent"], "Tides Reporting Analyst");
    assert_eq!((&classic["warnings"], project.read("classic/report.md").trim()), (&json!([]), "Done"));

    let guide = include_str!("../../../docs/start/crewai.md");
    project.write("classic/crew.yaml", between(guide, "```yml\n", "```")[0]);
    assert_eq!(crew(&project, &model, &["classic"]).exits(0).json()["warnings"], json!([]));
    assert_eq!(project.read("classic/reports/latest.md").trim(), "Done");
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Vec<&'a str> {
    text.split(open).skip(1).filter_map(|rest| Some(rest.split_once(close)?.0)).collect()
}

fn scripted(request: &Request) -> Reply {
    let script = between(request.prompt(), "[[", "]]");
    let call = |step: &&str| match step.split_once(' ')? {
        ("use", tool) => {
            // CrewAI's names for MCP tools end in a hash.
            let mut tools = request.body["tools"].as_array()?.iter().map(|tool| &tool["function"]);
            let found = tools.find(|found| found["description"].to_string().contains(&format!("The {tool} tool.")))?;
            Some((found["name"].clone(), json!({})))
        }
        (_, role) => Some((
            json!("delegate_work_to_coworker"),
            json!({ "task": "[[help]] [[use count]]", "context": "None", "coworker": role }),
        )),
    };
    let message = match script.iter().filter_map(call).nth(request.results().len()) {
        Some((name, arguments)) => {
            let (id, function) = (
                format!("call{}", request.results().len()),
                json!({ "name": name, "arguments": arguments.to_string() }),
            );
            json!({ "role": "assistant", "content": null, "tool_calls": [{ "index": 0, "id": id, "type": "function", "function": function }] })
        }
        None if script.contains(&"json") => json!({ "role": "assistant", "content": r#"{"size": 3}"# }),
        None => json!({ "role": "assistant", "content": format!("<<{}>>", script[0]) }),
    };
    if request.body["stream"] == true {
        return Reply::deltas([message], Some("stop"));
    }
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 });
    let choice = json!({ "index": 0, "message": message, "finish_reason": "stop" });
    Reply::json(
        200,
        json!({ "id": "1", "object": "chat.completion", "created": 0, "model": "mock", "choices": [choice], "usage": usage }),
    )
}

/// What a run did, in terms that both share.
fn observe(project: &Project, model: &MockModel, result: &Value) -> Value {
    let begun = model.requests().into_iter().filter(|request| request.results().is_empty());
    let begun =
        begun.map(|request| json!([between(request.prompt(), "[[", "]]")[0], between(request.prompt(), "<<", ">>")]));
    let tasks = result["tasks"].as_array().unwrap().iter().map(|task| json!([task["name"], task["agent"]]));
    let answer = if result["json"].is_null() { &result["raw"] } else { &result["json"] };
    json!({ "begun": begun.collect::<Value>(), "tasks": tasks.collect::<Value>(), "calls": project.logged("fake", "call"), "answer": answer })
}

/// Theirs, then ours. Each task is its script, its agent, and any more keys.
fn run_both(settings: Value, tasks: &[(&str, &str, Value)]) -> [Value; 2] {
    [true, false].map(|is_theirs| {
        let (project, model) = (Project::empty(), MockModel::answering(scripted));
        let llm = json!({ "model": "openai/mock", "base_url": format!("{}/v1", model.origin) });
        let server = project.server("fake", json!({ "tools": ["count", "echo"] }));
        let mcps = json!([{ "command": server["command"], "args": server["args"] }]);
        for (name, more) in
            [("Reader", json!({ "mcps": mcps })), ("Writer", json!({})), ("Chief", json!({ "allow_delegation": true }))]
        {
            let agent =
                json!({ "role": name, "goal": "Do well", "backstory": "Careful.", "llm": llm, "settings": more });
            project.write(&format!("agents/{name}.jsonc"), agent.to_string());
        }
        let tasks = tasks.iter().map(|(script, agent, more)| {
            let name = between(script, "[[", "]]")[0].split('{').next();
            let mut task = json!({ "name": name, "description": script, "expected_output": "A line.", "agent": agent });
            task.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
            task
        });
        let mut declared = json!({ "agents": ["Reader", "Writer", "Chief"], "tasks": tasks.collect::<Value>() });
        declared.as_object_mut().unwrap().extend(settings.as_object().cloned().unwrap_or_default());
        if declared["process"] == "hierarchical" {
            declared["manager_llm"] = llm;
        }
        project.write("crew.jsonc", declared.to_string());

        let result = if is_theirs {
            let runner = Path::new(env!("CARGO_MANIFEST_DIR")).join("../interop/crewai_runner.py");
            Ran::of(crewai(&project, "python").arg(runner).envs(model.variables())).exits(0);
            serde_json::from_str(&project.read("result.json")).unwrap()
        } else {
            crew(&project, &model, &[]).exits(0).json()
        };
        observe(&project, &model, &result)
    })
}

const PLAIN: Value = Value::Null;

#[test]
fn context_inputs_and_tools_are_the_same() {
    let tasks = [
        ("[[a{list}{flag}]] [[use count]] [[use echo]]", "Reader", PLAIN),
        ("[[b]]", "Writer", json!({ "context": [] })),
        ("[[c]] [[use echo]]", "Reader", PLAIN),
        ("[[d]]", "Writer", json!({ "context": ["c", "b"] })),
    ];
    let [theirs, ours] = run_both(json!({ "inputs": { "list": ["x", 1.0], "flag": true } }), &tasks);

    assert_eq!(ours, theirs);
    assert_eq!(ours["calls"], json!(["count", "echo", "echo"]));
    assert_eq!(ours["begun"][2], json!(["c", ["a['x', 1.0]True", "b"]]));
}

#[test]
fn async_tasks_see_and_give_the_same() {
    let tasks = [
        ("[[a]]", "Writer", PLAIN),
        ("[[b]]", "Writer", json!({ "async_execution": true })),
        ("[[c]] [[use count]]", "Reader", json!({ "async_execution": true, "context": ["a"] })),
        ("[[d]]", "Writer", PLAIN),
    ];
    let [theirs, ours] = run_both(PLAIN, &tasks).map(|mut run| {
        run["begun"].as_array_mut().unwrap()[1..3].sort_by_key(Value::to_string);
        run
    });

    assert_eq!(ours, theirs);
    assert_eq!(ours["begun"], json!([["a", []], ["b", []], ["c", ["a"]], ["d", ["a", "b", "c"]]]));
}

#[test]
fn typed_output_is_the_same() {
    let schema = json!({ "type": "object", "properties": { "size": { "type": "integer" } }, "required": ["size"] });
    let [theirs, ours] = run_both(PLAIN, &[("[[a]] [[json]]", "Writer", json!({ "output_json": schema }))]);

    assert_eq!(ours, theirs);
    assert_eq!(ours["answer"], json!({ "size": 3 }));
}

#[test]
fn delegation_and_a_manager_are_the_same() {
    for settings in [PLAIN, json!({ "process": "hierarchical" })] {
        let agent = if settings.is_null() { "Chief" } else { "Writer" };
        let [theirs, ours] = run_both(settings, &[("[[a]] [[ask writer]]", agent, PLAIN), ("[[b]]", "Writer", PLAIN)]);

        assert_eq!(ours, theirs);
        assert_eq!(ours["begun"], json!([["a", []], ["help", []], ["b", ["a"]]]));
    }
}

#[test]
fn only_here_does_a_coworker_keep_its_servers() {
    let [theirs, mut ours] = run_both(PLAIN, &[("[[a]] [[ask Reader]]", "Chief", PLAIN)]);

    assert_eq!(std::mem::replace(&mut ours["calls"], json!([])), json!(["count"]));
    assert_eq!(ours, theirs);
}
