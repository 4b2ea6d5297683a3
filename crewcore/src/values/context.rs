//! What user code is told of the run that calls it.

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::values::host::Host;
use crate::values::scope::Scope;

/// The run, task and agent on whose behalf a tool or a hook is called.
#[derive(Debug, Clone, Default)]
pub struct RunContext {
    run_id: String,
    task: String,
    agent_name: String,
    agent_role: String,
    question_id: Option<String>,
    states: States,
    host: Option<Arc<dyn Host>>,
}

impl RunContext {
    /// Identifies the run. Like the three below, it is empty when a tool is called outside a crew.
    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    /// The name of the task in hand. It and the agent's are also empty before and after a kickoff.
    pub fn task_name(&self) -> &str {
        &self.task
    }

    /// The name of the agent.
    pub fn agent_name(&self) -> &str {
        &self.agent_name
    }

    /// The agent's role, with inputs filled in.
    pub fn agent_role(&self) -> &str {
        &self.agent_role
    }

    /// The id of the question that a `Person` is being asked, by which a `Resume` can answer it later.
    pub fn question_id(&self) -> Option<&str> {
        self.question_id.as_deref()
    }

    /// The value of type `T` that was given to the crew or the kickoff as state.
    pub fn state<T: Send + Sync + 'static>(&self) -> Option<State<T>> {
        self.states.0.get(&StateKey::of::<T>())?.clone().downcast().ok().map(State)
    }
}

// These are not methods, because those of `RunContext` are public for good.

pub fn host_of(context: &RunContext) -> Option<&dyn Host> {
    context.host.as_deref()
}

pub fn with_host(context: RunContext, host: Arc<dyn Host>) -> RunContext {
    RunContext { host: Some(host), ..context }
}

pub fn with_question(context: RunContext, question_id: &str) -> RunContext {
    RunContext { question_id: Some(question_id.to_owned()), ..context }
}

pub fn with_state<T: Send + Sync + 'static>(mut context: RunContext, value: T) -> RunContext {
    context.states.insert(value);
    context
}

pub fn with_states(context: RunContext, states: &States) -> RunContext {
    RunContext { states: states.over(&context.states), ..context }
}

/// A state: how many served crews stand above this run, its own included.
#[derive(Debug, Clone, Copy)]
pub struct Depth(pub u64);

/// Where the metadata of a request holds the [`Depth`] of the run that makes it.
pub const DEPTH_KEY: &str = "crewkit/depth";

impl Depth {
    const MAX: u64 = 3;

    /// That of a run which this one asks of the served crew called `name`.
    pub fn below(self, name: &str) -> Result<Self, String> {
        let limit = Self::MAX;
        let refusal = || {
            format!(
                "the crew `{name}` was not run, because crews may call crews only to a depth of {limit}; do the work without it"
            )
        };
        (self.0 < limit).then(|| Self(self.0 + 1)).ok_or_else(refusal)
    }
}

/// A value of the application's, such as a database pool. A tool asks for it by taking an argument of this type.
#[derive(Debug)]
pub struct State<T>(Arc<T>);

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StateKey {
    id: TypeId,
    pub type_name: &'static str,
}

impl StateKey {
    pub fn of<T: 'static>() -> Self {
        Self { id: TypeId::of::<T>(), type_name: type_name::<T>() }
    }
}

/// One value for each type.
#[derive(Clone, Default)]
pub struct States(Arc<BTreeMap<StateKey, Arc<dyn Any + Send + Sync>>>);

impl States {
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        Arc::make_mut(&mut self.0).insert(StateKey::of::<T>(), Arc::new(value));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, key: &StateKey) -> bool {
        self.0.contains_key(key)
    }

    /// These, laid over `base`.
    pub fn over(&self, base: &Self) -> Self {
        Self(Arc::new(base.0.iter().chain(self.0.iter()).map(|(key, value)| (*key, value.clone())).collect()))
    }

    pub fn context(&self, run_id: &str, scope: Scope<'_>) -> RunContext {
        RunContext {
            run_id: run_id.to_owned(),
            task: scope.task.to_owned(),
            agent_name: scope.agent.to_owned(),
            agent_role: scope.role.to_owned(),
            question_id: None,
            states: self.clone(),
            host: None,
        }
    }
}

impl fmt::Debug for States {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys().map(|key| key.type_name)).finish()
    }
}
