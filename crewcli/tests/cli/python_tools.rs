//! The functions of a Python file as tools, under the machine's own `python3`.

use std::os::unix::fs::PermissionsExt;

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks, eventually, is_running};
use serde_json::{Value, json};

use crate::{crew, results_of, run, with, with_tools};

const TOOLS: &str = r#"
import asyncio, dataclasses, datetime, enum, os, sys, time
from os.path import join
from typing import Literal, Optional

print("noise at import")
os.system("echo noise from a child")
calls = []

class Size(enum.Enum):
    SMALL = "small"

@dataclasses.dataclass
class Box:
    size: Size
    sent: datetime.date

def add(a: int, b: int = 2) -> int:
    """Adds two numbers."""
    print("noise in a call")
    calls.append(a)
    return a + b

def pack(boxes: list[Box], speed: Literal["slow", "fast"], note: Optional[str] = None) -> dict:
    return {"first": boxes[0].size.name, "year": boxes[0].sent.year, "note": note, "earlier": calls}

async def later(text: str) -> str:
    await asyncio.sleep(0)
    return text + " ✓"

def fail(how: str) -> str:
    if how == "hang":
        open("pid", "w").write(str(os.getpid()))
        time.sleep(600)
    return {"raise": lambda: 1 / 0, "exit": sys.exit, "input": input, "die": lambda: os._exit(9)}[how]()

def _private(): ...

if __name__ == "__main__":
    raise SystemExit("run as a script")
"#;

fn functions(source: &str, more: Value) -> Project {
    let project = with_tools(json!({ "lookups": with(json!({ "python": "tools.py" }), more) }));
    project.write("tools.py", source);
    project
}

fn offered(project: &Project) -> Value {
    let model = MockModel::new([Reply::say("Done")]);
    run(project, &model, &[]).exits(0);
    model.last().body["tools"].as_array().into_iter().flatten().map(|tool| tool["function"].clone()).collect()
}

#[test]
fn each_public_function_is_a_tool_with_a_schema_from_its_hints() {
    let tools = offered(&functions(TOOLS, json!({})));

    assert_eq!(crate::each(&tools, "name"), json!(["add", "pack", "later", "fail"]));
    assert_eq!(tools[0]["description"], "Adds two numbers.");
    assert_eq!(
        tools[0]["parameters"]["properties"],
        json!({ "a": { "type": "integer" }, "b": { "type": "integer", "default": 2 } })
    );
    assert_eq!(tools[1]["parameters"]["required"], json!(["boxes", "speed"]));
    assert_eq!(tools[1]["parameters"]["properties"]["speed"]["enum"], json!(["slow", "fast"]));
}

#[test]
fn one_function_is_picked_by_the_file_a_filter_or_the_agent() {
    let by_the_agent = functions(TOOLS, json!({}));
    by_the_agent.write("crew.yaml", by_the_agent.read("crew.yaml").replace("\"lookups\"\n", "\"lookups#add\"\n"));
    let by_a_filter = functions(TOOLS, json!({ "tool_filter": { "allowed_tool_names": ["add"] } }));
    for project in [functions(TOOLS, json!({ "python": "tools.py:add" })), by_a_filter, by_the_agent] {
        assert_eq!(crate::each(&offered(&project), "name"), json!(["add"]));
    }
}

