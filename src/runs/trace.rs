//! A run as one page. The template escapes every value, and the page's own policy allows no script or request.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::base::text::{self, visit_name};
use crewcore::step::{Kind, Record, StepPath};
use minijinja::value::Serde;
use serde_json::{Value, json};

use crate::journal::{History, unusable};
use crate::{Result, Run, Runs};

impl Runs {
    pub(crate) async fn trace(&self, run_id: &str) -> Result<String> {
        let (summary, history) = self.history(run_id).await?;
        page(&Run::of(summary, &history), &history)
    }
}

pub(crate) fn page(Run { summary: run, inputs, output, .. }: &Run, past: &History) -> Result<String> {
    let hidden = [Kind::ToolList, Kind::Timeout, Kind::Value, Kind::Code, Kind::Finish, Kind::FailedAttempt];
    let is_shown = |(_, step): &(_, &Record)| !hidden.contains(&step.kind);
    let mut steps: Vec<_> = past.log.records().filter(is_shown).collect();
    steps.sort_by_key(|(_, step)| step.span.map(|(began, _)| began));
    let finishes: Vec<_> = past.log.records().filter(|(_, step)| step.kind == Kind::Finish).collect();
    let length = steps.iter().chain(&finishes).filter_map(|(_, step)| Some(step.span?.1)).max().unwrap_or_default();
    let path: Vec<_> = finishes.iter().filter_map(|(path, finish)| visit(path, finish, length)).collect();
    let state = output.state.as_ref().map(|state| format!("{:#}", json!(state)));

    let mut places = BTreeMap::new();
    let mut tasks = Vec::<(&str, Vec<_>)>::new();
    let mut conversations = BTreeSet::new();
    for (path, step) in steps {
        let place = *places.entry(&step.task).or_insert(tasks.len());
        tasks.extend((place == tasks.len()).then(|| (step.task.as_str(), Vec::new())));
        let is_first_turn = step.kind == Kind::Model && conversations.insert(path.conversation());
        let mut row = if step.kind == Kind::Model { turn(path, step, past, is_first_turn) } else { call(step) };
        row["id"] = json!(path);
        row["agent"] = json!(step.agent);
        row["bar"] = bar(step.span.unwrap_or_default(), length);
        tasks[place].1.push((step, row));
    }
    let outputs: BTreeMap<_, _> = output
        .tasks
        .iter()
        .flat_map(|task| task.items.iter().chain([task]))
        .map(|task| (task.name.as_str(), task))
        .collect();
    let task = |(name, rows): (&str, Vec<(&Record, Value)>)| {
        let spans = || rows.iter().filter_map(|(step, _)| step.span);
        let span = spans().map(|span| span.0).min().zip(spans().map(|span| span.1).max());
        let tokens: u64 =
            rows.iter().filter_map(|(_, row)| row["usage"]["total_tokens"].as_u64()).fold(0, u64::saturating_add);
        let steps: Vec<_> = rows.iter().map(|(_, row)| row).collect();
        json!({ "name": name, "bar": bar(span.unwrap_or_default(), length), "tokens": tokens, "steps": steps, "output": outputs.get(name), "is_a_task": rows.iter().any(|(step, _)| !step.agent.is_empty()) })
    };
    let questions: Vec<_> = output.questions.iter().map(ToString::to_string).collect();
    let decisions: Vec<_> = output.decisions.iter().map(ToString::to_string).collect();
    let tasks: Vec<_> = tasks.into_iter().map(task).collect();
    let values = json!({ "run": run, "output": output, "inputs": inputs, "decisions": decisions, "questions": questions, "time": time(length), "tasks": tasks, "path": path, "state": state });

    let mut jinja = minijinja::Environment::new();
    jinja.set_auto_escape_callback(|_| minijinja::AutoEscape::Html);
    jinja.render_str(include_str!("trace.html"), Serde(&values)).map_err(unusable)
}

fn visit(path: &StepPath, finish: &Record, length: u64) -> Option<Value> {
    let (method, number) = path.visit()?;
    let shown = |key: &str| finish.outcome.get(key).map(|value| format!("{value:#}"));
    Some(json!({
        "name": visit_name(method, number), "label": finish.outcome["label"], "failed": finish.outcome["has_failed"],
        "bar": bar(finish.span.unwrap_or_default(), length),
        "parts": [("Output", shown("output")), ("Changes to the state", shown("changes"))],
    }))
}

/// After a conversation's first turn, only what is new in the prompt is shown.
fn turn(path: &StepPath, step: &Record, past: &History, is_first: bool) -> Value {
    let added = |index: usize| Some(past.texts.get(past.first_text(path)? + index)?.add.clone());
    let text = |index| if is_first { past.text(path, index) } else { added(index).unwrap_or_default() };
    let reply = &step.outcome["Ok"];
    let calls = reply["tool_calls"].as_array().into_iter().flatten();
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let calls: String =
        calls.map(|call| format!("\n→ {} {}", plain(&call["name"]), plain(&call["arguments"]))).collect();
    let said = reply["text"].as_str().or(step.outcome["Err"]["message"].as_str()).unwrap_or_default();
    let prompt = if is_first { "Prompt" } else { "Prompt, from where it changed" };
    let parts = [("Persona and tools", text(0)), (prompt, text(1)), ("Reply", format!("{said}{calls}"))];
    json!({ "kind": "model", "title": "model turn", "model": reply["model"], "failed": step.failed, "usage": reply["usage"], "parts": parts })
}

fn call(step: &Record) -> Value {
    let outcome = step.outcome.get("Ok").unwrap_or(&step.outcome);
    let result = outcome["text"].as_str().or(outcome.as_str()).map_or_else(|| format!("{outcome:#}"), str::to_owned);
    let (kind, title) = match step.kind {
        Kind::Tool => ("tool", step.request["tool"].as_str().unwrap_or_default()),
        Kind::Material => {
            let own =
                ["retrieve", "remember", "attach", "rank"].into_iter().find(|key| step.request.get(key).is_some());
            ("tool", own.unwrap_or("prompt or resource"))
        }
        Kind::Approval => ("person", "approval"),
        Kind::Review => ("person", "review"),
        _ => ("tool", "step"),
    };
    let asked = step.request.get("arguments").filter(|_| step.kind == Kind::Tool).unwrap_or(&step.request);
    let parts = [("Request", format!("{asked:#}")), ("Result", result)];
    json!({ "kind": kind, "title": title, "failed": step.failed || outcome["is_error"] == true, "parts": parts })
}

fn bar((began, ended): (u64, u64), length: u64) -> Value {
    let percent = |milliseconds: u64| format!("{:.2}", milliseconds as f64 * 100.0 / length.max(1) as f64);
    let lasted = ended.saturating_sub(began);
    json!({ "left": percent(began), "width": percent(lasted), "time": time(lasted) })
}

fn time(milliseconds: u64) -> String {
    text::time(std::time::Duration::from_millis(milliseconds))
}
