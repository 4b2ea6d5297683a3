//! The agent loop: ask the model, run the tools that it calls, and repeat until it answers.

use std::collections::BTreeSet;

use super::job::Job;
use super::long_results::LongResults;
use super::repeats::{Progress, Repeats};
use super::replies;
use super::tool_search::ToolSearch;
use super::unfinished::{self, Unfinished};
use crate::base::text::excerpt;
use crate::plan::Offer;
use crate::prompts;
use crate::step::authored_prompt::{Authored, label};
use crate::step::{Backend, Segment, StepPath};
use crate::values::edition::{Edition, Rule};
use crate::values::failure::Failure;
use crate::values::model::{Message, ModelReply, ModelRequest};
use crate::values::tools::{Image, ToolDefinition};

/// How many replies in a row may be neither a call nor an answer. Each is met with a nudge.
const MAX_NUDGES: u32 = 2;

/// One agent at work on one job.
pub(super) struct Conversation<'a, B> {
    pub job: &'a Job<'a, B>,
    pub offer: Offer,
    pub long_results: LongResults,
    pub search: Option<ToolSearch>,
    pub request: ModelRequest,
    /// The names of each tool that has succeeded, for this agent or for a coworker.
    pub used_tools: BTreeSet<String>,
    pub call_ids: BTreeSet<String>,
    /// What the crew's author has put into the conversation since its last request.
    pub authored: Authored,
    /// The rules by which the latest reply is read.
    pub edition: Edition,
    /// The task as its author wrote it, which may ask for tags like ours.
    pub brief: String,
    /// The images that go with the first prompt.
    pub images: Vec<Image>,
    /// The latest answer as it came, with any reasoning that its provider wants back.
    last_answer: ModelReply,
}

impl<'a, B: Backend> Conversation<'a, B> {
    /// Gathers the agent's tools.
    pub async fn open(job: &'a Job<'a, B>) -> Result<Self, Failure> {
        let request = ModelRequest { system: prompts::system(&job.agent.spec), ..ModelRequest::default() };
        let mut this = Self {
            job,
            request,
            offer: Offer::default(),
            long_results: LongResults::default(),
            search: None,
            used_tools: BTreeSet::new(),
            call_ids: BTreeSet::new(),
            authored: Authored::default(),
            edition: Edition::default(),
            brief: String::new(),
            images: Vec::new(),
            last_answer: ModelReply::default(),
        };
        this.authored.add_persona(&job.agent.spec);
        this.refresh_tools(&job.path, None).await?;
        Ok(this)
    }

    /// Writes the first prompt: what the agent builds on, how things stand, and what it is to do.
    pub async fn begin(&mut self, mut parts: Vec<String>, request: Vec<String>) {
        let Job { steps, agent, path, .. } = self.job;
        if agent.spec.inject_date {
            // It is stored with its offset alone, so that it reads the same on a machine that does not know the zone.
            let now = steps.now();
            let now = now.with_time_zone(now.offset().to_time_zone());
            let now = steps.memoize(self.job.at(&path.named("date")), now).await;
            let date = jiff::fmt::strtime::format(agent.spec.date_format(), &now);
            parts.extend(date.map(|date| prompts::date(&date)));
        }
        let unavailable: Vec<_> = self.offer.unavailable.iter().map(|server| server.name.as_str()).collect();
        parts.extend((!unavailable.is_empty()).then(|| prompts::servers_unavailable(&unavailable)));
        parts.splice(..0, self.offer.instructions.iter().map(prompts::server_instructions));
        self.show_tools();
        let names: Vec<_> = self.request.tools.iter().map(ToolDefinition::name).collect();
        self.authored.add(label::TOOLS, names.join(", "));
        self.authored.add(label::COWORKERS, prompts::coworker_list(&self.job.coworkers_and_goals()));
        parts.extend(request);
        if !self.request.tools.is_empty() {
            self.request.system += prompts::HOW_TO_WORK;
            parts.push(prompts::BEGIN.to_owned());
        }
        if agent.spec.use_system_prompt == Some(false) {
            parts.insert(0, std::mem::take(&mut self.request.system));
        }
        self.say(&parts.join("\n\n"));
        if !self.images.is_empty() {
            self.request.messages.push(Message::Images(std::mem::take(&mut self.images)));
        }
    }

    /// Turns with tools, until the model answers.
    pub async fn answer(&mut self, attempt: &StepPath) -> Result<String, Failure> {
        let max_iter = self.job.agent.spec.max_iter();
        let mut repeats = Repeats::default();
        let mut nudges = 0;
        for turn in 1..=max_iter {
            let path = attempt.child(Segment::Turn(turn));
            if turn > 1 {
                self.refresh_tools(&path, Some(self.offer.revision)).await?;
            }
            let reply = self.ask(&path).await?;
            if !reply.tool_calls.is_empty() {
                nudges = 0;
                match repeats.note(self.run_calls(&path, reply).await?) {
                    Progress::Advancing => {}
                    Progress::Repeating => self.say(prompts::REPEATING),
                    Progress::Stuck => {
                        return self.insist(attempt, "kept repeating a tool call with the same result").await;
                    }
                }
                continue;
            }
            match self.unfinished(&reply) {
                None => return Ok(self.accept(reply)),
                Some(unfinished) if nudges == MAX_NUDGES => return Err(self.give_up(&path, &reply, &unfinished).await),
                Some(unfinished) => self.nudge(reply, &unfinished),
            }
            nudges += 1;
        }
        self.insist(attempt, &format!("used all {max_iter} turns that max_iter allows")).await
    }

