//! Gathering a flow. It writes the same spec that a file does.

use std::any::TypeId;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::path::Path;
use std::time::Duration;

use crewcore::base::problem::{Located, Place, Problem};
use crewcore::load::declare;
use crewcore::values::reading::Reading;
use crewcore::values::tools::typed::schema_of;
use crewflow::state::ID;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::action::template;
use super::{Flow, FlowState, Method, Step, read, step};
use crate::checked_flow::Function;
use crate::define::FlowDraft;
use crate::{ConditionContext, Crew, CrewBuilder, Hooks, Inputs, Journal, Limits, Llm, McpServer, Person, Result};
use crate::{Runtime, TaskOutput, ToolRef, Toolset};

/// Gathers a flow. Nothing fails until [`build`](Self::build), which reports every fault together.
#[must_use]
pub struct FlowBuilder<S = Inputs> {
    settings: CrewBuilder,
    draft: FlowDraft,
    state: PhantomData<fn() -> S>,
}

impl<S: FlowState> Flow<S> {
    /// Starts a flow with no methods.
    #[track_caller]
    pub fn builder(name: impl Into<String>) -> FlowBuilder<S> {
        let mut draft = FlowDraft::default();
        draft.spec.place = Place::caller();
        FlowBuilder::of(Crew::builder().name(name), draft)
    }

    /// Starts from a project, given as its folder or its flow's file. Add the steps that it names, then `build` it.
    ///
    /// The file's own schema and defaults for the state hold over those of `S`.
    #[track_caller]
    pub fn load(path: impl AsRef<Path>) -> FlowBuilder<S> {
        let (settings, draft) = read::flow_at(path.as_ref(), Reading::Bridged);
        FlowBuilder::of(settings, draft)
    }
}

impl<S: FlowState> FlowBuilder<S> {
    #[track_caller]
    fn of(mut settings: CrewBuilder, mut draft: FlowDraft) -> Self {
        let place = Place::caller();
        let state = &mut draft.spec.state;
        let schema = Some(schema_of::<S>()).filter(|schema| schema.get("properties").is_some());
        state.schema = state.schema.take().or(schema.map(|value| Located { value, place: place.clone() }));
        match serde_json::to_value(S::default()) {
            Ok(Value::Object(defaults)) => {
                let is_left_to_the_run = |name: &str, value: &Value| name == ID && (value.is_null() || value == "");
                for (name, value) in defaults.into_iter().filter(|(name, value)| !is_left_to_the_run(name, value)) {
                    state.default.entry(name).or_insert(Located { value, place: place.clone() });
                }
            }
            _ => settings.faults.0.push(place.error("a flow's state must have named fields", "make it a struct")),
        }
        Self { settings, draft, state: PhantomData }
    }

    /// Adds a method. Routers that wait for one event run in the order in which they were added.
    pub fn method(mut self, method: Method<S>) -> Self {
        let Method { name, spec, function, crews, faults, .. } = method;
        self.settings.faults.0.extend(faults.0);
        if let Some(function) = function.filter(|_| !self.draft.spec.methods.contains_key(&name)) {
            self.add_function(name.clone(), function, &spec.place);
        }
        declare("method", name, spec, &mut self.draft.spec.methods, &mut self.settings.faults.0);
        crews.into_iter().fold(self, Self::add_crew)
    }

