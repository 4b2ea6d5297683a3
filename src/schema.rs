//! Checking answers against their schemas.

use std::collections::BTreeMap;
use std::sync::Arc;

use crewcore::base::panics::catch_panic_now;
use crewcore::base::problem::{Place, Problem};
use crewcore::base::text::excerpt;
use crewcore::spec::{CrewSpec, OutputSchema, TypeCheck};
use crewcore::values::tools::typed::{read, schema_of};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const VIOLATIONS_SHOWN: usize = 5;

pub(crate) fn of_answer<T: JsonSchema + DeserializeOwned>() -> OutputSchema {
    let check: fn(&Value) -> Result<(), String> = |value| read::<T>(value).map(drop);
    OutputSchema { schema: schema_of::<T>(), check: Some(Arc::new(check)) }
}

/// Judges the answers of one task, or the state of a flow.
#[derive(Clone)]
pub(crate) struct Validator {
    schema: jsonschema::Validator,
    check: Option<Arc<TypeCheck>>,
}

/// The validator of each typed task, by the task's name.
pub(crate) fn compile_all(spec: &CrewSpec, problems: &mut Vec<Problem>) -> BTreeMap<String, Validator> {
    let mut validators = BTreeMap::new();
    for (name, task) in &spec.tasks {
        let Some((output, declared)) = task.output_schema().zip(task.output_json.as_ref()) else { continue };
        match Validator::compile(&output.schema, &format!("the output schema of `{name}`"), &declared.place) {
            Ok(validator) => {
                drop(validators.insert(name.clone(), Validator { check: output.check.clone(), ..validator }))
            }
            Err(problem) => problems.push(problem),
        }
    }
    validators
}

/// `{title: string, points: list}` is a valid schema that allows anything, and never what its author meant.
fn describes_something(schema: &Value) -> bool {
    let keywords = ["type", "properties", "items", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"];
    schema.as_object().is_some_and(|fields| fields.is_empty() || keywords.iter().any(|key| fields.contains_key(*key)))
}

fn at(error: &jsonschema::ValidationError<'_>) -> String {
    let path = error.instance_path().to_string();
    if path.is_empty() { path } else { format!(" (at {path})") }
}

impl Validator {
    /// `what` names the schema in a message.
    pub fn compile(schema: &Value, what: &str, place: &Place) -> Result<Self, Problem> {
        let reason = match jsonschema::validator_for(schema) {
            Ok(_) if !describes_something(schema) => "it has no `type`".to_owned(),
            Ok(schema) => return Ok(Self { schema, check: None }),
            Err(error) => format!("{error}{}", at(&error)),
        };
        let fix =
            "write one such as {type: object, properties: {title: {type: string}}}, with no `$ref` to another file";
        Err(place.error(format!("{what} is not a valid JSON Schema: {}", excerpt(&reason, 300)), fix))
    }

    pub fn check(&self, answer: &Value) -> Result<(), String> {
        let describe = |error: jsonschema::ValidationError<'_>| {
            let value = excerpt(&error.instance().to_string(), 60);
            format!("{}{}", excerpt(&error.masked_with(value).to_string(), 300), at(&error))
        };
        let rounded = crewcore::base::json::rounded(answer);
        let violations: Vec<_> = self.schema.iter_errors(&rounded).take(VIOLATIONS_SHOWN).map(describe).collect();
        match &self.check {
            _ if !violations.is_empty() => Err(violations.join("; ")),
            Some(check) => catch_panic_now(|| check(answer))?,
            None => Ok(()),
        }
    }
}

/// The schema of an input that has this default.
pub(crate) fn like(default: Option<&Value>) -> Value {
    match default {
        Some(Value::Array(_)) => json!({ "type": "array", "items": {} }),
        Some(Value::Bool(_)) => json!({ "type": "boolean" }),
        Some(Value::Number(_)) => json!({ "type": "number" }),
        Some(Value::Object(_)) => json!({ "type": "object" }),
        _ => json!({ "type": "string" }),
    }
}
