//! One agent's piece of work: a task, a review, a plan, or what a coworker handed over.

use std::sync::Mutex;

use serde_json::Value;
use tracing::Instrument;

use super::Run;
use super::agent::Conversation;
use crate::plan::{Plan, PlannedAgent};
use crate::run::ledger::Ledger;
use crate::spec::FocusSpec;
use crate::step::effects::{EffectId, Effects, Hook};
use crate::values::edition::Edition;
use crate::values::event::Event;
use crate::values::failure::{Failure, refusal};
use crate::values::scope::Scope;
use crate::values::spans;

/// How many agents may stand between a task and the one that does the work.
const MAX_DELEGATION_DEPTH: usize = 3;

/// What stays the same throughout a conversation.
pub(super) struct Job<'a, E> {
    pub effects: &'a E,
    pub plan: &'a Plan,
    pub ledger: &'a Mutex<Ledger>,
    pub id: EffectId,
    pub scope: Scope<'a>,
    pub agent: &'a PlannedAgent,
    pub sources: &'a [usize],
    /// The agents that it may hand work to, each with the sources that it would then have.
    pub coworkers: Vec<(usize, &'a [usize])>,
    /// The agents that the work has passed through, this one last.
    pub chain: Vec<usize>,
    /// What its answer must match.
    pub schema: Option<&'a Value>,
    /// What the pages that it reads are cut to.
    pub focus: Option<&'a FocusSpec>,
}

/// What an agent that was consulted said.
pub(super) struct Advice {
    pub answer: String,
    /// The names of the tools that it used for it.
    pub used_tools: Vec<String>,
    pub edition: Edition,
}

impl<'a, E: Effects> Job<'a, E> {
    /// A job within `task` for `agent`, with its own tools. `above` are the agents that wait for it.
    pub fn new(run: &Run<'a, E>, id: EffectId, task: &'a str, agent: usize, above: &[usize]) -> Self {
        let Run { effects, plan, ledger } = *run;
        let (chain, agent) = ([above, &[agent]].concat(), &plan.agents[agent]);
        let delegates = (agent.spec.allow_delegation || !agent.takes_work) && above.len() < MAX_DELEGATION_DEPTH;
        let others = plan
            .agents
            .iter()
            .enumerate()
            .filter(|(index, other)| delegates && other.takes_work && !chain.contains(index));
        let coworkers = others.map(|(index, other)| (index, other.sources.as_slice())).collect();
        let scope = Scope { task, agent: &agent.name, role: agent.role() };
        Self {
            effects,
            plan,
            ledger,
            id,
            scope,
            agent,
            sources: &agent.sources,
            coworkers,
            chain,
            schema: None,
            focus: None,
        }
    }

    /// A job for another agent, on this one's behalf.
    pub fn hand_to(&self, id: EffectId, agent: usize) -> Self {
        let Self { effects, plan, ledger, focus, .. } = *self;
        Self { focus, ..Self::new(&Run { effects, plan, ledger }, id, self.scope.task, agent, &self.chain) }
    }

    /// Puts one request to the agent.
    pub async fn consult(&self, request: Vec<String>) -> Result<Advice, Failure> {
        self.timed(async {
            let mut conversation = Conversation::open(self).await?;
            conversation.begin(Vec::new(), request).await;
            let answer = conversation.answer(&self.id).await?;
            Ok(Advice {
                answer,
                used_tools: conversation.used_tools.into_iter().collect(),
                edition: conversation.edition,
            })
        })
        .instrument(spans::agent(self.scope.task, self.scope.agent))
        .await
    }

    /// Holds `work` to the agent's `max_execution_time`.
    pub async fn timed<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        // Boxed, because delegation makes this future part of itself.
        let work = Box::pin(work);
        let Some(limit) = self.agent.spec.max_execution_time else { return work.await };
        let outcome = self.effects.within(&self.id.step("deadline"), limit.0, work).await;
        outcome.unwrap_or_else(|| Err(Failure::TimedOut { task: self.scope.task.to_owned(), limit: limit.0 }))
    }

    pub async fn hook(&self, id: &EffectId, hook: Hook<'_>) -> Result<(), String> {
        if !self.plan.has_hooks {
            return Ok(());
        }
        let is_before = matches!(hook, Hook::BeforeTask(_) | Hook::BeforeModel(_) | Hook::BeforeTool(..));
        self.effects.run_hook(&id.step(if is_before { "before" } else { "after" }), self.scope, hook).await
    }

    /// A hook whose refusal of `what` ends the run.
    pub async fn hook_or_stop(&self, id: &EffectId, what: &str, hook: Hook<'_>) -> Result<(), Failure> {
        let refused = |reason| refusal(format!("{what} of the task `{}`", self.scope.task), reason);
        self.hook(id, hook).await.map_err(refused)
    }

    pub fn warn(&self, message: impl std::fmt::Display) {
        self.effects.emit(Event::Warning { message: format!("task `{}`: {message}", self.scope.task) });
    }
}
