//! User code that steps into a run.

use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::base::panics::catch_panic;
use crewcore::step::Hook;
use crewcore::values::context::RunContext;
use crewcore::values::failure::{Failure, refusal};
use crewcore::values::model::{ModelReply, ModelRequest, ToolCall};
use crewcore::values::output::CrewOutput;
use crewcore::values::scope::TaskBrief;
use crewcore::values::tools::ToolResult;
use serde_json::Value;

use crate::Inputs;

/// What a hook returns. An error, or a panic, is a refusal.
pub type HookResult = Result<(), BoxError>;

/// Code that runs before and after each step of a run, and may observe it, change it or refuse it.
///
/// Implement the methods that you need. A refused tool call or result is reported to the model, and the run goes on.
/// Any other refusal ends the run with [`Failure::Refused`](crate::Failure::Refused).
///
/// ```
/// use crewkit::prelude::*;
///
/// struct ReadOnly;
///
/// #[async_trait]
/// impl Hooks for ReadOnly {
///     async fn before_tool(&self, _: &RunContext, tool: &str, _: &mut Value) -> HookResult {
///         if tool.contains("write") { Err("nothing may be written today".into()) } else { Ok(()) }
///     }
/// }
///
/// let builder = Crew::builder().hooks(ReadOnly);
/// ```
#[async_trait]
#[allow(unused_variables)]
pub trait Hooks: Send + Sync {
    /// Before the inputs are filled in. The crew's defaults are among them.
    async fn before_kickoff(&self, context: &RunContext, inputs: &mut Inputs) -> HookResult {
        Ok(())
    }

    /// After a run has completed and its servers are stopped.
    async fn after_kickoff(&self, context: &RunContext, output: &mut CrewOutput) -> HookResult {
        Ok(())
    }

    /// Before an agent takes up a task.
    async fn before_task(&self, context: &RunContext, brief: &mut TaskBrief) -> HookResult {
        Ok(())
    }

    /// Before an answer is reported, written and passed on. A typed answer that is changed is checked again.
    async fn after_task(&self, context: &RunContext, answer: &mut String) -> HookResult {
        Ok(())
    }

    /// Before each model request. A change holds for this request alone.
    async fn before_model(&self, context: &RunContext, request: &mut ModelRequest) -> HookResult {
        Ok(())
    }

    /// After each model reply. Its text has already been streamed as events.
    async fn after_model(&self, context: &RunContext, reply: &mut ModelReply) -> HookResult {
        Ok(())
    }

    /// Before each tool call. `tool` is the name that the model sees.
    async fn before_tool(&self, context: &RunContext, tool: &str, arguments: &mut Value) -> HookResult {
        Ok(())
    }

    /// After each tool call that was made, before the model or any listener sees the result.
    async fn after_tool(&self, context: &RunContext, call: &ToolCall, result: &mut ToolResult) -> HookResult {
        Ok(())
    }
}

/// Passes `hook` to each of `all` in turn, until one refuses.
pub(crate) async fn run(all: &[Arc<dyn Hooks>], context: &RunContext, mut hook: Hook<'_>) -> Result<(), String> {
    for hooks in all {
        consent(match &mut hook {
            Hook::BeforeKickoff(inputs) => hooks.before_kickoff(context, inputs),
            Hook::AfterKickoff(output) => hooks.after_kickoff(context, output),
            Hook::BeforeTask(brief) => hooks.before_task(context, brief),
            Hook::AfterTask(answer) => hooks.after_task(context, answer),
            Hook::BeforeModel(request) => hooks.before_model(context, request),
            Hook::AfterModel(reply) => hooks.after_model(context, reply),
            Hook::BeforeTool(tool, arguments) => hooks.before_tool(context, tool, arguments),
            Hook::AfterTool(call, result) => hooks.after_tool(context, call, result),
        })
        .await?;
    }
    Ok(())
}

pub(crate) async fn before_kickoff(
    all: &[Arc<dyn Hooks>],
    context: &RunContext,
    inputs: &mut Inputs,
) -> Result<(), Failure> {
    for hooks in all {
        consent(hooks.before_kickoff(context, inputs)).await.map_err(|reason| refusal("the kickoff", reason))?;
    }
    Ok(())
}

pub(crate) async fn after_kickoff(
    all: &[Arc<dyn Hooks>],
    context: &RunContext,
    mut output: CrewOutput,
) -> Result<CrewOutput, Failure> {
    for hooks in all {
        consent(hooks.after_kickoff(context, &mut output)).await.map_err(|reason| refusal("the output", reason))?;
    }
    Ok(output)
}

async fn consent(hook: impl Future<Output = HookResult>) -> Result<(), String> {
    catch_panic(hook).await?.map_err(|refusal| refusal.to_string())
}