    /// Gives the flow a function, which `call: code` and [`Action::code`](super::Action::code) reach by `name`.
    #[track_caller]
    pub fn register_step<F, T, E>(
        mut self,
        name: impl Into<String>,
        function: impl Fn(Step<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Serialize,
        E: Display,
    {
        self.add_function(name.into(), step::erased(function), &Place::caller());
        self
    }

    /// Gives the flow a crew, which [`Step::kickoff`] and `from_declaration` reach by the crew's name.
    ///
    /// The flow must know its crews before it runs, to check their models, hide their secrets and resume them.
    #[track_caller]
    pub fn crew(self, crew: &Crew) -> Self {
        self.add_crew(Located::here(crew.clone()))
    }

    /// A default value for a field of the state.
    #[track_caller]
    pub fn input(mut self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.draft.spec.state.default.insert(field.into(), Located::here(value.into()));
        self
    }

    /// A template for the result, such as `"${outputs.write}"`. Default: the output of the last method to finish.
    #[track_caller]
    pub fn output(mut self, result: impl Into<Value>) -> Self {
        self.draft.spec.output = Some(template(&result.into(), &mut self.settings.faults.0));
        self
    }

    /// Makes each run one turn of a chat.
    #[track_caller]
    pub fn conversational(mut self, chat: super::Conversational) -> Self {
        self.draft.spec.conversational = Some(chat.declare(&mut self.settings.faults));
        self
    }

    /// See [`CrewBuilder::register_guardrail_async`].
    pub fn register_guardrail_async<F: Future<Output = Result<(), E>> + Send + 'static, E: Display>(
        self,
        name: impl Into<String>,
        check: impl Fn(TaskOutput, crate::RunContext) -> F + Send + Sync + 'static,
    ) -> Self {
        Self { settings: self.settings.register_guardrail_async(name, check), ..self }
    }

    /// How often any one method may run. One visit more fails the run. Default: 100.
    #[track_caller]
    pub fn max_method_calls(mut self, visits: u32) -> Self {
        self.draft.spec.max_method_calls = self.settings.faults.count("max_method_calls", visits);
        self
    }

    /// Checks the flow and its crews, and reports everything that is wrong. It contacts nothing and needs no key.
    pub fn build(mut self) -> Result<Flow<S>> {
        self.settings.flow = Some(Box::new(self.draft));
        Ok(Flow { crew: self.settings.build()?, state: PhantomData })
    }

    fn add_function(&mut self, name: String, function: Function, place: &Place) {
        if self.draft.functions.insert(name.clone(), function).is_some() {
            self.settings.faults.0.push(place.error(format!("two steps are named `{name}`"), "rename one"));
        }
    }

    fn add_crew(mut self, crew: Located<Crew>) -> Self {
        let name = crew.name().to_owned();
        let fault = match self.draft.crews.get(&name) {
            _ if crew.0.flow.is_some() => {
                Some((format!("`{name}` is a flow, which cannot stand in another"), "add its methods"))
            }
            Some(known) if !std::sync::Arc::ptr_eq(&known.0, &crew.0) => {
                Some((format!("two crews are named `{name}`"), "give each a `.name(…)`"))
            }
            _ => None,
        };
        self.settings.faults.0.extend(fault.map(|(fault, fix)| crew.place.error(fault, fix)));
        self.draft.crews.insert(name, crew);
        self
    }

    /// A value such as a client or a pool, for tools, hooks and [`Step::context`]. It is no part of the flow's state.
    ///
    /// See [`CrewBuilder::state`].
    #[track_caller]
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.settings.faults.0.extend(mistaken_state::<S, T>());
        Self { settings: self.settings.state(value), ..self }
    }
}

/// The fault of giving `state` a value of `S`, the type of the flow's own state.
#[track_caller]
pub(super) fn mistaken_state<S: 'static, T: 'static>() -> Option<Problem> {
    let fault = "`state` is for a value such as a client, and does not set the flow's own state";
    let fault = Place::caller().error(fault, "pass the flow's state to `kickoff`, as its inputs");
    (TypeId::of::<T>() == TypeId::of::<S>()).then_some(fault)
}