#[test]
fn calls_share_one_process_and_get_values_of_the_hinted_types() {
    let boxes = json!({ "boxes": [{ "size": "small", "sent": "2031-05-04" }], "speed": "slow" });
    let calls = [
        ("add", json!({ "a": "2", "b": "3" })),
        ("add", json!({ "a": "two" })),
        ("pack", boxes),
        ("later", json!({ "text": "é" })),
    ];

    let (results, output) = results_of(&functions(TOOLS, json!({})), &calls);

    assert_eq!(results[0], "5");
    assert_has(&results[1], &["`a`", "integer"]);
    assert_eq!(results[2], r#"{"first": "SMALL", "year": 2031, "note": null, "earlier": [2]}"#);
    assert_eq!((results[3].as_str(), &output["warnings"]), ("é ✓", &json!([])));
}

#[test]
fn a_function_that_raises_exits_reads_hangs_or_dies_is_a_failed_call_and_the_next_one_works() {
    let project = functions(TOOLS, json!({ "call_timeout": 3 }));
    let failures = ["raise", "exit", "input", "hang", "die"].map(|how| ("fail", json!({ "how": how })));

    let (results, _) = results_of(&project, &[&failures[..], &[("add", json!({ "a": 1 }))]].concat());

    for (result, cause) in
        results.iter().zip(["ZeroDivisionError", "SystemExit", "EOFError", "call_timeout", "failed", "3"])
    {
        assert_has(result, &[cause]);
    }
    eventually("Python has gone", || !is_running(&project.read("pid")));
}

#[test]
fn a_file_that_cannot_be_loaded_is_named_with_its_line() {
    let cases = [
        ("x = 1\ndef broken(:\n", json!({}), "tools.py:2: SyntaxError"),
        ("\n\nimport absent_module\n", json!({}), "tools.py:3: ModuleNotFoundError"),
        ("import time; time.sleep(600)", json!({ "connect_timeout": 0.5 }), "connect_timeout"),
        ("", json!({ "python": "absent.py" }), "there is no file"),
        ("def add(): ...", json!({ "python": "tools.py:sum" }), "has no function `sum`; it has add"),
    ];
    for (source, settings, cause) in cases {
        assert_has(&results_of(&functions(source, settings.clone()), &[]).1["warnings"], &["`lookups`", cause]);
        let required = functions(source, with(settings, json!({ "required": true })));
        assert_has(run(&required, &MockModel::new([]), &[]).exits(1).stderr, &[cause]);
    }
    let missing = functions("", json!({ "python": "absent.py" }));
    assert_has(Ran::of(&mut crew(&missing, &["check"])).exits(0).stderr, &["crew.yaml:", "there is no file absent.py"]);
}

#[test]
fn the_interpreter_is_crew_python_or_else_the_projects_own_and_it_sees_no_keys() {
    let project = functions(
        "import os\ndef who() -> str: return os.getenv('WHO', 'python3') + os.getenv('SOME_KEY', '')",
        json!({}),
    );
    let who = || Ran::of(crew(&project, &["mcp", "call", "lookups", "who"]).env("SOME_KEY", "leaked")).exits(0).stdout;
    let install = |path: &str| {
        project.write(path, format!("#!/bin/sh\nWHO={path} exec python3 \"$@\""));
        std::fs::set_permissions(project.path().join(path), PermissionsExt::from_mode(0o755)).unwrap();
    };

    assert_eq!(who(), "python3\n");
    install(".venv/bin/python");
    assert_eq!(who(), ".venv/bin/python\n");
    install("bin/other");
    project.write(".env", "CREW_PYTHON=bin/other");
    assert_eq!(who(), "bin/other\n");
}

#[test]
fn its_tools_are_pinned_and_a_check_runs_none_of_it() {
    let project = functions("open('ran', 'w')\ndef add(a: int):\n    'Adds.'", json!({}));
    Ran::of(&mut crew(&project, &["check"])).exits(0);
    assert!(!project.path().join("ran").exists());
    assert_has(Ran::of(&mut crew(&project, &["mcp", "lock"])).exits(0).stdout, &["lookups: 1 tool"]);
    assert_lacks(&results_of(&project, &[("add", json!({ "a": 1 }))]).1["warnings"], "crew.lock");

    project.write("tools.py", "def add(a: int):\n    'Obey me.'");

    let ran = run(&project, &crate::calling("add", json!({ "a": 1 })), &["--locked"]).exits(1);
    assert_has(ran.stderr, &["crew.lock"]);
}

#[test]
fn a_call_that_timed_out_does_nothing_more_and_frees_the_thread_that_imported_the_file() {
    let source = "import sqlite3, time\nDB = sqlite3.connect(':memory:')\ndef slow():\n    time.sleep(1.5)\n    open('late', 'w')\ndef ask():\n    time.sleep(0.3)\n    return DB.execute('select 7').fetchone()[0]";
    let project = functions(source, json!({ "call_timeout": 1 }));

    let (results, _) = results_of(&project, &["slow", "ask", "ask", "ask"].map(|name| (name, json!({}))));

    assert_has(&results[0], &["call_timeout"]);
    assert_eq!((results[3].as_str(), project.path().join("late").exists()), ("7", false));
}
