//! The settings by which tasks fan out, are managed, are checked and are held to a budget.

use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;

use crewcore::base::problem::Located;
use crewcore::spec::{Code, Condition, ConditionFn, FocusSpec, Guardrail, GuardrailFn, Process, ReviewSpec};
use crewcore::values::condition::ConditionContext;
use crewcore::values::output::TaskOutput;

use super::{Agent, CrewBuilder, Limits, Llm, NameOf, Task, strings};

fn guardrail<E: Display>(
    name: String,
    check: impl Fn(&TaskOutput) -> Result<(), E> + Send + Sync + 'static,
) -> Guardrail {
    Code::new(
        name,
        Arc::new(move |draft: &TaskOutput| check(draft).map_err(|fault| fault.to_string())) as Arc<GuardrailFn>,
    )
}

fn condition(name: String, holds: impl Fn(&ConditionContext<'_>) -> bool + Send + Sync + 'static) -> Condition {
    Code::new(name, Arc::new(holds) as Arc<ConditionFn>)
}

impl CrewBuilder {
    /// How tasks are given out. Default: each to its own agent.
    pub fn process(mut self, process: Process) -> Self {
        self.spec.process = process;
        self
    }

    /// Makes one of the crew's agents its manager, for [`Process::Hierarchical`]. Default: one is appointed.
    #[track_caller]
    pub fn manager_agent(mut self, agent: impl NameOf<Agent>) -> Self {
        self.spec.manager_agent = Some(Located::here(agent.name_of().to_owned()));
        self
    }

    /// The appointed manager's model. Default: the crew's.
    #[track_caller]
    pub fn manager_llm(mut self, llm: impl Into<Llm>) -> Self {
        self.spec.manager_llm = Some(llm.into().declare(&mut self.faults));
        self
    }

    /// Drafts a plan first, and gives each task its part.
    pub fn planning(mut self, plan: bool) -> Self {
        self.spec.planning = plan;
        self
    }

    /// The planner's model. Default: the crew's.
    #[track_caller]
    pub fn planning_llm(mut self, llm: impl Into<Llm>) -> Self {
        self.spec.planning_llm = Some(llm.into().declare(&mut self.faults));
        self
    }

    /// What one run may use.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.faults.0.extend(limits.faults.0);
        self.spec.limits = limits.spec;
        self
    }

    /// Model requests in any minute, by all agents and all kickoffs of this crew together.
    #[track_caller]
    pub fn max_rpm(mut self, requests: u32) -> Self {
        self.spec.max_rpm = self.faults.count("max_rpm", requests);
        self
    }

    /// Tasks and items in flight at once, in one run. Default: 16.
    #[track_caller]
    pub fn max_concurrency(mut self, tasks: u32) -> Self {
        self.spec.max_concurrency = self.faults.count("max_concurrency", tasks);
        self
    }

    /// Registers a function, so that `guardrail:` in YAML can name it. See [`Task::guardrail_fn`].
    pub fn register_guardrail<E: Display>(
        mut self,
        name: impl Into<String>,
        check: impl Fn(&TaskOutput) -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        self.registry.guardrails.push(guardrail(name.into(), check));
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
    /// Lets it hand work and questions to the other agents.
    pub fn allow_delegation(mut self, allow: bool) -> Self {
        self.spec.value.allow_delegation = allow;
        self
    }

    /// Names or globs of its tools that run only with the approval of the crew's [`Person`](crate::Person).
    pub fn require_approval(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.value.require_approval.extend(strings(tools));
        self
    }

    /// Its model requests in any minute. The crew's limit holds too.
    #[track_caller]
    pub fn max_rpm(mut self, requests: u32) -> Self {
        self.spec.value.max_rpm = self.faults.count("max_rpm", requests);
        self
    }

    /// Whether to shorten a conversation that outgrows the model's window. Default: true.
    pub fn respect_context_window(mut self, respect: bool) -> Self {
        self.spec.value.respect_context_window = Some(respect);
        self
    }
}

impl Task {
    /// Starts it beside the async tasks around it. It then sees only the answers that its `context` names.
    pub fn async_execution(mut self, is_async: bool) -> Self {
        self.spec.value.async_execution = is_async;
        self
    }

    /// Runs it once for each item of a list, as `{item}`, concurrently: `TASK`, `TASK.FIELD` or `inputs.NAME`.
    #[track_caller]
    pub fn for_each(mut self, list: impl Into<String>) -> Self {
        self.spec.value.for_each = Some(Located::here(list.into()));
        self
    }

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
        self.spec.value.guardrails.push(Located::here(guardrail(Location::caller().to_string(), check)));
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

    /// Cuts each long page that its tools read to the `max_chars` that bear most on `question`.
    #[track_caller]
    pub fn focus(mut self, question: impl Into<String>, max_chars: u32) -> Self {
        let max_chars = self.faults.count("max_chars", max_chars);
        self.spec.value.focus = Some(Located::here(FocusSpec { on: question.into(), max_chars }));
        self
    }

    /// Has `agent` approve the answer or send it back, up to `max_rounds` times. Then it stands, with a warning.
    #[track_caller]
    pub fn review(mut self, agent: impl NameOf<Agent>, max_rounds: u32) -> Self {
        let max_rounds = self.faults.count("max_rounds", max_rounds);
        self.spec.value.review = Some(Located::here(ReviewSpec { agent: agent.name_of().to_owned(), max_rounds }));
        self
    }

    /// Has the crew's [`Person`](crate::Person) approve the answer or send it back.
    pub fn human_input(mut self, ask: bool) -> Self {
        self.spec.value.human_input = ask;
        self
    }
}
