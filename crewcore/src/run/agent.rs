//! The agent loop: ask the model, run the tools that it calls, and repeat until it answers.

use std::collections::BTreeSet;

use super::job::Job;
use super::long_results::LongResults;
use super::repeats::{Repeats, Verdict};
use super::tool_search::ToolSearch;
use crate::effects::{EffectId, Effects, ListTools};
use crate::event::Event;
use crate::failure::Failure;
use crate::model::{Message, ModelReply, ModelRequest};
use crate::prompts;
use crate::tools::Offer;

/// Empty replies in a row that are forgiven.
const MAX_EMPTY_REPLIES: u32 = 2;

/// One agent at work on one job.
pub(super) struct Conversation<'a, E> {
    pub job: &'a Job<'a, E>,
    pub offer: Offer,
    pub long_results: LongResults,
    pub search: Option<ToolSearch>,
    pub request: ModelRequest,
    /// The names of each tool that has succeeded, for this agent or for a coworker.
    pub used_tools: BTreeSet<String>,
    pub call_ids: BTreeSet<String>,
}

impl<'a, E: Effects> Conversation<'a, E> {
    /// Gathers the agent's tools.
    pub async fn open(job: &'a Job<'a, E>) -> Result<Self, Failure> {
        let request = ModelRequest { system: prompts::system(&job.agent.spec), ..ModelRequest::default() };
        let (offer, long_results, search, used_tools, call_ids) = Default::default();
        let mut this = Self { job, offer, long_results, search, request, used_tools, call_ids };
        this.refresh_tools(&job.id, None).await?;
        Ok(this)
    }

    /// Writes the first prompt: what the agent builds on, how things stand, and what it is to do.
    pub async fn begin(&mut self, mut parts: Vec<String>, request: Vec<String>) {
        let Job { effects, agent, id, .. } = self.job;
        if agent.spec.inject_date {
            let date = jiff::fmt::strtime::format(agent.spec.date_format(), &effects.now(&id.step("date")).await);
            parts.extend(date.map(|date| prompts::date(&date)));
        }
        let unavailable: Vec<_> = self.offer.unavailable.iter().map(|server| server.name.as_str()).collect();
        parts.extend((!unavailable.is_empty()).then(|| prompts::servers_unavailable(&unavailable)));
        self.say(&[parts, request].concat().join("\n\n"));
        self.show_tools();
    }

    /// Turns with tools, until the model answers.
    pub async fn answer(&mut self, attempt: &EffectId) -> Result<String, Failure> {
        let max_iter = self.job.agent.spec.max_iter();
        let mut repeats = Repeats::default();
        let mut empty_replies = 0;
        for turn in 1..=max_iter {
            let id = attempt.child("turn", turn);
            if turn > 1 {
                self.refresh_tools(&id, Some(self.offer.revision)).await?;
            }
            let reply = self.ask(&id).await?;
            if !reply.tool_calls.is_empty() {
                empty_replies = 0;
                match repeats.note(self.run_calls(&id, reply).await?) {
                    Verdict::Progressing => {}
                    Verdict::Repeating => self.say(prompts::REPEATING),
                    Verdict::Stuck => {
                        return self.insist(attempt, "kept repeating a tool call with the same result").await;
                    }
                }
            } else if !reply.text.trim().is_empty() {
                return Ok(self.accept(reply));
            } else if empty_replies < MAX_EMPTY_REPLIES {
                empty_replies += 1;
                self.say(prompts::EMPTY_REPLY);
            } else {
                return Err(self.no_answer());
            }
        }
        self.insist(attempt, &format!("used all {max_iter} turns that max_iter allows")).await
    }

    /// One last turn, without tools.
    async fn insist(&mut self, attempt: &EffectId, why: &str) -> Result<String, Failure> {
        self.job.warn(format!("the agent {why}, and was told to answer with what it had"));
        self.request.must_answer = true;
        self.say(prompts::ANSWER_NOW);
        let reply = self.ask(&attempt.child("turn", "last")).await?;
        if reply.text.trim().is_empty() { Err(self.no_answer()) } else { Ok(self.accept(reply)) }
    }

    /// Sends an answer back with the reason, for more turns with tools.
    pub async fn revise(&mut self, id: &EffectId, answer: String, objection: &str) -> Result<String, Failure> {
        self.send_back(answer, objection, false);
        self.answer(id).await
    }

    /// Sends an answer back with the reason, for one more turn without tools.
    pub async fn reformat(&mut self, id: &EffectId, answer: String, objection: &str) -> Result<String, Failure> {
        self.send_back(answer, objection, true);
        let reply = self.ask(id).await?;
        Ok(self.accept(reply))
    }

    fn send_back(&mut self, answer: String, objection: &str, must_answer: bool) {
        self.request.messages.extend((!answer.is_empty()).then(|| Message::Assistant(ModelReply::text(answer))));
        self.request.must_answer = must_answer;
        self.say(objection);
    }

    async fn refresh_tools(&mut self, id: &EffectId, known_revision: Option<u64>) -> Result<(), Failure> {
        let Job { effects, scope, sources, agent, .. } = *self.job;
        if sources.is_empty() {
            return Ok(());
        }
        let request = ListTools { scope, sources, known_revision };
        let Some(mut offer) = effects.list_tools(&id.step("tools"), &request).await? else { return Ok(()) };
        if let Some(server) = offer.unavailable.iter().find(|server| server.required) {
            return Err(Failure::ServerUnavailable { server: server.name.clone(), reason: server.reason.clone() });
        }
        let missing = offer
            .unavailable
            .iter()
            .map(|server| format!("{} is unavailable, so its tools are missing: {}", server.label, server.reason));
        missing.chain(std::mem::take(&mut offer.warnings)).for_each(|message| effects.emit(Event::Warning { message }));
        offer.idle_guards(&agent.name, &agent.spec.require_approval).into_iter().for_each(|idle| self.job.warn(idle));
        self.search =
            (agent.spec.tool_search && !offer.tools.is_empty()).then(|| ToolSearch::new(&offer, self.search.take()));
        self.offer = offer;
        self.show_tools();
        Ok(())
    }

    /// Those that may be added later come last, so that a provider's cache of the prompt still holds.
    pub fn show_tools(&mut self) {
        self.request.tools = self.job.delegation_tools();
        match &self.search {
            Some(search) => self.request.tools.extend(search.shown(&self.offer)),
            None => self.request.tools.extend(self.offer.tools.iter().map(|tool| tool.definition.clone())),
        }
        self.request.tools.extend(self.long_results.any().then(prompts::read_more_tool));
    }

    fn accept(&self, reply: ModelReply) -> String {
        if reply.truncated {
            self.job.warn("the answer was cut short by the model's output limit; raise max_tokens");
        }
        reply.text.trim().to_owned()
    }

    fn say(&mut self, text: &str) {
        self.request.messages.push(Message::User(text.to_owned()));
    }

    fn no_answer(&self) -> Failure {
        Failure::NoAnswer { task: self.job.scope.task.to_owned() }
    }
}
