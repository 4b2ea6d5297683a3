//! Tools in Rust.

use std::sync::atomic::{AtomicU64, Ordering};

use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewkit::{BoxError, Error, ModelReply, ToolCall, ToolDefinition, ToolResult, Toolset};
use crewtest::assert_has;

use crate::{offered, results, solo, worker};

struct Till(AtomicU64);

/// Takes a payment.
///
/// Use it once.
#[tool]
async fn charge(
    /// In cents.
    amount: u64,
    note: Option<String>,
    till: State<Till>,
    context: &RunContext,
) -> std::io::Result<String> {
    if amount == 0 {
        return Err(std::io::Error::other("nothing to charge"));
    }
    let total = till.0.fetch_add(amount, Ordering::SeqCst) + amount;
    Ok(format!("{} has taken {total} for {}", context.agent_role(), note.unwrap_or_default()))
}

#[tool(name = "first", description = "The first of a list.")]
fn head(items: &[u8]) -> Value {
    json!({ "first": items[0] })
}

#[test]
fn a_tool_is_described_by_its_doc_comments_and_arguments() {
    let tool = charge();

    assert_eq!((tool.name(), tool.description()), ("charge", "Takes a payment.\n\nUse it once."));
    assert_eq!(tool.parameters()["required"], json!(["amount"]));
    assert_eq!(tool.parameters()["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), ["amount", "note"]);
    assert_eq!(tool.parameters()["properties"]["amount"]["description"], "In cents.");
}

#[test]
fn errors_bad_arguments_and_panics_are_failed_calls() {
    let calls = [
        ("charge", json!({ "amount": 5, "note": "tea" })),
        ("charge", json!({ "amount": 0 })),
        ("charge", json!({ "amount": "five" })),
        ("first", json!({ "items": [7] })),
        ("first", json!({ "items": [] })),
    ];
    let model = ScriptedModel::new()
        .replies(ModelReply::calls(calls.map(|(name, arguments)| ToolCall::new(name, arguments))))
        .says("Done");
    let crew = solo(worker().llm(model.clone()).tools([charge, head])).state(Till(0.into())).build().unwrap();

    let output = crew.kickoff(()).state(Till(100.into())).wait().unwrap();

    let results = results(&model);
    assert_eq!(
        [&results[0], &results[1], &results[3]],
        ["Worker has taken 105 for tea", "Error: nothing to charge", r#"{"first":7}"#]
    );
    assert_has(&results[2], &["`amount` must be of type integer"]);
    assert_has(&results[4], &["panicked", "index out of bounds"]);
    assert_eq!(
        output.tasks[0].tool_calls.iter().map(|call| call.ok).collect::<Vec<_>>(),
        [true, false, false, true, false]
    );
}

#[test]
fn missing_state_is_found_before_any_request() {
    let model = ScriptedModel::new();

    assert_has(
        solo(worker().llm(model.clone()).tool(charge)).build().unwrap().kickoff(()).wait().unwrap_err(),
        &["`charge`", "Till", ".state("],
    );
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_tool_can_be_called_on_its_own() {
    assert_eq!(head().call(json!({ "items": [3] })).await.unwrap().json(), Some(&json!({ "first": 3 })));
    assert!(matches!(head().call(json!({ "items": [] })).await, Err(Error::Tool { .. })));
}

/// Offers one more tool after each call.
#[derive(Default)]
struct Growing(AtomicU64);

#[async_trait]
impl Toolset for Growing {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        Ok((0..=self.revision())
            .map(|n| ToolDefinition::new(format!("step{n}"), "", json!({ "type": "object" })))
            .collect())
    }

    async fn call(&self, name: &str, _: Value, _: &RunContext) -> ToolResult {
        self.0.fetch_add(1, Ordering::SeqCst);
        ToolResult::success(name)
    }

    fn revision(&self) -> u64 {
        self.0.load(Ordering::SeqCst)
    }
}

#[test]
fn a_toolset_of_your_own_can_change_and_a_tasks_tools_replace_it() {
    let model = ScriptedModel::new().calls("step0", json!({})).says("1").says("2");
    let crew =
        solo(worker().llm(model.clone()).toolset("steps", Growing::default())).task(Task::new("More.", "").tool(head));

    crew.build().unwrap().kickoff(()).wait().unwrap();

    assert_eq!([0, 1, 2].map(|request| offered(&model, request).join(" ")), ["step0", "step0 step1", "first"]);
}
