//! The examples of tools that have no server, one of which is a real FastAPI app.

use std::path::{Path, PathBuf};

use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::{Value, json};

use crate::{Listening, crew, installed};

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(name)
}

/// The results of these calls, in a run of the example.
fn results(name: &str, shop_url: &str, calls: &[(&str, Value)]) -> Vec<String> {
    let calls = calls.iter().map(|(tool, arguments)| Reply::call(tool, arguments.clone()));
    let (project, model) = (Project::empty(), MockModel::new(calls.chain([Reply::say("Done")])));
    let mut command = crew(&project, &["run", "--no-journal"]);
    Ran::of(command.arg(example(name)).envs(model.variables()).env("SHOP_URL", shop_url)).exits(0);
    model.last().results().into_iter().map(str::to_owned).collect()
}

#[test]
fn a_shell_script_and_a_python_function() {
    assert_eq!(results("shell_tool", "", &[("stock", json!({ "item": "rope" }))]), ["rope: 112 in stock"]);
    assert_eq!(results("python_tool", "", &[("postage", json!({ "kilograms": 2 }))]), ["7.00 euros"]);
}

#[test]
fn a_fastapi_app_by_its_own_document() {
    let project = Project::empty();
    let mut command = project.command("sh");
    command.args(["-c", "exec \"$0\" -B -m uvicorn shop:app --port $PORT"]).arg(installed("venv/bin/python"));
    let shop = Listening::start(command.current_dir(example("openapi_tool")));
    let calls = [
        ("shop_refund", json!({ "number": 1042, "amount": 20 })),
        ("shop_refund", json!({ "number": 1042, "amount": 200 })),
        ("shop_get_order", json!({ "number": 7 })),
        ("shop_get_order", json!({ "number": 1042 })),
    ];

    let results = results("openapi_tool", &shop.origin, &calls);

    assert_has(&results[1], &["approval"]);
    assert_has(&results[2], &["HTTP 404", "There is no such order."]);
    assert_eq!(results[3], r#"{"carrier":"Heron Post","arrives":"Thursday","refunded":20.0}"#);
}
