//! The tool calls of one turn: checked, run, and answered in order.

use std::borrow::Cow;

use serde_json::Value;
use tracing::Instrument;

use super::agent::Conversation;
use super::job::Job;
use super::join_in_order;
use super::repeats::Exchange;
use crate::base::json;
use crate::base::text::{excerpt, head, nearest};
use crate::plan::knowledge::KnowledgeTools;
use crate::plan::{OfferedTool, approval};
use crate::prompts;
use crate::spec::NameLists;
use crate::step::requests::{CallTool, ToolOutcome};
use crate::step::{Backend, Hook, Kind, Segment, StepPath};
use crate::values::edition::Rule;
use crate::values::event::Event;
use crate::values::failure::Failure;
use crate::values::model::{Message, ModelReply, ToolCall, ToolMessage};
use crate::values::question::Approval;
use crate::values::spans;
use crate::values::tools::{ToolDefinition, ToolResult, conform, drop_unwanted_nulls};

const MAX_CALLS_IN_A_TURN: usize = 128;

/// Why a call may run.
#[derive(Clone, Copy, PartialEq)]
enum Clearance {
    Unguarded,
    Approved,
    /// A person approved it with other arguments.
    Edited,
}

/// Why a call may not run, as the model is told.
#[derive(PartialEq)]
enum Refusal {
    /// A person said no.
    Denied(String),
    Other(String),
}

impl From<String> for Refusal {
    fn from(text: String) -> Self {
        Self::Other(text)
    }
}

/// What one call came to.
pub(super) struct Done {
    pub result: ToolResult,
    was_sent: bool,
    /// The names of the tools that succeeded for it, or that a person denied.
    used_tools: Vec<String>,
    /// The result's text before and after the crew's hooks.
    hooked: Option<(String, String)>,
    /// The names of the tools that a search found.
    found_tools: Vec<String>,
}

