//! The kinds of request.

mod code;
mod flow;
mod knowledge;
mod materials;
mod model;
mod tools;

use serde::de::Error;
use serde_json::Value;

pub use code::{HookPoint, RunCondition, RunGuardrail, RunHook, WriteOutput};
pub use flow::{DropSteps, Invocation, NamedCall, RunOnce, RunStep, StepOutcome};
pub use knowledge::{RankByMeaning, ReadInputFile, Remember, Retrieve};
pub use materials::{ReadPrompt, ReadResource};
pub use model::CallModel;
pub use tools::{CallTool, ListTools, ToolOutcome};

use super::request::Request;

/// Only the list below implements this, so a request that another process could not read does not compile.
pub trait Listed {
    /// Its name between processes.
    const NAME: &'static str;
}

/// What is done with a request that came from another process, whatever its kind.
#[allow(async_fn_in_trait)]
pub trait Handler {
    type Output;

    async fn handle<R: Request>(self, request: R) -> Self::Output;
}

macro_rules! list {
    ($($name:literal => $request:ident,)*) => {
        $(impl Listed for $request<'_> {
            const NAME: &'static str = $name;
        })*

        /// Reads `request` as the kind called `name`, and passes it to `handler`.
        pub async fn dispatch<H: Handler>(name: &str, request: Value, handler: H) -> serde_json::Result<H::Output> {
            match name {
                $($name => Ok(handler.handle(serde_json::from_value::<$request<'static>>(request)?).await),)*
                _ => Err(serde_json::Error::custom(format!("there is no request `{name}`"))),
            }
        }
    };
}

list! {
    "model" => CallModel,
    "list_tools" => ListTools,
    "tool" => CallTool,
    "resource" => ReadResource,
    "prompt" => ReadPrompt,
    "hook" => RunHook,
    "guardrail" => RunGuardrail,
    "condition" => RunCondition,
    "write" => WriteOutput,
    "flow_step" => RunStep,
    "once" => RunOnce,
    "drop_steps" => DropSteps,
    "retrieve" => Retrieve,
    "remember" => Remember,
    "input_file" => ReadInputFile,
    "rank" => RankByMeaning,
}
