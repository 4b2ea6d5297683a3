//! A flow that has been checked.

mod coroutine;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crewcore::base::problem::Problem;
use crewcore::base::secrets::Secrets;
use crewcore::plan::{Plan, Wiring};
use crewcore::spec::CrewSpec;
use crewcore::step::Backend;
use crewcore::values::chat::{Chat, MESSAGE_INPUT, without_chat};
use crewcore::values::report::Report;
use crewflow::chat;
use crewflow::crews::InnerCrew;
use crewflow::expression::Root;
use crewflow::run::{PlannedFlow, run_flow};
use crewflow::spec::FlowSpec;
use crewflow::state::ID;
use serde_json::{Value, json};

pub(crate) use coroutine::{Calls, Function, WaitingSteps};

use crate::crew::Definition;
use crate::schema::{Validator, like};
use crate::{Failure, Inputs};

pub(crate) struct FlowDefinition {
    pub spec: FlowSpec,
    /// From the project's folder.
    pub file: Option<String>,
    pub functions: BTreeMap<String, Function>,
    pub state_validator: Option<Validator>,
}

impl FlowDefinition {
    pub fn method_names(&self) -> Vec<String> {
        self.spec.methods.keys().cloned().collect()
    }

    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The warning for a run that keeps no journal.
    pub fn lacks_a_journal(&self) -> Option<Problem> {
        let fault = "the flow asks to be kept, and this run has no journal";
        Some(self.spec.persist.as_ref()?.warning(fault, "run it with one"))
    }

    pub fn initial_state(&self, mut inputs: Inputs, secrets: &Secrets, problems: &mut Vec<Problem>) -> Inputs {
        let check = |state: &Value| self.check_state(state).map_err(|reason| secrets.scrub(&reason).into_owned());
        let chat = Chat::of(&inputs);
        if let Some(conversational) = &self.spec.conversational {
            problems.extend(chat::begin_turn(&mut inputs, chat.clone(), &conversational.place).err());
        }
        let mut state = self.spec.state.initial(without_chat(inputs), &check, problems);
        chat.put_in(&mut state);
        state
    }

    /// The fields of the state that each turn of a chat makes anew.
    #[cfg(feature = "serve")]
    pub fn transient_fields(&self) -> Option<String> {
        self.spec.conversational.as_ref().map(|_| chat::MESSAGES.to_owned())
    }

    /// The method that replies in a chat, if its answer is then sure to be the result.
    #[cfg(feature = "serve")]
    pub fn replier(&self) -> Option<&str> {
        let is_followed = |index| self.spec.edges().iter().any(|edge| edge.from == index);
        let (index, name, method) = self.spec.methods.get_full(chat::REPLIER)?;
        let is_plain = method.human_feedback.is_none() && method.retry.times == 0 && method.on_error.is_none();
        (self.spec.conversational.is_some() && self.spec.output.is_none() && is_plain && !is_followed(index))
            .then_some(name)
    }

    fn check_state(&self, state: &Value) -> Result<(), String> {
        self.state_validator.as_ref().map_or(Ok(()), |validator| validator.check(state))
    }

    /// What a kickoff takes. Without a schema, that is the defaults and the fields that are read and never set.
    pub fn input_schema(&self) -> Value {
        let state = &self.spec.state;
        let mut schema = state.schema.as_ref().map_or_else(|| json!({}), |schema| schema.value.clone());
        let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
        for (name, default) in state.default.iter().filter(|(name, _)| state.objection_to(name).is_none()) {
            if let Some(property) = properties
                .entry(name)
                .or_insert_with(|| if default.is_null() { json!({}) } else { like(Some(default)) })
                .as_object_mut()
            {
                property.insert("default".to_owned(), default.value.clone());
            }
        }
        let set: BTreeSet<_> =
            self.spec.methods.values().flat_map(|method| method.set.keys()).map(String::as_str).collect();
        let paths = self.spec.expressions().flat_map(|expression| expression.paths());
        for field in paths.filter(|path| path.root == Root::State).filter_map(|path| path.head()) {
            if field != ID && !set.contains(field) {
                properties.entry(field).or_insert_with(|| json!({}));
            }
        }
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let has_default = |name: &str| properties.get(name).is_some_and(|property| property.get("default").is_some());
        let mut required = Vec::from_iter(required.filter(|name| *name != ID && !has_default(name)));
        if self.spec.conversational.is_some() {
            properties.retain(|name, _| !chat::FIELDS.contains(&name.as_str()));
            properties.insert(MESSAGE_INPUT.to_owned(), like(None));
            required.retain(|name| *name != MESSAGE_INPUT);
            required.push(MESSAGE_INPUT);
        }
        schema["required"] = required.into();
        schema["properties"] = properties.into();
        schema["type"] = "object".into();
        schema
    }

    pub async fn run<B: Backend>(
        &self,
        whole: &Definition,
        backend: &B,
        report: &Arc<Report>,
        plan: &Plan,
    ) -> Result<(), Failure> {
        let mut crews = BTreeMap::<_, &dyn InnerCrew>::new();
        for (name, crew) in &whole.inner {
            crews.insert(name.as_str(), &*crew.0);
        }
        let check_state = |state: &Value| self.check_state(state);
        run_flow(backend, report, &PlannedFlow { spec: &self.spec, plan, crews, check_state: &check_state }).await
    }
}

/// Functions are compared by their names, which the spec has.
impl PartialEq for FlowDefinition {
    fn eq(&self, other: &Self) -> bool {
        self.spec == other.spec && self.spec.methods.keys().eq(other.spec.methods.keys())
    }
}

impl InnerCrew for Definition {
    fn spec(&self) -> &CrewSpec {
        &self.spec
    }

    fn wiring(&self) -> &Wiring {
        &self.wiring
    }

    fn check_answer(&self, task: &str, answer: &Value) -> Result<(), String> {
        self.check_answer(task, answer)
    }
}
