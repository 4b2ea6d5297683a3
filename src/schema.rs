//! Checking answers against their schemas.

use std::collections::BTreeMap;
use std::sync::Arc;

use crewcore::base::panics::catch_panic_now;
use crewcore::base::problem::Problem;
use crewcore::base::text::excerpt;
use crewcore::spec::{CrewSpec, OutputSchema, TypeCheck};
use crewcore::values::tools::typed::{read, schema_of};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

const VIOLATIONS_SHOWN: usize = 5;

pub(crate) fn of_answer<T: JsonSchema + DeserializeOwned>() -> OutputSchema {
    let check: fn(&Value) -> Result<(), String> = |value| read::<T>(value).map(drop);
    OutputSchema { schema: schema_of::<T>(), check: Some(Arc::new(check)) }
}

/// Judges the answers of one task.
pub(crate) struct Validator {
    schema: jsonschema::Validator,
    check: Option<Arc<TypeCheck>>,
}

/// The validator of each typed task, by the task's name.
pub(crate) fn compile_all(spec: &CrewSpec, problems: &mut Vec<Problem>) -> BTreeMap<String, Validator> {
    let mut validators = BTreeMap::new();
    for (name, task) in &spec.tasks {
        let Some((output, declared)) = task.output_schema().zip(task.output_json.as_ref()) else { continue };
        let fault = |reason: String| {
            format!("the output schema of `{name}` is not a valid JSON Schema: {}", excerpt(&reason, 300))
        };
        let fix =
            "write one such as {type: object, properties: {title: {type: string}}}, with no `$ref` to another file";
        match jsonschema::validator_for(&output.schema) {
            Ok(_) if !describes_something(&output.schema) => {
                problems.push(declared.place.error(fault("it has no `type`".into()), fix))
            }
            Ok(schema) => drop(validators.insert(name.clone(), Validator { schema, check: output.check.clone() })),
            Err(error) => problems.push(declared.place.error(fault(format!("{error}{}", at(&error))), fix)),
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
