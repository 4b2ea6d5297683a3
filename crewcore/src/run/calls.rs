//! The tool calls of one turn: checked, run together, and answered in order.

use serde_json::Value;
use tracing::Instrument;

use super::agent::Conversation;
use super::job::Job;
use super::join_in_order;
use super::repeats::Exchange;
use crate::effects::{CallTool, Draw, EffectId, Effects, Hook, ToolOutcome};
use crate::event::Event;
use crate::failure::Failure;
use crate::model::{Message, ModelReply, ToolCall, ToolMessage};
use crate::person::Approval;
use crate::spec::NameLists;
use crate::text::{excerpt, head, nearest};
use crate::tools::{OfferedTool, ToolDefinition, ToolResult, drop_unwanted_nulls};
use crate::{prompts, spans};

const MAX_CALLS_IN_A_TURN: usize = 128;

impl<E: Effects> Conversation<'_, E> {
    /// Runs the calls of `reply`, and adds it and their results to the conversation.
    pub(super) async fn run_calls(&mut self, turn: &EffectId, mut reply: ModelReply) -> Result<Vec<Exchange>, Failure> {
        let last = reply.tool_calls.len() - 1;
        let runs = reply.tool_calls.iter().enumerate().map(|(index, call)| {
            let flaw = flaw(call, index, reply.truncated && index == last);
            self.run_call(turn.child("call", index), call, flaw).instrument(spans::tool(call))
        });
        let results = join_in_order(runs).await;

        let could_read_more = self.long_results.any();
        let mut exchanges = Vec::new();
        let mut answers = Vec::new();
        for (call, result) in reply.tool_calls.iter_mut().zip(results) {
            let (result, used_tools) = result?;
            self.used_tools.extend(used_tools);
            if let Some(search) = self.search.as_mut().filter(|_| call.name == prompts::TOOL_SEARCH) {
                search.load(&self.offer, &call.arguments);
            }
            exchanges.push(Exchange::new(call, &result));
            let result = self.for_model(&call.name, result);
            answers.push(Message::Tool(ToolMessage { call_id: call.id.clone(), name: call.name.clone(), result }));
            // Providers refuse a history that holds broken arguments.
            if !call.arguments.is_object() {
                call.arguments = Value::Object(serde_json::Map::new());
            }
        }
        self.request.messages.push(Message::Assistant(reply));
        self.request.messages.extend(answers);
        if self.long_results.any() != could_read_more || self.search.is_some() {
            self.show_tools();
        }
        Ok(exchanges)
    }

    /// The result, and the names of the tools that succeeded for it.
    async fn run_call(
        &self,
        id: EffectId,
        asked: &ToolCall,
        flaw: Option<String>,
    ) -> Result<(ToolResult, Vec<String>), Failure> {
        let Job { effects, scope, .. } = *self.job;
        let (tool, is_delegation) = (self.offer.find(&asked.name), self.job.is_delegation(asked));
        let mut call = asked.clone();
        let mut clearance = flaw.map_or(Ok(false), Err);
        if clearance.is_ok() && (tool.is_some() || is_delegation) {
            clearance = self.clear(&id, tool, &mut call).await;
        }
        if clearance.is_ok() && tool.is_some() {
            effects.draw(&id.step("budget"), Draw::ToolCall).await?;
        }
        let (task, event_id, name) = (scope.task.to_owned(), id.as_str().to_owned(), call.name.clone());
        let (agent, arguments) = (scope.role.to_owned(), call.arguments.clone());
        effects.emit(Event::ToolStarted { task: task.clone(), agent, id: event_id.clone(), name, arguments });

        let (ToolOutcome { mut result, elapsed }, used_tools) = match (&clearance, tool) {
            (Err(refusal), _) => (ToolResult::error(refusal).into(), Vec::new()),
            (Ok(_), Some(tool)) => self.call_offered(&id, tool, &call).await,
            (Ok(_), None) if is_delegation => self.call_coworker(&id, &call).await?,
            (Ok(_), None) => (self.call_own(&call).into(), Vec::new()),
        };

        if result.is_error() {
            spans::fail(&tracing::Span::current(), "tool_error");
        }
        let shown = head(result.text(), tool.map_or(usize::MAX, |tool| tool.max_result_chars)).to_owned();
        effects.emit(Event::ToolFinished {
            task,
            id: event_id,
            name: call.name.clone(),
            ok: !result.is_error(),
            result: shown,
            elapsed,
        });
        if let Some(tool) = tool.filter(|_| clearance.is_ok()) {
            result = self.job.note_sources(tool, &call, result);
        }
        if clearance == Ok(true) {
            let text = prompts::arguments_edited(&call.arguments, result.text());
            result = result.with_text(text);
        }
        Ok((result, used_tools))
    }

    /// Passes a call by the hooks and any person. Returns whether a person changed it, or why it must not run.
    async fn clear(&self, id: &EffectId, tool: Option<&OfferedTool>, call: &mut ToolCall) -> Result<bool, String> {
        let Job { effects, scope, agent, .. } = *self.job;
        tool.into_iter().for_each(|tool| drop_unwanted_nulls(&mut call.arguments, tool.definition.parameters()));
        self.job
            .hook(id, Hook::BeforeTool(&call.name, &mut call.arguments))
            .await
            .map_err(|reason| prompts::call_refused(&reason))?;
        flaw(call, 0, false).map_or(Ok(()), Err)?;
        let guarded = |name| NameLists::any_matches(&agent.spec.require_approval, name);
        if !guarded(&call.name) && !tool.is_some_and(|tool| tool.needs_approval || tool.names().any(guarded)) {
            return Ok(false);
        }
        match effects.ask_approval(&id.step("approval"), scope, call).await {
            Approval::Approve => Ok(false),
            Approval::Edit(arguments) => {
                call.arguments = arguments.into();
                Ok(true)
            }
            Approval::Deny(reason) => Err(prompts::call_refused(&reason)),
            Approval::Unanswered => {
                self.job
                    .warn(format!("`{}` was not run, because it needs approval and there is nobody to ask", call.name));
                Err(prompts::NEEDS_APPROVAL.to_owned())
            }
        }
    }

    async fn call_offered(&self, id: &EffectId, tool: &OfferedTool, call: &ToolCall) -> (ToolOutcome, Vec<String>) {
        let Job { effects, scope, agent, .. } = *self.job;
        let (source, arguments) = (tool.source, &call.arguments);
        let request = CallTool {
            scope,
            source,
            name: &call.name,
            tool: &tool.own_name,
            arguments,
            cacheable: agent.caches_tools,
        };
        let outcome = self.past_hooks(id, call, effects.call_tool(id, &request).await).await;
        let names = if outcome.result.is_error() { Vec::new() } else { tool.names().map(str::to_owned).collect() };
        (outcome, names)
    }

    async fn call_coworker(&self, id: &EffectId, call: &ToolCall) -> Result<(ToolOutcome, Vec<String>), Failure> {
        let began = self.job.effects.now(&id.step("began")).await;
        let (result, used_tools) = self.job.delegate(id, call).await?;
        let elapsed = self.job.effects.now(&id.step("ended")).await.duration_since(&began).unsigned_abs();
        Ok((self.past_hooks(id, call, ToolOutcome { result, elapsed }).await, used_tools))
    }

    async fn past_hooks(&self, id: &EffectId, call: &ToolCall, mut outcome: ToolOutcome) -> ToolOutcome {
        if let Err(reason) = self.job.hook(id, Hook::AfterTool(call, &mut outcome.result)).await {
            outcome.result = ToolResult::error(prompts::result_withheld(&reason));
        }
        outcome
    }

    /// The tools that the loop answers itself, and those that do not exist.
    fn call_own(&self, call: &ToolCall) -> ToolResult {
        match (call.name.as_str(), &self.search) {
            (prompts::READ_MORE, _) if self.long_results.any() => self.long_results.read(&call.arguments),
            (prompts::TOOL_SEARCH, Some(search)) => search.answer(&self.offer, &call.arguments),
            _ => {
                let names = nearest(&call.name, self.request.tools.iter().map(ToolDefinition::name), 10);
                ToolResult::error(prompts::unknown_tool(&excerpt(&call.name, 100), &names))
            }
        }
    }

    /// A result as the model gets it: capped, never blank, and marked if it is an error.
    fn for_model(&mut self, tool: &str, result: ToolResult) -> ToolResult {
        let limit = self.offer.find(tool).map_or(usize::MAX, |tool| tool.max_result_chars);
        let text = match self.long_results.cap(result.text(), limit) {
            text if result.is_error() => prompts::tool_failed(&text),
            text if text.trim().is_empty() => prompts::NO_CONTENT.to_owned(),
            text => text,
        };
        result.with_text(text)
    }
}

/// Why a call must not run as it stands. Broken arguments are never repaired.
fn flaw(call: &ToolCall, index: usize, may_be_cut_off: bool) -> Option<String> {
    match &call.arguments {
        _ if index >= MAX_CALLS_IN_A_TURN => Some(prompts::too_many_calls(MAX_CALLS_IN_A_TURN)),
        // A call cut off before its first argument looks like one that has none.
        Value::Object(fields) if fields.is_empty() && may_be_cut_off => Some(prompts::arguments_cut_off()),
        Value::Object(_) => None,
        _ if may_be_cut_off => Some(prompts::arguments_cut_off()),
        Value::String(text) => Some(prompts::bad_arguments(&match serde_json::from_str::<Value>(text) {
            Ok(_) => "they are another kind of value".to_owned(),
            Err(error) => error.to_string(),
        })),
        _ => Some(prompts::bad_arguments("they are another kind of value")),
    }
}
