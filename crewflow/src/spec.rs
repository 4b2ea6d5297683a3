//! The one description of a flow, as plain data. Files and builders both produce it.
//!
//! What a flow shares with a crew, such as its name, model, servers and limits, is in a `CrewSpec` beside it.

use std::num::NonZeroU32;

use crewcore::base::problem::{Located, Place};
use crewcore::spec::{AgentSpec, CrewSpec, LlmSpec, TaskSpec, ToolSpec};
use crewcore::values::seconds::Seconds;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::expression::{Expression, Template};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FlowSpec {
    pub state: StateSpec,
    pub max_method_calls: Option<NonZeroU32>,
    /// In the order in which they are written, which is the order in which routers run.
    pub methods: IndexMap<String, Located<MethodSpec>>,
    pub output: Option<Template>,
    pub conversational: Option<Located<ConversationalSpec>>,
    /// Where `persist` or `checkpoint` asks for a journal.
    pub persist: Option<Place>,
    pub place: Place,
}

impl FlowSpec {
    pub fn max_method_calls(&self) -> u32 {
        self.max_method_calls.map_or(100, NonZeroU32::get)
    }

    /// Every action but an `each`, and each step of those, under the name that its crew has.
    pub fn actions(&self) -> impl Iterator<Item = (String, &Located<Action>)> {
        self.methods.iter().flat_map(|(name, method)| method.actions(name))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let of_methods = self.methods.values().flat_map(|method| method.expressions());
        of_methods.chain(self.output.iter().flat_map(Template::expressions))
    }
}

/// How a flow that chats replies, and chooses a route for each message.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ConversationalSpec {
    pub llm: Option<Located<LlmSpec>>,
    pub system_prompt: Option<String>,
    /// Unset, a model chooses only if there is a route of the flow's own.
    pub router: Option<RouterSpec>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct RouterSpec {
    pub llm: Option<Located<LlmSpec>>,
    pub prompt: Option<String>,
    pub routes: Vec<String>,
    pub route_descriptions: IndexMap<String, String>,
    pub fallback_intent: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct StateSpec {
    pub schema: Option<Located<Value>>,
    /// The Pydantic class that the schema stands for.
    pub class: Option<Located<String>>,
    pub default: IndexMap<String, Located<Value>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct MethodSpec {
    pub description: Option<String>,
    pub action: Located<Action>,
    pub start: Start,
    pub listen: Option<Trigger>,
    pub router: bool,
    pub emit: Option<Vec<String>>,
    pub human_feedback: Option<Located<FeedbackSpec>>,
    pub set: IndexMap<String, Located<Template>>,
    pub timeout: Option<Seconds>,
    pub retry: Retry,
    pub on_error: Option<String>,
}

impl MethodSpec {
    pub fn new(action: Located<Action>) -> Self {
        Self {
            description: None,
            action,
            start: Start::No,
            listen: None,
            router: false,
            emit: None,
            human_feedback: None,
            set: IndexMap::new(),
            timeout: None,
            retry: Retry::default(),
            on_error: None,
        }
    }

    /// The labels that a person's feedback chooses between.
    pub fn outcomes(&self) -> &[String] {
        self.human_feedback.as_ref().map_or(&[], |feedback| &feedback.emit)
    }

    pub fn is_router(&self) -> bool {
        self.router || !self.outcomes().is_empty()
    }

    /// Whether its action's output is its label.
    pub fn routes_by_output(&self) -> bool {
        self.router && self.outcomes().is_empty()
    }

    /// A router's labels, if they can be known, without that of `on_error`.
    pub fn labels(&self) -> Option<&[String]> {
        match (&self.emit, &self.action.value) {
            _ if !self.routes_by_output() => Some(self.outcomes()),
            (Some(emit), _) => Some(emit),
            (None, Action::Expression(expression)) => expression.literal_results(),
            (None, _) => None,
        }
    }

    pub fn triggers(&self) -> impl Iterator<Item = &Trigger> {
        self.start.trigger().into_iter().chain(&self.listen)
    }

    pub fn actions(&self, name: &str) -> Vec<(String, &Located<Action>)> {
        match &self.action.value {
            Action::Each(each) => {
                each.steps.iter().map(|step| (format!("{name}.{}", step.name.value), &step.action)).collect()
            }
            _ => vec![(name.to_owned(), &self.action)],
        }
    }

    pub fn expressions(&self) -> Vec<&Expression> {
        let of_set = self.set.values().flat_map(|template| template.expressions());
        self.action.expressions().into_iter().chain(of_set).collect()
    }

    pub fn runs_code(&self) -> bool {
        self.actions("").iter().any(|(_, action)| matches!(action.value, Action::Code(_)))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    No,
    Always,
    When(Trigger),
}

impl Start {
    pub fn trigger(&self) -> Option<&Trigger> {
        if let Self::When(trigger) = self { Some(trigger) } else { None }
    }
}

/// What a method waits for. An event is the name of a method, or a label.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    Event(Located<String>),
    And(Vec<Trigger>),
    Or(Vec<Trigger>),
}

impl Trigger {
    pub fn events(&self) -> Vec<&Located<String>> {
        match self {
            Self::Event(event) => vec![event],
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::events).collect(),
        }
    }

    /// Those that meet it alone, as branches of an `or`.
    pub fn alternatives(&self) -> Vec<&str> {
        match self {
            Self::Event(event) => vec![event_of(event)],
            Self::And(_) => Vec::new(),
            Self::Or(parts) => parts.iter().flat_map(Self::alternatives).collect(),
        }
    }

    pub fn is_met(&self, has_fired: &impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Event(event) => has_fired(event_of(event)),
            Self::And(parts) => parts.iter().all(|part| part.is_met(has_fired)),
            Self::Or(parts) => parts.iter().any(|part| part.is_met(has_fired)),
        }
    }

    /// Whether it is an `or` that fires on its first event and ignores the rest.
    pub fn is_a_choice(&self) -> bool {
        matches!(self, Self::Or(parts) if parts.len() > 1)
    }
}

