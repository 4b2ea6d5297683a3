//! The crew or flow that is served, as the job layer must know it.

use crewcore::base::secrets::Secrets;
use crewcore::base::text::{excerpt, quoted, suggest};
use crewcore::values::chat::{CHAT_INPUT, MESSAGE_INPUT};
use serde_json::Value;

use crate::{Inputs, Reason, Refusal, Result};

/// Says why a run could not begin with these inputs.
type InputCheck = dyn Fn(&Inputs) -> Result<(), String> + Send + Sync;

pub struct Profile {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub inputs: Value,
    pub check_inputs: Box<InputCheck>,
    /// A hook may take any input, and supply any that is missing.
    pub has_hooks: bool,
    /// The names of its tasks, or of a flow's methods.
    pub parts: Vec<String>,
    pub is_a_flow: bool,
    /// The fields of a flow's state that each turn makes anew, and that a session does not keep.
    pub transient_fields: Vec<String>,
    /// The task whose text is the result just as it is written, if there is one.
    pub streamed_task: Option<String>,
    pub secrets: Secrets,
    /// What tells its jobs and sessions from those of other crews and tenants.
    pub scope: String,
}

impl Profile {
    fn known_inputs(&self) -> impl Iterator<Item = &str> + Clone {
        self.inputs["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
    }

    pub fn required_inputs(&self) -> impl Iterator<Item = &str> + Clone {
        self.inputs["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// Of the inputs that a client gave.
    pub(crate) fn check_names(&self, inputs: &Inputs) -> Result<()> {
        let is_known =
            |name: &str| name != CHAT_INPUT && (self.has_hooks || self.known_inputs().any(|known| known == name));
        let Some(unknown) = inputs.keys().find(|name| !is_known(name)) else { return Ok(()) };
        let fix = suggest(unknown, self.known_inputs(), "leave it out");
        let fault = format!("`{}` has no input `{}`; {fix}", self.name, excerpt(unknown, 100));
        Err(Refusal { missing_inputs: self.missing(inputs), ..Reason::Invalid.because(fault) })
    }

    /// Of all the inputs that a run is to have.
    pub(crate) fn check(&self, inputs: &Inputs) -> Result<()> {
        let missing_inputs = self.missing(inputs);
        if self.has_hooks {
            return Ok(());
        }
        if !missing_inputs.is_empty() {
            let fault = format!("`{}` needs the input {}", self.name, quoted(&missing_inputs));
            return Err(Refusal { missing_inputs, ..Reason::Invalid.because(fault) });
        }
        (self.check_inputs)(inputs).map_err(|fault| Reason::Invalid.because(self.secrets.scrub(&fault)))
    }

    fn missing(&self, inputs: &Inputs) -> Vec<String> {
        self.required_inputs().filter(|name| !inputs.contains_key(*name)).map(str::to_owned).collect()
    }

    /// The input that a person's message fills: `message`, or else the one required input that `others` leave.
    pub fn message_input(&self, others: &Inputs) -> Result<String> {
        if self.known_inputs().any(|name| name == MESSAGE_INPUT) {
            return Ok(MESSAGE_INPUT.to_owned());
        }
        match (Vec::from_iter(self.required_inputs()).as_slice(), self.missing(others).as_slice()) {
            ([only], _) => Ok((*only).to_owned()),
            (_, [only]) => Ok(only.clone()),
            _ => {
                let known = Some(quoted(self.known_inputs())).filter(|names| !names.is_empty());
                Err(Reason::Invalid.because(format!(
                    "it is not clear which input of `{}` a message should fill; its inputs are {}\n  fix: give it an input named `{MESSAGE_INPUT}`, or send all but one required input beside the message",
                    self.name,
                    known.as_deref().unwrap_or("none"),
                )))
            }
        }
    }
}
