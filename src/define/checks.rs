//! The settings by which tasks, answers and calls are checked.

use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crewcore::base::problem::Located;
use crewcore::spec::{
    ApprovalRule, Code, CommandCheck, Condition, ConditionFn, Endpoint, Guardrail, GuardrailCode, GuardrailFn,
    OnReject, ReviewSpec,
};
use crewcore::values::condition::ConditionContext;
use crewcore::values::context::RunContext;
use crewcore::values::output::TaskOutput;
use crewcore::values::verdict::Verdict;

use super::{Agent, CrewBuilder, Faults, NameOf, Task, strings};

/// A program that checks an answer, for [`Task::guardrail_command`]. An array of words converts into one.
#[derive(Debug, Clone)]
#[must_use]
pub struct GuardrailCommand {
    check: CommandCheck,
    faults: Faults,
}

impl GuardrailCommand {
    /// The program and its arguments. No shell reads them.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let check = CommandCheck { endpoint: Endpoint::of_command(strings(command)), call_timeout: None };
        Self { check, faults: Faults::default() }
    }

    /// Sets a variable for it.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.check.endpoint.env.insert(name.into(), value.into().into());
        self
    }

    /// How long it may take. Default: 120 seconds.
    #[track_caller]
    pub fn call_timeout(mut self, limit: Duration) -> Self {
        self.check.call_timeout = self.faults.time("call_timeout", limit);
        self
    }
}

impl<S: Into<String>, const N: usize> From<[S; N]> for GuardrailCommand {
    fn from(command: [S; N]) -> Self {
        Self::new(command)
    }
}

/// A user's plain function, as a guardrail or a condition.
struct Function<F>(F);

#[async_trait]
impl<E: Display, F: Fn(&TaskOutput) -> Result<(), E> + Send + Sync> GuardrailFn for Function<F> {
    async fn check(&self, draft: &TaskOutput, _: &RunContext) -> Verdict {
        self.0(draft).map_or_else(|fault| Verdict::Objected(fault.to_string()), |()| Verdict::Passed(None))
    }
}

/// A user's function that awaits, as a guardrail.
struct AsyncFunction<C>(C);

#[async_trait]
impl<C, F, E> GuardrailFn for AsyncFunction<C>
where
    C: Fn(TaskOutput, RunContext) -> F + Send + Sync,
    F: Future<Output = Result<(), E>> + Send,
    E: Display,
{
    async fn check(&self, draft: &TaskOutput, context: &RunContext) -> Verdict {
        let checked = self.0(draft.clone(), context.clone()).await;
        checked.map_or_else(|fault| Verdict::Objected(fault.to_string()), |()| Verdict::Passed(None))
    }
}

#[async_trait]
impl<F: Fn(&ConditionContext<'_>) -> bool + Send + Sync> ConditionFn for Function<F> {
    async fn holds(&self, facts: &ConditionContext<'_>, _: &RunContext) -> Result<bool, String> {
        Ok(self.0(facts))
    }
}

fn guardrail(name: String, function: impl GuardrailFn + 'static) -> Guardrail {
    Code::new(name, Arc::new(GuardrailCode::Function(Box::new(function))))
}

fn condition(name: String, holds: impl Fn(&ConditionContext<'_>) -> bool + Send + Sync + 'static) -> Condition {
    Code::new(name, Arc::new(Function(holds)) as Arc<dyn ConditionFn>)
}

impl CrewBuilder {
    /// Registers a function, so that `guardrail:` in YAML can name it. See [`Task::guardrail_fn`].
    pub fn register_guardrail<E: Display>(
        mut self,
        name: impl Into<String>,
        check: impl Fn(&TaskOutput) -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        self.registry.guardrails.push(guardrail(name.into(), Function(check)));
        self
    }

    /// The same, for a function that awaits. See [`Task::guardrail_async`].
    pub fn register_guardrail_async<F: Future<Output = Result<(), E>> + Send + 'static, E: Display>(
        mut self,
        name: impl Into<String>,
        check: impl Fn(TaskOutput, RunContext) -> F + Send + Sync + 'static,
    ) -> Self {
        self.registry.guardrails.push(guardrail(name.into(), AsyncFunction(check)));
        self
    }

    /// Registers a function, so that `condition:` in YAML can name it.
    pub fn register_condition(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&ConditionContext<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.registry.conditions.push(condition(name.into(), holds));
        self
    }
}

impl Agent {
    /// Names or globs of its tools that run only with the approval of the crew's [`Person`](crate::Person).
    pub fn require_approval(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.value.require_approval.extend(strings(tools));
        self
    }

    /// Makes a call to `tool`, a name or a glob, wait for approval if a Jinja expression over its arguments holds or
    /// cannot be evaluated.
    ///
    /// ```
    /// let clerk = crewkit::Agent::new("Clerk", "Settle complaints", "Fair.").require_approval_when("refund", "amount > 100");
    /// ```
    #[track_caller]
    pub fn require_approval_when(mut self, tool: impl Into<String>, when: impl Into<String>) -> Self {
        self.spec.value.approval_rules.push(Located::here(ApprovalRule { tool: tool.into(), when: when.into() }));
        self
    }
}

