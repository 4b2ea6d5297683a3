//! One agent's piece of work: a task, a review, a plan, or what a coworker handed over.

use serde_json::Value;
use tracing::Instrument;

use super::Run;
use super::agent::Conversation;
use crate::plan::{AgentGuards, Plan, PlannedAgent};
use crate::spec::FocusSpec;
use crate::step::requests::RunHook;
use crate::step::{Backend, Hook, Segment, Step, StepPath, Steps};
use crate::values::edition::Edition;
use crate::values::failure::{Failure, refusal};
use crate::values::scope::Scope;
use crate::values::spans;

/// How many agents may stand between a task and the one that does the work.
const MAX_DELEGATION_DEPTH: usize = 3;

/// What stays the same throughout a conversation.
pub(super) struct Job<'a, B> {
    pub run: &'a Run<'a, B>,
    pub steps: &'a Steps<'a, B>,
    pub plan: &'a Plan,
    pub path: StepPath,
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

impl<'a, B: Backend> Job<'a, B> {
    /// A job within `task` for `agent`, with its own tools. `above` are the agents that wait for it.
    pub fn new(run: &'a Run<'a, B>, path: StepPath, task: &'a str, agent: usize, above: &[usize]) -> Self {
        let plan = run.crew.plan;
        let chain = [above, &[agent]].concat();
        let agent = &plan.agents[agent];
        let delegates = (agent.spec.allow_delegation || !agent.takes_work) && above.len() < MAX_DELEGATION_DEPTH;
        let others = plan
            .agents
            .iter()
            .enumerate()
            .filter(|(index, other)| delegates && other.takes_work && !chain.contains(index));
        let coworkers = others.map(|(index, other)| (index, other.sources.as_slice())).collect();
        let scope = Scope { task, agent: &agent.name, role: agent.role() };
        Self {
            run,
            steps: run.steps,
            plan,
            path,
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
    pub fn hand_to(&self, path: StepPath, agent: usize) -> Self {
        Self { focus: self.focus, ..Self::new(self.run, path, self.scope.task, agent, &self.chain) }
    }

    /// The step of this job's that has this path.
    pub fn at<'p>(&self, path: &'p StepPath) -> Step<'p>
    where
        'a: 'p,
    {
        Step { path, scope: self.scope }
    }

    /// Puts one request to the agent, with what it knows and remembers about `subject`.
    pub async fn consult(&self, subject: &str, request: Vec<String>) -> Result<Advice, Failure> {
        self.timed(async {
            let mut conversation = Conversation::open(self).await?;
            conversation.begin(self.retrieve(subject).await?, request).await;
            let answer = conversation.answer(&self.path).await?;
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
    pub fn timed<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> impl Future<Output = Result<T, Failure>> {
        // Boxed, because delegation makes this future part of itself.
        // An `async fn` would keep room for the unboxed `work` too, which is 9 KB for each task.
        let work = Box::pin(work);
        async move {
            let Some(limit) = self.agent.spec.max_execution_time else { return work.await };
            let outcome = self.steps.within(self.at(&self.path.child(Segment::Deadline)), limit.0, work).await;
            outcome.unwrap_or_else(|| Err(Failure::TimedOut { task: self.scope.task.to_owned(), limit: limit.0 }))
        }
    }

    pub async fn hook(&self, path: &StepPath, hook: Hook<'_>) -> Result<(), String> {
        if !self.plan.has_hooks {
            return Ok(());
        }
        let is_before = matches!(hook, Hook::BeforeTask(_) | Hook::BeforeTool(..));
        let path = path.named(if is_before { "before" } else { "after" });
        match self.steps.run(self.at(&path), &RunHook::new(&hook)).await? {
            Some(changed) => hook.replace_subject(changed).map_err(|error| error.to_string()),
            None => Ok(()),
        }
    }

    /// A hook whose refusal of `what` ends the run.
    pub async fn hook_or_stop(&self, path: &StepPath, what: &str, hook: Hook<'_>) -> Result<(), Failure> {
        self.hook(path, hook).await.map_err(|reason| self.refusal_of(what, reason))
    }

    pub fn guards(&self) -> AgentGuards<'_> {
        AgentGuards::of(&self.agent.name, &self.agent.spec)
    }

    pub fn refusal_of(&self, what: &str, reason: String) -> Failure {
        refusal(format!("{what} of the task `{}`", self.scope.task), reason)
    }

    pub fn warn(&self, message: impl std::fmt::Display) {
        self.steps.report.warn(format!("task `{}`: {message}", self.scope.task));
    }
}
