//! The settings by which tasks fan out, are managed and are held to a budget.

use crewcore::base::problem::Located;
use crewcore::spec::{FocusSpec, Process};

use super::{Agent, CrewBuilder, Limits, Llm, NameOf, Task};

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
}

impl Agent {
    /// Lets it hand work and questions to the other agents.
    pub fn allow_delegation(mut self, allow: bool) -> Self {
        self.spec.value.allow_delegation = allow;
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

    /// Cuts each long page that its tools read to the `max_chars` that bear most on `question`.
    #[track_caller]
    pub fn focus(mut self, question: impl Into<String>, max_chars: u32) -> Self {
        let max_chars = self.faults.count("max_chars", max_chars);
        self.spec.value.focus = Some(Located::here(FocusSpec { on: question.into(), max_chars }));
        self
    }
}
