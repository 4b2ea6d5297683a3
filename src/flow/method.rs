//! A method, for a flow that is built in Rust.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::time::Duration;

use crewcore::base::problem::Located;
use crewcore::values::seconds::Seconds;
use crewcore::values::tools::typed::schema_of;
use crewflow::spec::{FeedbackSpec, MethodSpec, Start};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::action::template;
use super::{Action, FlowState, Step, Trigger, step};
use crate::checked_flow::Function;
use crate::define::{Faults, strings};
use crate::{Crew, Inputs, Llm};

/// One node of a flow: what it does, when it runs, and what becomes of its output.
#[must_use]
pub struct Method<S = Inputs> {
    pub(super) name: String,
    pub(super) spec: Located<MethodSpec>,
    pub(super) function: Option<Function>,
    pub(super) crews: Vec<Located<Crew>>,
    pub(super) faults: Faults,
    state: PhantomData<fn(S)>,
}

impl<S: FlowState> Method<S> {
    /// A method that runs an async function of a [`Step`]. What that returns is its output, and an error fails it.
    #[track_caller]
    pub fn new<F, T, E>(name: impl Into<String>, function: impl Fn(Step<S>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Serialize,
        E: Display,
    {
        let name = name.into();
        Self { function: Some(step::erased(function)), ..Self::of(&name, Action::code(&name, ())) }
    }

    /// A router, whose function returns the label to fire. The variants of an enum are its labels, so that a method
    /// which waits for any other is refused. `None` fires nothing.
    #[track_caller]
    pub fn router<F, T, E>(name: impl Into<String>, function: impl Fn(Step<S>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Serialize + JsonSchema,
        E: Display,
    {
        let mut method = Self::new(name, function);
        method.spec.value.router = true;
        method.spec.value.emit = labels_in(&schema_of::<T>()).filter(|labels| !labels.is_empty());
        method
    }

    /// A method that does what one in a file can.
    #[track_caller]
    pub fn of(name: impl Into<String>, action: impl Into<Action>) -> Self {
        let Action { spec, crews, faults } = action.into();
        Self {
            name: name.into(),
            spec: Located::here(MethodSpec::new(spec)),
            function: None,
            crews,
            faults,
            state: PhantomData,
        }
    }

    /// What it is for, for people.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.spec.value.description = Some(description.into());
        self
    }

    /// It begins when the flow does.
    pub fn start(mut self) -> Self {
        self.spec.value.start = Start::Always;
        self
    }

    /// It runs whenever `trigger` is met. A second call replaces the first, so wait for several with [`any`](super::any)
    /// or [`all`](super::all).
    #[track_caller]
    pub fn listen(mut self, trigger: impl Into<Trigger>) -> Self {
        self.spec.value.listen = Some(trigger.into().declare(&mut self.faults.0));
        self
    }

    /// Makes it a router whose output must be one of `labels`. An agent or a crew is told them, and held to them.
    pub fn emit(mut self, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.value.router = true;
        self.spec.value.emit = Some(strings(labels)).filter(|labels| !labels.is_empty());
        self
    }

    /// When it finishes, `field` of the state becomes what `value` gives, which is a template that can see its output.
    #[track_caller]
    pub fn set(mut self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.spec.value.set.insert(field.into(), Located::here(template(&value.into(), &mut self.faults.0)));
        self
    }

    /// How long one attempt may take, without any time spent waiting for a person.
    #[track_caller]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.spec.value.timeout = self.faults.time("timeout", limit);
        self
    }

    /// More attempts after a failure. Each repeats its tool calls. Default: 0.
    pub fn retry(mut self, times: u32) -> Self {
        self.spec.value.retry.times = times;
        self
    }

    /// How long to wait before each [retry](Self::retry).
    pub fn retry_wait(mut self, wait: Duration) -> Self {
        self.spec.value.retry.wait = Some(Seconds(wait)).filter(|_| !wait.is_zero());
        self
    }

    /// When it has failed for good, `label` fires in place of its name, and its output is `{error}`.
    pub fn on_error(mut self, label: impl Into<String>) -> Self {
        self.spec.value.on_error = Some(label.into());
        self
    }

    /// Shows its output to a person, and asks.
    #[track_caller]
    pub fn human_feedback(mut self, feedback: HumanFeedback) -> Self {
        self.faults.0.extend(feedback.faults.0);
        self.spec.value.human_feedback = Some(Located::here(feedback.spec));
        self
    }
}

/// Every value that a schema allows beside null, if it allows only a few.
fn labels_in(schema: &Value) -> Option<Vec<String>> {
    let label = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if let Some(values) = schema["enum"].as_array().cloned().or_else(|| Some(vec![schema.get("const")?.clone()])) {
        return Some(values.iter().filter(|value| !value.is_null()).map(label).collect());
    }
    match (schema["oneOf"].as_array().or(schema["anyOf"].as_array()), schema["type"].as_str()) {
        (Some(choices), _) => Some(choices.iter().map(labels_in).collect::<Option<Vec<_>>>()?.concat()),
        (None, Some("boolean")) => Some(strings(["true", "false"])),
        (None, Some("null")) => Some(Vec::new()),
        _ => None,
    }
}

impl<S> fmt::Debug for Method<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Method").field(&self.name).field(&self.spec).finish()
    }
}

/// What a person is asked about a method's output, for [`Method::human_feedback`].
#[derive(Debug, Clone)]
#[must_use]
pub struct HumanFeedback {
    spec: FeedbackSpec,
    faults: Faults,
}

impl HumanFeedback {
    /// Asks with `message`, which is plain text.
    pub fn new(message: impl Into<String>) -> Self {
        Self { spec: FeedbackSpec { message: message.into(), ..FeedbackSpec::default() }, faults: Faults::default() }
    }

    /// Makes the method a router, which fires the one of `labels` that the person's answer stands for.
    pub fn emit(mut self, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.emit = strings(labels);
        self
    }

    /// The label of an empty answer. Default: the first.
    pub fn default_outcome(mut self, label: impl Into<String>) -> Self {
        self.spec.default_outcome = Some(label.into());
        self
    }

    /// The model that reads an answer which is no label. Default: the flow's.
    #[track_caller]
    pub fn llm(mut self, llm: impl Into<Llm>) -> Self {
        self.spec.llm = Some(llm.into().declare(&mut self.faults));
        self
    }
}
