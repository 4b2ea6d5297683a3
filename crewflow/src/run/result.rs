//! What an output stands for when it is shown: as the run's result, to a person, or as a label.
//!
//! Outputs are plain data, so those of agents, crews and feedback are known by their keys.

use crewcore::base::json;
use crewcore::base::secrets::Secrets;
use serde_json::Value;

use crate::expression::{kind_of, shown};
use crate::spec::event_of;

fn has_keys(output: &Value, keys: &[&str]) -> bool {
    keys.iter().all(|key| output.get(key).is_some())
}

fn is_an_answer(output: &Value) -> bool {
    has_keys(output, &["raw", "json", "agent_role", "usage_metrics"])
        || has_keys(output, &["raw", "json", "tasks_output"])
}

/// The output's text, and its JSON unless it is only text.
pub(super) fn of(output: &Value) -> (String, Option<Value>) {
    match output {
        _ if has_keys(output, &["output", "feedback", "outcome", "method_name"]) => of(&output["output"]),
        _ if is_an_answer(output) => {
            (of(&output["raw"]).0, Some(output["json"].clone()).filter(|json| !json.is_null()))
        }
        Value::Null => (String::new(), None),
        Value::String(text) => (text.clone(), None),
        _ => {
            let json = cut_down(output);
            (json::to_text(&json), Some(json))
        }
    }
}

fn cut_down(output: &Value) -> Value {
    match output {
        _ if is_an_answer(output) => output[if output["json"].is_null() { "raw" } else { "json" }].clone(),
        Value::Array(items) => items.iter().map(cut_down).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), cut_down(field))).collect(),
        _ => output.clone(),
    }
}

/// A router's label, spelt as `emit` has it. Null routes nowhere.
pub(super) fn label(output: &Value, emit: Option<&[String]>, secrets: &Secrets) -> Result<Option<String>, String> {
    let text = match output {
        Value::Null => return Ok(None),
        Value::Array(_) | Value::Object(_) if !is_an_answer(output) => {
            let fault = format!("it is a router, and gave {}, which is {}", shown(output, secrets), kind_of(output));
            return Err(format!("{fault}\n  fix: give the text of one label"));
        }
        _ => of(output).0,
    };
    let Some(emit) = emit else { return Ok(Some(text.trim().to_owned()).filter(|label| !label.is_empty())) };
    let known = emit.iter().find(|label| event_of(label) == event_of(text.trim()));
    known.cloned().map(Some).ok_or_else(|| {
        let fix = crewcore::base::text::suggest(&text, emit.iter().map(String::as_str), "add it to `emit`");
        format!("it gave the label {}, which is not in its `emit`\n  fix: {fix}", shown(&text.as_str().into(), secrets))
    })
}

/// A failure as `on_error` passes it on, without the advice that was meant for the flow's author.
pub(super) fn error_text(reason: &str, secrets: &Secrets) -> String {
    secrets.scrub(reason.split("\n  fix: ").next().unwrap_or_default()).into_owned()
}
