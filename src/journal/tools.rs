//! Tool lists and tool calls in a sitting. What is read back is as it was; what is live obeys the crew as it is now.

use crewcore::base::secrets::unrestored;
use crewcore::plan::{Offer, Source};
use crewcore::prompts;
use crewcore::step::effects::{
    CallTool, EffectId, Effects, ListTools, ToolOutcome, about_call, parent_of, was_answered,
};
use crewcore::values::failure::{Failure, server_unavailable, unjournalled};
use crewcore::values::model::ToolCall;
use crewcore::values::question::{Approval, QuestionKind};
use crewcore::values::tools::ToolResult;
use serde_json::{Value, json};

use super::Sitting;
use super::entry::{Entry, Kind, Step};
use super::resume::request_of;
use super::writer::Care;

impl Sitting<'_> {
    pub(super) async fn offer(&self, id: &EffectId, request: &ListTools<'_>) -> Result<Option<Offer>, Failure> {
        let wanted: Vec<_> =
            request.sources.iter().map(|index| terms(&self.live.crew.wiring.sources[*index])).collect();
        let step = self.step(id, Kind::Tools, request.scope, wanted);
        let was_used = self.is_replay || was_answered(&step.id, |step| self.past.steps.contains_key(step));
        match self.past.steps.get(&step.id).filter(|_| was_used) {
            Some((past, _)) if self.is_replay && past.request != step.request => {
                return self.recall(&step).await.unwrap_or(Ok(None));
            }
            Some((_, text)) => {
                let offer = self.parse(&step, serde_json::from_str(&self.past.text(*text)).unwrap_or_default()).await;
                return Ok(Some(self.rebound(offer, request.sources)));
            }
            None if request.known_revision.is_some() && was_used => return Ok(None),
            None => {}
        }
        let underway = self.proceed(&step).await;
        self.warn_of_restarts(request.sources);
        let Some(offer) = self.live.list_tools(id, request).await? else { return Ok(None) };
        let text = self.diary.masked(&offer).to_string();
        drop(self.conclude(&underway, step, Value::Null, vec![text.into()]));
        Ok(Some(offer))
    }

    pub(super) async fn tool_call(&self, id: &EffectId, call: &CallTool<'_>) -> ToolOutcome {
        let question = about_call(id, QuestionKind::UnknownOutcome, call.scope, call.name, call.arguments);
        let question = self.diary.masked_question(question);
        let step = Step { request: request_of(&question), ..self.step(id, Kind::Tool, call.scope, ()) };
        if let Some(result) = self.recall(&step).await {
            self.live.toolbox.remember(call, &result);
            return result.into();
        }
        let source = &self.live.crew.wiring.sources[call.source];
        let safe_to_repeat = source.may_repeat(call.tool);
        if self.past.is_in_flight(&step.id) && !safe_to_repeat {
            return self.ask(question).await;
        }
        let is_left_over = self.past.steps.contains_key(&format!("{}/model", parent_of(id.as_str())));
        let cleared = if is_left_over { self.clear_again(id, call, &step).await } else { Ok(None) };
        let underway = self.proceed(&step).await;
        let outcome = match cleared {
            Err(refusal) => ToolResult::error(refusal).into(),
            Ok(edited) => {
                self.diary
                    .write(&Entry::Sending { question, source: source.name.clone(), safe_to_repeat }, Care::Synced)
                    .await;
                if let Some(failure) = self.diary.fault() {
                    drop(underway);
                    return self.fail(failure).await;
                }
                self.warn_of_restarts(&[call.source]);
                self.live
                    .call_tool(id, &CallTool { arguments: edited.as_ref().unwrap_or(call.arguments), ..*call })
                    .await
            }
        };
        let stored = self.diary.masked(&outcome.result);
        self.conclude(&underway, step, stored, Vec::new()).await;
        outcome
    }

    /// Holds a call that an earlier sitting's model asked for to today's settings. Returns any edited arguments.
    async fn clear_again(&self, id: &EffectId, call: &CallTool<'_>, step: &Step) -> Result<Option<Value>, String> {
        if let Some(fault) = unrestored(call.arguments, &self.past.start.nonce) {
            return self.fail(unjournalled(fault)).await;
        }
        let underway = self.proceed(step).await;
        let offer = self.live.toolbox.offer(&[call.source]).await;
        drop(underway);
        match (offer.unavailable.first(), offer.tools.iter().find(|tool| tool.own_name == call.tool)) {
            // The call stays unsent, for a sitting in which its server is up.
            (Some(server), _) if server.required => {
                self.fail(server_unavailable(&server.name, server.reason.clone())).await
            }
            (Some(_), _) => Ok(None),
            (None, None) => Err(prompts::TOOL_WITHDRAWN.to_owned()),
            (None, Some(tool)) if !tool.needs_approval || self.has_decided(&id.step("approval")) => Ok(None),
            (None, Some(_)) => {
                match self
                    .approval(&id.step("late approval"), call.scope, &ToolCall::new(call.name, call.arguments.clone()))
                    .await
                {
                    Approval::Approve => Ok(None),
                    Approval::Edit(arguments) => Ok(Some(arguments.into())),
                    Approval::Deny(reason) => Err(prompts::call_refused(&reason)),
                    _ => Err(prompts::NEEDS_APPROVAL.to_owned()),
                }
            }
        }
    }

    /// An offer from an earlier sitting, tied to this one's sources, which may have moved.
    fn rebound(&self, mut offer: Offer, sources: &[usize]) -> Offer {
        let all = &self.live.crew.wiring.sources;
        offer.tools.retain_mut(|tool| {
            let mut namesakes = sources.iter().filter(|index| all[**index].name == tool.source_name);
            let admitting =
                namesakes.clone().find(|index| all[**index].filters.iter().all(|lists| lists.admits(&tool.own_name)));
            admitting.or(namesakes.next()).inspect(|index| tool.source = **index).is_some()
        });
        // No live list has this revision, so the first turn that is not read back gets a fresh one.
        Offer { revision: u64::MAX, ..offer }
    }

    fn warn_of_restarts(&self, sources: &[usize]) {
        let servers = sources
            .iter()
            .map(|index| &self.live.crew.wiring.sources[*index])
            .filter(|source| source.server().is_some());
        for server in servers.filter(|server| self.past.used_sources.contains(&server.name)) {
            let label = server.label();
            self.live.report.warn(format!(
                "{label} was restarted or reconnected for this resume, and has lost any state of its own"
            ));
        }
    }
}

/// What a replay compares of a source.
fn terms(source: &Source) -> Value {
    let mut terms = json!({ "from": source.name, "filters": source.filters, "only": source.picks });
    if let Some(server) = source.server().filter(|server| !server.require_approval.is_empty()) {
        terms["require_approval"] = json!(server.require_approval);
    }
    terms
}
