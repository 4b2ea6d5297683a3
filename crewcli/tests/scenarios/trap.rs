//! The model, hooks and tool of the scenarios' crew. Each counts its passes, and one of them goes wrong at first.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crewkit::prelude::*;
use crewkit::{BoxError, Message, Model, ModelError, ModelErrorKind, ModelReply, ModelRequest, TaskBrief};
use crewkit::{TextStream, ToolCall, ToolDefinition, ToolResult, Toolset};
use tokio::sync::Notify;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trap {
    Fail,
    /// The run is killed while it is there.
    Hang,
    /// It takes longer than its agent may.
    Overrun,
    SayNothing,
    OnlyAnnounce,
}

/// Where it is, what it does, and how often it has yet to spring.
type SetTrap = (&'static str, Trap, usize);

#[derive(Clone, Default)]
pub struct Traps {
    trap: Arc<Mutex<Option<SetTrap>>>,
    passed: Arc<Mutex<BTreeMap<&'static str, usize>>>,
    pub is_hanging: Arc<Notify>,
}

impl Traps {
    pub fn none() -> Self {
        Self::default()
    }

    pub fn at(point: &'static str, trap: Trap) -> Self {
        // A model is nudged twice before its task gives up.
        let times = if matches!(trap, Trap::SayNothing | Trap::OnlyAnnounce) { 3 } else { 1 };
        Self { trap: Arc::new(Mutex::new(Some((point, trap, times)))), ..Self::default() }
    }

    /// How often each point was passed. The two that are no steps, and so may be passed again, are left out.
    pub fn passed(&self) -> BTreeMap<&'static str, usize> {
        let mut passed = self.passed.lock().unwrap().clone();
        passed.retain(|point, _| !["list tools", "before model"].contains(point));
        passed
    }

    fn sprung(&self, point: &'static str) -> Option<Trap> {
        if let Some((at, trap, times @ 1..)) = &mut *self.trap.lock().unwrap()
            && *at == point
        {
            *times -= 1;
            return Some(*trap);
        }
        *self.passed.lock().unwrap().entry(point).or_default() += 1;
        None
    }

    pub fn pass_now(&self, point: &'static str) -> Result<(), String> {
        self.sprung(point).map_or(Ok(()), |_| Err(format!("trapped at {point}")))
    }

    async fn pass(&self, point: &'static str) -> Result<Option<Trap>, BoxError> {
        match self.sprung(point) {
            Some(Trap::Fail) => Err(format!("trapped at {point}").into()),
            Some(Trap::Hang) => {
                self.is_hanging.notify_one();
                std::future::pending().await
            }
            Some(Trap::Overrun) => std::future::pending().await,
            other => Ok(other),
        }
    }

    async fn pass_if(&self, applies: bool, point: &'static str) -> HookResult {
        if applies { self.pass(point).await.map(drop) } else { Ok(()) }
    }
}

#[async_trait]
impl Model for Traps {
    async fn complete(&self, request: &ModelRequest, _: &TextStream<'_>) -> Result<ModelReply, ModelError> {
        let is = |words: &str| request.system.contains(words);
        let call = |tool: &str, arguments: Value| ModelReply::calls([ToolCall::new(tool, arguments)]);
        let (point, reply) = match request.messages.iter().filter(|message| matches!(message, Message::Tool(_))).count()
        {
            _ if is("Planner") => ("plan", ModelReply::text(r#"{"work": "Do it.", "close": "End it."}"#)),
            _ if is("one rule") => ("judge", ModelReply::text(r#"{"approved": true}"#)),
            _ if is("Critic") => ("review", ModelReply::text(r#"{"approved": true}"#)),
            _ if is("Helper") => ("coworker", ModelReply::text("Helped.")),
            _ if is("Closer") => ("last", ModelReply::text("Closed.")),
            0 => ("call", call("send", json!({}))),
            1 => ("delegate", call("delegate_work_to_coworker", json!({ "coworker": "Helper", "task": "Help." }))),
            _ => ("answer", ModelReply::text("Done.")),
        };
        match self.pass(point).await {
            Err(error) => Err(ModelError::new(ModelErrorKind::Rejected, error.to_string())),
            Ok(Some(Trap::SayNothing)) => Ok(ModelReply::text("")),
            Ok(Some(_)) => Ok(ModelReply::text("Let me call the send tool.")),
            Ok(None) => Ok(reply),
        }
    }
}

#[async_trait]
impl Hooks for Traps {
    async fn before_task(&self, context: &RunContext, _: &mut TaskBrief) -> HookResult {
        self.pass_if(context.agent_name() == "boss", "before task").await
    }

    async fn after_task(&self, context: &RunContext, _: &mut String) -> HookResult {
        self.pass_if(context.agent_name() == "boss", "after task").await
    }

    async fn before_model(&self, context: &RunContext, _: &mut ModelRequest) -> HookResult {
        self.pass_if(context.agent_name() == "boss", "before model").await
    }

    async fn after_model(&self, _: &RunContext, reply: &mut ModelReply) -> HookResult {
        self.pass_if(reply.text == "Done.", "after model").await
    }

    async fn before_tool(&self, _: &RunContext, tool: &str, _: &mut Value) -> HookResult {
        self.pass_if(tool == "send", "before tool").await
    }

    async fn after_tool(&self, _: &RunContext, call: &ToolCall, _: &mut ToolResult) -> HookResult {
        self.pass_if(call.name == "send", "after tool").await
    }
}

#[async_trait]
impl Toolset for Traps {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        self.pass("list tools").await?;
        Ok(vec![ToolDefinition::new("send", "Sends a letter.", json!({ "type": "object" }))])
    }

    async fn call(&self, _: &str, _: Value, _: &RunContext) -> ToolResult {
        self.pass("tool")
            .await
            .map_or_else(|error| ToolResult::error(error.to_string()), |_| ToolResult::success("sent"))
    }
}