    /// One last turn, without tools.
    async fn insist(&mut self, attempt: &StepPath, why: &str) -> Result<String, Failure> {
        self.job.warn(format!("the agent {why}, and was told to answer with what it had"));
        self.request.must_answer = true;
        self.say(prompts::ANSWER_NOW);
        let turn = attempt.child(Segment::LastTurn);
        let reply = self.ask(&turn).await?;
        match self.unfinished(&reply) {
            None => Ok(self.accept(reply)),
            Some(unfinished) => Err(self.give_up(&turn, &reply, &unfinished).await),
        }
    }

    fn unfinished(&self, reply: &ModelReply) -> Option<Unfinished> {
        if self.edition.has(Rule::FinishCalls) {
            // An agent whose server is down was told to say so.
            let is_excused = |it: &Unfinished| matches!(it, Unfinished::Untried) && !self.offer.unavailable.is_empty();
            unfinished::of(reply, &self.request).filter(|it| !is_excused(it))
        } else {
            reply.text.trim().is_empty().then_some(Unfinished::Empty)
        }
    }

    fn nudge(&mut self, reply: ModelReply, unfinished: &Unfinished) {
        if !reply.text.trim().is_empty() {
            self.request.messages.push(Message::Assistant(reply));
        }
        let names: Vec<_> = self.request.tools.iter().map(ToolDefinition::name).collect();
        self.say(&match unfinished {
            Unfinished::Empty => prompts::EMPTY_REPLY.to_owned(),
            Unfinished::RefusedCall(reason) => prompts::call_unreadable(reason),
            Unfinished::WrittenCall => prompts::call_only_written(&names),
            Unfinished::Announcement => prompts::CALL_ONLY_ANNOUNCED.to_owned(),
            Unfinished::Untried => prompts::NO_TOOL_TRIED.to_owned(),
        });
    }

    async fn give_up(&self, turn: &StepPath, reply: &ModelReply, unfinished: &Unfinished) -> Failure {
        self.job.steps.give_up(self.job.at(turn)).await;
        let said = excerpt(&reply.text, 300);
        match unfinished {
            Unfinished::Empty | Unfinished::Untried => {}
            Unfinished::RefusedCall(reason) => {
                self.job.warn(format!("the provider refused the model's call: {reason}"))
            }
            Unfinished::WrittenCall => self.job.warn(format!("the model wrote a call that cannot be run: {said}")),
            Unfinished::Announcement => self.job.warn(format!("the model only said what it would do: {said}")),
        }
        Failure::NoAnswer { task: self.job.scope.task.to_owned() }
    }

    /// Sends an answer back with the reason, for more turns with tools.
    pub async fn revise(&mut self, path: &StepPath, answer: String, objection: &str) -> Result<String, Failure> {
        self.send_back(answer, objection, false);
        self.answer(path).await
    }

    /// Sends an answer back with the reason, for one more turn without tools.
    pub async fn reformat(&mut self, path: &StepPath, answer: String, objection: &str) -> Result<String, Failure> {
        self.send_back(answer, objection, true);
        let reply = self.ask(path).await?;
        Ok(self.accept(reply))
    }

    fn send_back(&mut self, answer: String, objection: &str, must_answer: bool) {
        if !answer.is_empty() {
            let reply = ModelReply { text: answer, tool_calls: Vec::new(), ..std::mem::take(&mut self.last_answer) };
            self.request.messages.push(Message::Assistant(reply));
        }
        self.request.must_answer = must_answer;
        self.say(objection);
    }

    async fn refresh_tools(&mut self, path: &StepPath, known_revision: Option<u64>) -> Result<(), Failure> {
        let Job { run, steps, sources, agent, .. } = *self.job;
        if sources.is_empty() {
            return Ok(());
        }
        let path = path.child(Segment::Tools);
        let listed = steps.list_tools(self.job.at(&path), run.crew.wiring, sources, known_revision).await?;
        let Some(mut offer) = listed else { return Ok(()) };
        // Without one of its servers, a trial would say nothing of the crew.
        let needs_all = steps.trial().is_some_and(|trial| trial.is_evaluated);
        if let Some(server) = offer.unavailable.iter().find(|server| server.required || needs_all) {
            return Err(Failure::ServerUnavailable { server: server.name.clone(), reason: server.reason.clone() });
        }
        let missing = offer
            .unavailable
            .iter()
            .map(|server| format!("{} is unavailable, so its tools are missing: {}", server.label, server.reason));
        missing.chain(std::mem::take(&mut offer.warnings)).for_each(|message| steps.report.warn(message));
        self.job.guards().warnings(&offer).into_iter().for_each(|idle| self.job.warn(idle));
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
            Some(search) => self.request.tools.extend(search.shown(&self.offer, self.job.run.crew.wiring)),
            None => self.request.tools.extend(self.offer.tools.iter().map(|tool| tool.definition.clone())),
        }
        self.request.tools.extend(self.long_results.any().then(prompts::read_more_tool));
    }

    fn accept(&mut self, reply: ModelReply) -> String {
        if reply.truncated {
            self.job.warn("the answer was cut short by the model's output limit; raise max_tokens");
        }
        let answer = match reply.text.trim() {
            text if self.edition.has(Rule::StripMarkup) => replies::without_markup(text, &self.brief),
            text => text.to_owned(),
        };
        self.last_answer = reply;
        answer
    }

    fn say(&mut self, text: &str) {
        self.request.messages.push(Message::User(text.to_owned()));
    }
}
