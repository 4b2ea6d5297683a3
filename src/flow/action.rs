//! The actions that a flow's file can have, for a flow that is built in Rust.

use crewcore::base::problem::{Located, Place, Problem};
use crewcore::load::Node;
use crewcore::spec::{OutputSpec, TaskSpec};
use crewflow::expression::{Expression, Template};
use crewflow::load::tool_reference;
use crewflow::spec::{self, AgentAction, CodeAction, CrewAction, CrewSource, EachAction, EachStep, ToolAction};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::define::Faults;
use crate::{Agent, Crew, Inputs, schema};

/// What a [`Method`](super::Method) does, when that is no function of its own.
///
/// Its arguments are templates, as in a file: `${CEL}` in any string is evaluated. So text from outside belongs in the
/// state, and never in these.
#[derive(Debug, Clone)]
#[must_use]
pub struct Action {
    pub(super) spec: Located<spec::Action>,
    /// The crews that it runs, which the flow is given too.
    pub(super) crews: Vec<Located<Crew>>,
    pub(super) faults: Faults,
}

impl Action {
    /// The value of a CEL expression.
    #[track_caller]
    pub fn expression(cel: &str) -> Self {
        let mut faults = Faults::default();
        Self::of(spec::Action::Expression(Expression::parse(cel, &Place::caller(), &mut faults.0)), faults)
    }

    /// An agent's answer to `input`.
    #[track_caller]
    pub fn agent(agent: Agent, input: impl Into<Value>) -> Self {
        let Agent { spec: agent, mut faults, .. } = agent;
        let input = template(&input.into(), &mut faults.0);
        Self::of(spec::Action::Agent(Box::new(AgentAction::new(agent, TaskSpec::default(), input))), faults)
    }

    /// A run of `crew`. Its `inputs` are pairs, a map, a struct, or `()`.
    #[track_caller]
    pub fn crew(crew: &Crew, inputs: impl Serialize) -> Self {
        let mut faults = Faults::default();
        let mut templates = Vec::new();
        for (name, input) in named(inputs, &mut faults.0) {
            templates.push((name, template(&input, &mut faults.0)));
        }
        let source = CrewSource::Declared(Located::here(crew.name().to_owned()));
        let action =
            Self::of(spec::Action::Crew(CrewAction { source, inputs: templates.into_iter().collect() }), faults);
        Self { crews: vec![Located::here(crew.clone())], ..action }
    }

    /// A call to `SERVER/TOOL`, or to a built-in or [registered](super::FlowBuilder::register_tool) tool by its name.
    #[track_caller]
    pub fn tool(reference: &str, arguments: impl Serialize) -> Self {
        let mut faults = Faults::default();
        let (source, tool) = tool_reference(reference);
        let with = template(&named(arguments, &mut faults.0).into(), &mut faults.0);
        Self::of(spec::Action::Tool(Box::new(ToolAction { source, tool, with })), faults)
    }

    /// A call to the function that the flow was [given](super::FlowBuilder::register_step) under this name.
    #[track_caller]
    pub fn code(step: impl Into<String>, arguments: impl Serialize) -> Self {
        let mut faults = Faults::default();
        let with = template(&named(arguments, &mut faults.0).into(), &mut faults.0);
        Self::of(spec::Action::Code(CodeAction { function: step.into(), with }), faults)
    }

    /// Makes an [agent's](Self::agent) answer JSON that fits `T`, which expressions find under `json`.
    #[track_caller]
    pub fn response_format<T: JsonSchema + DeserializeOwned>(mut self) -> Self {
        match &mut self.spec.value {
            spec::Action::Agent(agent) => {
                agent.task.output_json = Some(Located::here(OutputSpec::Schema(schema::of_answer::<T>())));
            }
            _ => self.faults.0.push(Place::caller().error("`response_format` is for an agent's action", "remove it")),
        }
        self
    }

    #[track_caller]
    fn of(action: spec::Action, faults: Faults) -> Self {
        Self { spec: Located::here(action), crews: Vec::new(), faults }
    }
}

/// The same steps for each item of a list. It converts into an [`Action`], whose output has one value for each item.
#[derive(Debug, Clone)]
#[must_use]
pub struct Each {
    spec: Located<EachAction>,
    crews: Vec<Located<Crew>>,
    faults: Faults,
}

impl Each {
    /// For each item of the list that this CEL gives.
    #[track_caller]
    pub fn new(list: &str) -> Self {
        let mut faults = Faults::default();
        let list = Expression::parse(list, &Place::caller(), &mut faults.0);
        Self {
            spec: Located::here(EachAction { list, steps: Vec::new(), concurrency: None }),
            crews: Vec::new(),
            faults,
        }
    }

    /// Adds a step, which sees `item`, and the item's earlier steps in `outputs`.
    #[track_caller]
    pub fn step(self, name: impl Into<String>, action: Action) -> Self {
        self.add(name.into(), None, action)
    }

    /// Adds a step that runs only where the CEL in `condition` is true.
    #[track_caller]
    pub fn step_if(mut self, name: impl Into<String>, condition: &str, action: Action) -> Self {
        let condition = Expression::parse(condition, &Place::caller(), &mut self.faults.0);
        self.add(name.into(), Some(condition), action)
    }

    /// Items in flight at once. Outputs keep their order. Default: 1.
    #[track_caller]
    pub fn concurrency(mut self, items: u32) -> Self {
        self.spec.value.concurrency = self.faults.count("concurrency", items);
        self
    }

    #[track_caller]
    fn add(mut self, name: String, condition: Option<Expression>, action: Action) -> Self {
        self.spec.value.steps.push(EachStep { name: Located::here(name), condition, action: action.spec });
        self.crews.extend(action.crews);
        self.faults.0.extend(action.faults.0);
        self
    }
}

impl From<Each> for Action {
    fn from(Each { spec, crews, faults }: Each) -> Self {
        Self { spec: Located { value: spec::Action::Each(spec.value), place: spec.place }, crews, faults }
    }
}

#[track_caller]
pub(super) fn template(value: &Value, problems: &mut Vec<Problem>) -> Template {
    Template::of_node(&Node::of_json(value, &Place::caller()), problems)
}

#[track_caller]
fn named(values: impl Serialize, problems: &mut Vec<Problem>) -> Inputs {
    crate::inputs::gather(values).map_err(|problem| problems.push(problem)).unwrap_or_default()
}