/// CrewAI spells a boolean label as Python does. Here both spellings are one event.
pub fn event_of(name: &str) -> &str {
    match name {
        "True" => "true",
        "False" => "false",
        other => other,
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Retry {
    pub times: u32,
    pub wait: Option<Seconds>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FeedbackSpec {
    pub message: String,
    pub emit: Vec<String>,
    pub default_outcome: Option<String>,
    pub llm: Option<Located<LlmSpec>>,
    pub metadata: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Expression(Expression),
    Agent(Box<AgentAction>),
    Crew(CrewAction),
    Each(EachAction),
    Tool(Box<ToolAction>),
    Code(CodeAction),
    /// It could not be read, which was reported then.
    Unreadable,
}

impl Action {
    /// As `call` names it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Expression(_) => "expression",
            Self::Agent(_) => "agent",
            Self::Crew(_) => "crew",
            Self::Each(_) => "each",
            Self::Tool(_) => "tool",
            Self::Code(_) | Self::Unreadable => "code",
        }
    }

    pub fn expressions(&self) -> Vec<&Expression> {
        match self {
            Self::Expression(expression) => vec![expression],
            Self::Agent(agent) => agent.input.expressions(),
            Self::Crew(crew) => crew.inputs.values().flat_map(Template::expressions).collect(),
            Self::Each(each) => {
                [&each.list].into_iter().chain(each.steps.iter().flat_map(EachStep::expressions)).collect()
            }
            Self::Tool(tool) => tool.with.expressions(),
            Self::Code(code) => code.with.expressions(),
            Self::Unreadable => Vec::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct AgentAction {
    pub agent: Located<AgentSpec>,
    /// Its one task, with the schema and the checks of its answer. The input becomes the description.
    pub task: TaskSpec,
    pub input: Template,
    /// Set for the router of a chat: the label for an answer that is none. It is then asked only once.
    pub fallback_label: Option<String>,
}

impl AgentAction {
    pub fn new(agent: Located<AgentSpec>, task: TaskSpec, input: Template) -> Self {
        Self { agent, task, input, fallback_label: None }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct CrewAction {
    pub source: CrewSource,
    pub inputs: IndexMap<String, Template>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum CrewSource {
    Inline(Box<CrewSpec>),
    /// A file or a folder, or the name of a crew that Rust code gave the flow.
    Declared(Located<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct EachAction {
    pub list: Expression,
    pub steps: Vec<EachStep>,
    pub concurrency: Option<NonZeroU32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct EachStep {
    pub name: Located<String>,
    pub condition: Option<Expression>,
    pub action: Located<Action>,
}

impl EachStep {
    pub fn expressions(&self) -> Vec<&Expression> {
        self.condition.iter().chain(self.action.expressions()).collect()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolAction {
    /// A server or a toolset, with any options of a built-in one.
    pub source: ToolSpec,
    /// What follows the `/` of its `ref`.
    pub tool: Option<String>,
    pub with: Template,
}

impl ToolAction {
    pub fn reference(&self) -> String {
        let source = &self.source.code.name;
        self.tool.as_ref().map_or_else(|| source.clone(), |tool| format!("{source}/{tool}"))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct CodeAction {
    /// The name of a step that Rust code gave the flow.
    pub function: String,
    pub with: Template,
}