impl<B: Backend> Conversation<'_, B> {
    /// Runs the calls of `reply`, and adds it and their results to the conversation.
    pub(super) async fn run_calls(&mut self, turn: &StepPath, mut reply: ModelReply) -> Result<Vec<Exchange>, Failure> {
        let results = self.run_in_groups(turn, &reply).await?;
        let could_read_more = self.long_results.any();
        let mut exchanges = Vec::new();
        let mut answers = Vec::new();
        for (call, result) in reply.tool_calls.iter_mut().zip(results) {
            let Done { result, was_sent, used_tools, hooked, found_tools } = result;
            self.used_tools.extend(used_tools);
            hooked.iter().for_each(|(before, after)| self.authored.add_hook(before, after));
            if let Some(search) = &mut self.search {
                search.load(found_tools);
            }
            exchanges.push(Exchange::new(call, &result));
            let mut result = self.for_model(&call.name, result);
            if let Some(name) = (was_sent && result.is_error()).then(|| self.guessed_argument(call)).flatten() {
                let text = format!("{}{}", result.text(), prompts::argument_guessed(name));
                result = result.with_text(text);
            }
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

    /// Neighbours that may overlap run together, and each other call runs alone.
    async fn run_in_groups(&self, turn: &StepPath, reply: &ModelReply) -> Result<Vec<Done>, Failure> {
        let calls: Vec<_> = reply.tool_calls.iter().enumerate().collect();
        let mut results = Vec::new();
        for group in calls.chunk_by(|(_, one), (_, next)| self.may_overlap(one) && self.may_overlap(next)) {
            let runs = group.iter().map(|(index, call)| {
                let flaw = flaw(call, *index, reply.truncated && index + 1 == calls.len());
                self.run_call(turn.child(Segment::Call(*index)), call, flaw).instrument(spans::tool(call))
            });
            for result in join_in_order(runs).await {
                results.push(result?);
            }
        }
        Ok(results)
    }

    fn may_overlap(&self, call: &ToolCall) -> bool {
        let changes_nothing = match self.offer.find(&call.name) {
            Some(tool) => tool.definition.is_read_only(),
            None => !self.job.is_delegation(call),
        };
        !self.edition.has(Rule::OrderCalls) || self.job.agent.spec.parallel_tool_calls.unwrap_or(changes_nothing)
    }

    pub(super) async fn run_call(
        &self,
        path: StepPath,
        asked: &ToolCall,
        flaw: Option<String>,
    ) -> Result<Done, Failure> {
        let Job { steps, scope, .. } = *self.job;
        let tool = self.offer.find(&asked.name);
        let is_delegation = self.job.is_delegation(asked);
        let mut call = asked.clone();
        let mut clearance = flaw.map_or(Ok(Clearance::Unguarded), |flaw| Err(flaw.into()));
        if clearance.is_ok() && (tool.is_some() || is_delegation) {
            clearance = self.clear(&path, tool, &mut call).await;
        }
        if clearance.is_ok() && tool.is_some() {
            steps.reserve(&path, Kind::Tool)?;
        }
        steps.report.emit(|run_id| Event::ToolStarted {
            run_id,
            task: scope.task.to_owned(),
            agent: scope.role.to_owned(),
            id: path.to_string(),
            name: call.name.clone(),
            arguments: call.arguments.clone(),
        });

        let found = match self.search.as_ref().filter(|_| call.name == prompts::TOOL_SEARCH) {
            Some(search) => search.find(self.job, &path, &self.offer, &call).await?,
            None => Vec::new(),
        };
        let (ToolOutcome { mut result, elapsed }, mut used_tools) = match (&clearance, tool) {
            (Err(Refusal::Denied(refusal) | Refusal::Other(refusal)), _) => {
                (ToolResult::error(refusal).into(), Vec::new())
            }
            (Ok(clearance), Some(tool)) => (self.call_offered(&path, tool, &call, *clearance).await, Vec::new()),
            (Ok(_), None) if is_delegation => self.call_coworker(&path, &call).await?,
            (Ok(_), None) => (self.call_own(&call, &found).into(), Vec::new()),
        };
        let mut hooked = None;
        if self.job.plan.has_hooks && clearance.is_ok() && (tool.is_some() || is_delegation) {
            let before = result.text().to_owned();
            if let Err(reason) = self.job.hook(&path, Hook::AfterTool(&call, &mut result)).await {
                result = ToolResult::error(prompts::result_withheld(&reason));
            }
            hooked = Some((before, result.text().to_owned()));
        }
        let was_denied = || matches!(clearance, Err(Refusal::Denied(_))) || steps.was_denied_late(&path);
        if let Some(tool) =
            tool.filter(|_| !result.is_error() || (self.edition.has(Rule::AcceptDenials) && was_denied()))
        {
            used_tools.extend(tool.names().map(str::to_owned));
        }

        if result.is_error() {
            spans::fail(&tracing::Span::current(), "tool_error");
        }
        let shown = head(result.text(), tool.map_or(usize::MAX, |tool| tool.max_result_chars)).to_owned();
        steps.report.emit(|run_id| Event::ToolFinished {
            run_id,
            task: scope.task.to_owned(),
            id: path.to_string(),
            name: call.name.clone(),
            ok: !result.is_error(),
            result: shown,
            elapsed,
        });
        if let Some(tool) = tool.filter(|_| clearance.is_ok()) {
            result = self.job.note_sources(tool, &call, result);
        }
        if clearance == Ok(Clearance::Edited) {
            let text = prompts::arguments_edited(&call.arguments, result.text());
            result = result.with_text(text);
        }
        let found_tools = found.iter().map(|tool| tool.name().to_owned()).collect();
        Ok(Done { result, was_sent: clearance.is_ok() && tool.is_some(), used_tools, hooked, found_tools })
    }

    /// Passes a call by the hooks and any person. An error tells the model why it must not run.
    async fn clear(
        &self,
        path: &StepPath,
        tool: Option<&OfferedTool>,
        call: &mut ToolCall,
    ) -> Result<Clearance, Refusal> {
        let steps = self.job.steps;
        if let Some(schema) = tool.map(|tool| tool.definition.parameters()) {
            drop_unwanted_nulls(&mut call.arguments, schema);
        }
        // Hooks see converted values. A fault counts only if it is still there after them, since they may mend it.
        let fitted = self.conform(tool, call);
        self.job
            .hook(path, Hook::BeforeTool(&call.name, &mut call.arguments))
            .await
            .map_err(|reason| prompts::call_refused(&reason))?;
        flaw(call, 0, false).map_or(Ok(()), Err)?;
        fitted.or_else(|_| self.conform(tool, call))?;
        // A call that will not be sent needs no approval. One that a real run made, before a fork, keeps its own.
        let approval_path = path.named("approval");
        let is_stubbed =
            || tool.and_then(|tool| self.job.stub_for(tool)).is_some() && !steps.has_outcome(&approval_path);
        if !self.needs_approval(tool, call) || is_stubbed() {
            return Ok(Clearance::Unguarded);
        }
        let parameters = tool.map_or(&Value::Null, |tool| tool.definition.parameters());
        let approval = steps.ask_approval(self.job.at(&approval_path), call, parameters).await;
        let Some(approval) = approval else { return Ok(Clearance::Unguarded) };
        match approval {
            Approval::Approve => Ok(Clearance::Approved),
            Approval::Edit(arguments) => {
                call.arguments = arguments.into();
                Ok(Clearance::Edited)
            }
            Approval::Deny(reason) => Err(Refusal::Denied(prompts::call_denied(&reason))),
            Approval::Unanswered => {
                self.job
                    .warn(format!("`{}` was not run, because it needs approval and there is nobody to ask", call.name));
                Err(prompts::NEEDS_APPROVAL.to_owned().into())
            }
        }
    }

    fn needs_approval(&self, tool: Option<&OfferedTool>, call: &ToolCall) -> bool {
        let guards = self.job.guards();
        let parameters = tool.map_or(&Value::Null, |tool| tool.definition.parameters());
        let is_named = |name: &str| {
            NameLists::any_matches(guards.names, name)
                || guards.conditions(name).any(|when| approval::is_needed(when, &call.arguments, parameters))
        };
        match tool {
            Some(tool) => tool.needs_approval_for(&call.arguments) || tool.names().any(is_named),
            None => {
                is_named(&call.name)
                    || (self.edition.has(Rule::GuardTypos) && guards.probably_mean(&call.name, &self.offer))
            }
        }
    }

    fn conform(&self, tool: Option<&OfferedTool>, call: &mut ToolCall) -> Result<(), String> {
        let Some(tool) = tool.filter(|_| self.edition.has(Rule::CheckArguments)) else { return Ok(()) };
        conform(&mut call.arguments, tool.definition.parameters())
            .map_err(|faults| prompts::wrong_arguments(&faults, &tool.definition))
    }

    async fn call_offered(
        &self,
        path: &StepPath,
        tool: &OfferedTool,
        call: &ToolCall,
        clearance: Clearance,
    ) -> ToolOutcome {
        let Job { run, steps, agent, .. } = *self.job;
        let source = run.crew.wiring.sources.get(tool.source);
        let is_of_memory =
            matches!(run.crew.wiring.knowledge_tools_at(tool.source), Some(KnowledgeTools::Memory { .. }));
        let memory = agent.knowledge.memory.as_ref().filter(|_| is_of_memory);
        let request = CallTool {
            source: tool.source,
            name: Cow::Borrowed(&call.name),
            tool: Cow::Borrowed(&tool.own_name),
            arguments: Cow::Borrowed(&call.arguments),
            cacheable: agent.caches_tools && !is_of_memory,
            memory_scope: memory.map(|memory| Cow::Borrowed(memory.scope.as_str())),
            lacks_approval: clearance == Clearance::Unguarded,
            safe_to_repeat: source.is_some_and(|source| source.may_repeat(&tool.own_name)),
            unedited: None,
            stub: self.job.stub_for(tool),
        };
        steps.call_tool(self.job.at(path), request, tool.definition.parameters()).await
    }

    async fn call_coworker(&self, path: &StepPath, call: &ToolCall) -> Result<(ToolOutcome, Vec<String>), Failure> {
        let began = self.job.steps.now();
        let (result, used_tools) = self.job.delegate(path, call).await?;
        let elapsed = self.job.steps.now().duration_since(&began).unsigned_abs();
        Ok((ToolOutcome { result, elapsed }, used_tools))
    }

    /// The tools that the loop answers itself, and those that do not exist.
    fn call_own(&self, call: &ToolCall, found: &[&ToolDefinition]) -> ToolResult {
        match (call.name.as_str(), &self.search) {
            (prompts::READ_MORE, _) if self.long_results.any() => self.long_results.read(&call.arguments),
            (prompts::TOOL_SEARCH, Some(_)) if found.is_empty() => ToolResult::error(prompts::NO_TOOL_FOUND),
            (prompts::TOOL_SEARCH, Some(_)) => ToolResult::success(prompts::tools_found(found)),
            _ => {
                let names = nearest(&call.name, self.request.tools.iter().map(ToolDefinition::name), 10);
                ToolResult::error(prompts::unknown_tool(&excerpt(&call.name, 100), &names))
            }
        }
    }

    /// An argument that the tool requires, that looks like an id, and that stands nowhere in the conversation.
    fn guessed_argument<'c>(&self, call: &'c ToolCall) -> Option<&'c str> {
        let required = self.offer.find(&call.name)?.definition.parameters()["required"].as_array()?;
        let is_guessed = |(name, value): &(&String, &Value)| {
            let value = value.as_str().map_or_else(|| json::to_text(value), str::to_owned);
            let is_like_an_id = (3..=64).contains(&value.len()) && !value.contains([' ', '{', '[']);
            let texts = self.request.messages.iter().map(Message::text);
            required.iter().any(|required| required == *name)
                && is_like_an_id
                && !texts.chain([self.request.system.as_str()]).any(|text| text.contains(&value))
        };
        call.arguments.as_object()?.iter().find(is_guessed).map(|(name, _)| name.as_str())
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
            Ok(value) if json::is_too_deep(&value) => format!("they nest more than {} levels deep", json::MAX_DEPTH),
            Ok(_) => "they are another kind of value".to_owned(),
            Err(error) => error.to_string(),
        })),
        _ => Some(prompts::bad_arguments("they are another kind of value")),
    }
}