/// Settings that a flow has just as a crew does.
macro_rules! as_for_a_crew {
    ($($(#[$doc:meta])* fn $name:ident$(<$generic:ident: [$($bound:tt)+]>)?($($argument:ident: $kind:ty),*);)*) => {
        impl<S> FlowBuilder<S> {$(
            $(#[$doc])*
            #[doc = concat!("\n\nSee [`CrewBuilder::", stringify!($name), "`].")]
            #[track_caller]
            pub fn $name$(<$generic: $($bound)+>)?(self, $($argument: $kind),*) -> Self {
                Self { settings: self.settings.$name$(::<$generic>)?($($argument),*), ..self }
            }
        )*}
    };
}

as_for_a_crew! {
    /// What the flow does.
    fn description(description: impl Into<String>);
    /// Keeps each run, so that it can pause and be resumed. Its crews' own journals are not used.
    fn journal(journal: impl Journal + 'static);
    /// Who answers the questions of the flow and of all its crews.
    fn person(person: impl Person + 'static);
    /// The model of every agent and crew that names none.
    fn llm(llm: impl Into<Llm>);
    /// What one run may use, with all its crews together.
    fn limits(limits: Limits);
    /// What a tool, or the [`Step::once`] with this name, gives in a dry run.
    fn stub(tool: impl Into<String>, result: impl Into<serde_json::Value>);
    /// Methods in flight at once.
    fn max_concurrency(methods: u32);
    /// Hooks for the flow's own kickoff, and for the tasks, model requests and tool calls of all its crews.
    fn hooks(hooks: impl Hooks + 'static);
    /// The runtime to run on.
    fn runtime(runtime: &Runtime);
    /// The folder where relative paths start.
    fn dir(folder: impl AsRef<Path>);
    /// Adds a server, which all the flow's agents and tool calls share one connection to.
    fn mcp_server(server: impl Into<McpServer>);
    /// Adds the servers in an editor's file.
    fn mcp_config(path: impl AsRef<Path>);
    /// Connects to `server` in place of the one that the flow declares under `name`.
    fn replace_mcp_server(name: impl Into<String>, server: impl Into<McpServer>);
    /// The `connect_timeout` of every server that sets none.
    fn mcp_connect_timeout(limit: Duration);
    /// Makes any departure from `crew.lock` an error.
    fn locked(locked: bool);
    /// Names whose values are secrets.
    fn secrets(names: impl IntoIterator<Item = impl Into<String>>);
    /// Names whose values are no secrets.
    fn not_secret(names: impl IntoIterator<Item = impl Into<String>>);
    /// Registers a tool, for `call: tool` and for agents.
    fn register_tool(tool: impl Into<ToolRef>);
    /// Registers a toolset.
    fn register_toolset(name: impl Into<String>, toolset: impl Toolset + 'static);
    /// Registers a type, for `response_format` and `output_json`.
    fn register_output_type<T: [JsonSchema + DeserializeOwned]>();
    /// Registers a guardrail.
    fn register_guardrail<E: [Display]>(name: impl Into<String>, check: impl Fn(&TaskOutput) -> Result<(), E> + Send + Sync + 'static);
    /// Registers a task's condition.
    fn register_condition(name: impl Into<String>, holds: impl Fn(&ConditionContext<'_>) -> bool + Send + Sync + 'static);
}

#[cfg(feature = "knowledge")]
as_for_a_crew! {
    /// Adds something for the flow's own agents to answer from.
    fn knowledge_source(source: impl Into<crate::KnowledgeSource>);
    /// Adds several.
    fn knowledge_sources(sources: impl IntoIterator<Item = impl Into<crate::KnowledgeSource>>);
    /// How that is searched.
    fn knowledge_config(config: crate::KnowledgeConfig);
    /// A model that adds search by meaning.
    fn embedder(embedder: impl Into<Llm>);
    /// The memory of the flow's own agents. Its scope is filled from the flow's inputs.
    fn memory(memory: impl Into<crate::Memory>);
    /// Adds skills for the flow's own agents.
    fn skills(skills: impl IntoIterator<Item = impl AsRef<Path>>);
}

impl<S> fmt::Debug for FlowBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FlowBuilder").field(&self.settings.spec.name).field(&self.draft.spec).finish()
    }
}