impl Task {
    /// Skips it unless a Jinja expression holds, such as `tasks.triage.json.urgent and inputs.tier > 1`.
    #[track_caller]
    pub fn condition(mut self, expression: impl Into<String>) -> Self {
        self.spec.value.condition = Some(Located::here(Code::unbound(expression)));
        self
    }

    /// Skips it unless `holds`.
    #[track_caller]
    pub fn condition_fn(mut self, holds: impl Fn(&ConditionContext<'_>) -> bool + Send + Sync + 'static) -> Self {
        self.spec.value.condition = Some(Located::here(condition(Location::caller().to_string(), holds)));
        self
    }

    /// Adds a rule in plain language, which the agent's model judges the answer by.
    #[track_caller]
    pub fn guardrail(mut self, rule: impl Into<String>) -> Self {
        self.spec.value.guardrails.push(Located::here(Code::unbound(rule)));
        self
    }

    /// Adds a check of the answer. Its error goes back to the agent, which tries again.
    ///
    /// ```
    /// let task = crewkit::Task::new("Write a headline", "One line")
    ///     .guardrail_fn(|draft| if draft.raw.len() <= 60 { Ok(()) } else { Err("keep it to 60 characters") });
    /// ```
    #[track_caller]
    pub fn guardrail_fn<E: Display>(
        mut self,
        check: impl Fn(&TaskOutput) -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        self.spec.value.guardrails.push(Located::here(guardrail(Location::caller().to_string(), Function(check))));
        self
    }

    /// As [`guardrail_fn`](Self::guardrail_fn), for a function that awaits or needs the run's [state](RunContext::state).
    ///
    /// An error goes back to the agent. A panic fails the run.
    ///
    /// ```
    /// # struct Orders;
    /// # impl Orders { async fn has(&self, _: &str) -> bool { true } }
    /// let task = crewkit::Task::new("Find the order", "Its number").guardrail_async(async |draft, context| {
    ///     let orders = context.state::<Orders>().ok_or("there are no orders")?;
    ///     if orders.has(&draft.raw).await { Ok(()) } else { Err("there is no such order") }
    /// });
    /// ```
    #[track_caller]
    pub fn guardrail_async<F: Future<Output = Result<(), E>> + Send + 'static, E: Display>(
        mut self,
        check: impl Fn(TaskOutput, RunContext) -> F + Send + Sync + 'static,
    ) -> Self {
        self.spec.value.guardrails.push(Located::here(guardrail(Location::caller().to_string(), AsyncFunction(check))));
        self
    }

    /// Adds a program that gets the answer on standard input. It passes the answer by exiting with 0, and otherwise
    /// its output goes back to the agent.
    ///
    /// ```
    /// let task = crewkit::Task::new("Write a query", "SQL").guardrail_command(["sqlfluff", "lint", "-"]);
    /// ```
    #[track_caller]
    pub fn guardrail_command(mut self, command: impl Into<GuardrailCommand>) -> Self {
        let GuardrailCommand { check, faults } = command.into();
        self.faults.0.extend(faults.0);
        self.spec.value.guardrails.push(Located::here(check.into_guardrail()));
        self
    }

    /// How often each guardrail, the schema, `cite_sources` or `require_tool_use` may send the answer back. Default: 3.
    pub fn guardrail_max_retries(mut self, retries: u32) -> Self {
        self.spec.value.guardrail_max_retries = Some(retries);
        self
    }

    /// The answer counts only after a call to one of these tools has succeeded. `["*"]` is any tool.
    pub fn require_tool_use(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.value.require_tool_use.extend(strings(tools));
        self
    }

    /// Every URL in the answer must be a page that this run has read, and every quotation must be in its source.
    pub fn cite_sources(mut self, cite: bool) -> Self {
        self.spec.value.cite_sources = cite;
        self
    }

    /// Has `agent` approve the answer or send it back, up to `max_rounds` times. By default it then stands.
    #[track_caller]
    pub fn review(mut self, agent: impl NameOf<Agent>, max_rounds: u32) -> Self {
        let max_rounds = self.faults.count("max_rounds", max_rounds);
        let on_reject = self.spec.review.as_ref().map(|review| review.on_reject).unwrap_or_default();
        let review = ReviewSpec { agent: agent.name_of().to_owned(), max_rounds, on_reject };
        self.spec.value.review = Some(Located::here(review));
        self
    }

    /// What becomes of an answer that its [reviewer](Self::review) has not approved when the rounds run out.
    #[track_caller]
    pub fn on_reject(mut self, on_reject: OnReject) -> Self {
        self.spec.value.review.get_or_insert(Located::here(ReviewSpec::default())).value.on_reject = on_reject;
        self
    }

    /// Has the crew's [`Person`](crate::Person) approve the answer or send it back.
    pub fn human_input(mut self, ask: bool) -> Self {
        self.spec.value.human_input = ask;
        self
    }
}
