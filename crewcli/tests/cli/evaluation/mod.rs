//! `crew eval`.

mod adding;
mod checks;
mod reports;
mod resuming;

use crewtest::{MockModel, Project, Ran};
use serde_json::{Value, json};

use crate::{crew, each};

fn eval(project: &Project, model: &MockModel, flags: &[&str]) -> Ran {
    Ran::of(crew(project, &["eval"]).args(flags).envs(model.variables()))
}

/// A case for the desk.
fn case(message: &str, expect: Value) -> Value {
    json!({ "inputs": { "message": message }, "expect": expect })
}

/// The outcome of each case's first trial, with the first model.
fn outcomes(report: &Value) -> Value {
    let trials = each(&report["models"][0]["cases"], "trials");
    trials.as_array().unwrap().iter().map(|trials| trials[0]["outcome"].clone()).collect()
}
