//! A tool call that no model asked for, as a flow's `tool` action makes. It passes the same filters, hooks and guards.

use serde_json::Value;
use tracing::Instrument;

use super::agent::Conversation;
use super::job::Job;
use super::{PlannedCrew, Run};
use crate::base::text::suggest;
use crate::plan::{Offer, OfferedTool};
use crate::step::{Backend, Segment, StepPath, Steps};
use crate::values::edition::Edition;
use crate::values::event::Event;
use crate::values::failure::Failure;
use crate::values::model::ToolCall;
use crate::values::output::TaskOutput;
use crate::values::spans;
use crate::values::tools::ToolResult;

pub struct LoneCall<'a> {
    /// The task that it is reported as.
    pub task: &'a str,
    /// By the source's own name for it. Without one, the source must have only one tool.
    pub tool: Option<&'a str>,
    pub arguments: Value,
}

/// Makes the call for the one agent of `crew`, within `turn`. A call that was not made gives an error result.
pub async fn call_alone<B: Backend>(
    steps: &Steps<'_, B>,
    turn: &StepPath,
    crew: PlannedCrew<'_>,
    LoneCall { task, tool, arguments }: LoneCall<'_>,
) -> Result<ToolResult, Failure> {
    let run = Run::new(steps, turn, crew);
    // The list of tools is stored beneath the call, so that it is kept for as long as the call is.
    let path = turn.child(Segment::Call(0));
    let job = Job::new(&run, path.clone(), task, 0, &[]);
    let agent = job.scope.role.to_owned();
    steps.report.emit(|run_id| Event::TaskStarted { run_id, task: task.to_owned(), agent: agent.clone() });
    let mut conversation = Conversation::open(&job).await?;
    conversation.edition = Edition::OF_LONE_CALLS;
    let call = match chosen(&conversation.offer, tool) {
        Ok(tool) => ToolCall::new(tool.definition.name(), arguments),
        Err(reason) => return Ok(ToolResult::error(reason)),
    };
    let result = conversation.run_call(path, &call, None).instrument(spans::tool(&call)).await?.result;
    if !result.is_error() {
        let raw = result.text().to_owned();
        let output =
            TaskOutput { name: task.to_owned(), agent, raw, json: result.json().cloned(), ..TaskOutput::default() };
        steps.report.emit(|run_id| Event::TaskFinished { run_id, output });
    }
    Ok(result)
}

fn chosen<'o>(offer: &'o Offer, name: Option<&str>) -> Result<&'o OfferedTool, String> {
    if let Some(source) = offer.unavailable.first() {
        return Err(format!("{} is unavailable: {}", source.label, source.reason));
    }
    let names = || offer.tools.iter().map(|tool| tool.own_name.as_str());
    match (name, offer.tools.as_slice()) {
        (None, [only]) => Ok(only),
        (None, _) => {
            Err(format!("`ref` does not name one tool\n  fix: {}", suggest("", names(), "write TOOLSET/TOOL")))
        }
        (Some(name), tools) => tools.iter().find(|tool| tool.own_name == name).ok_or_else(|| {
            let fix = suggest(name, names(), "see `crew mcp list`");
            format!("there is no such tool, or a filter hides it\n  fix: {fix}")
        }),
    }
}
