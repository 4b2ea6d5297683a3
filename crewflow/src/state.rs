//! The state: what it starts as, and what its schema lets it become.

use crewcore::base::problem::{Place, Problem, with_flag_fix};
use crewcore::base::text::suggest;
use crewcore::load::flag;
use crewcore::values::tools::{conform, drop_unwanted_nulls};
use serde_json::{Map, Value};

use crate::data::Datum;
use crate::spec::StateSpec;

/// Every state has this field, whatever its schema says.
pub const ID: &str = "id";

/// How many `$ref`s are followed from one place, which also ends cycles.
const MAX_REFERENCES: usize = 32;
const MAX_DEPTH: usize = 64;

/// Says why a value does not match [`StateSpec::checked_schema`].
pub type StateCheck<'a> = &'a (dyn Fn(&Value) -> Result<(), String> + Sync);

impl StateSpec {
    /// The names of the only fields that it may have, if its schema settles that.
    pub fn fields(&self) -> Option<impl Iterator<Item = &str> + Clone> {
        let schema = self.schema.as_ref()?;
        let is_open = schema.get("additionalProperties").is_some_and(|others| *others != false);
        let properties = schema["properties"].as_object().filter(|_| !is_open && self.is_checked_by_field())?;
        Some(properties.keys().map(String::as_str).chain([ID]))
    }

    /// The fix, if `name` can be no field.
    pub fn objection_to(&self, name: &str) -> Option<String> {
        let fields = self.fields().filter(|fields| !fields.clone().any(|field| field == name))?;
        Some(suggest(name, fields, "add it to the schema"))
    }

    /// Whether no rule of the schema ties one field to another. A change is then checked without the rest.
    pub(crate) fn is_checked_by_field(&self) -> bool {
        let ties = ["$ref", "allOf", "anyOf", "oneOf", "not", "if", "dependencies", "dependentRequired"];
        let more = ["dependentSchemas", "minProperties", "maxProperties", "enum", "const", "patternProperties"];
        self.schema.as_ref().is_none_or(|schema| ties.iter().chain(&more).all(|key| schema.get(key).is_none()))
    }

    pub fn checked_schema(&self) -> Option<Value> {
        let mut schema = self.schema.as_ref()?.value.clone();
        if let Some(keys) = schema.as_object_mut().filter(|_| self.is_checked_by_field()) {
            keys.shift_remove("required");
        }
        Some(schema)
    }

    /// The state that a run starts with. `inputs` are already laid over the defaults.
    pub fn initial(
        &self,
        mut inputs: Map<String, Value>,
        check: StateCheck<'_>,
        problems: &mut Vec<Problem>,
    ) -> Map<String, Value> {
        let place = self.schema.as_ref().map(|schema| schema.place.clone()).unwrap_or_default();
        inputs.retain(|name, _| {
            let objection = self.objection_to(name);
            let fault = format!("the input `{name}` is no field of the state, so it is ignored");
            problems.extend(objection.iter().map(|fix| Place::default().warning(&fault, fix)));
            objection.is_none()
        });
        if let Some(schema) = &self.schema {
            let properties = || schema["properties"].as_object().into_iter().flatten();
            let mut state = Value::Object(inputs);
            add_defaults(&mut state, schema);
            inputs = into_fields(state);
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let missing: Vec<_> = required.filter(|name| *name != ID && !inputs.contains_key(*name)).collect();
            problems.extend(missing.iter().map(|name| missing_input(name, &place)));
            if !missing.is_empty() {
                return inputs;
            }
            for (name, _) in properties().filter(|(name, _)| *name != ID) {
                inputs.entry(name).or_insert(Value::Null);
            }
        }
        let state = self.fitted(inputs, check).and_then(|state| Datum::within_limits(state.into(), "the state"));
        let refused = |reason: String| {
            let (fault, fix) = reason.rsplit_once("\n  fix: ").unwrap_or((&reason, "correct the inputs"));
            problems.push(place.error(fault, fix));
        };
        state.map_err(refused).map(|state| into_fields(Value::clone(&state.json))).unwrap_or_default()
    }

    /// `fields` as the schema reads them: `"7"` as 7, with defaults filled in, and with null for what is absent.
    pub(crate) fn fitted(
        &self,
        fields: Map<String, Value>,
        check: StateCheck<'_>,
    ) -> Result<Map<String, Value>, String> {
        let (Some(whole), Some(schema)) = (&self.schema, self.checked_schema()) else { return Ok(fields) };
        let names: Vec<_> = fields.keys().cloned().collect();
        let mut state = Value::Object(fields);
        let id = state
            .as_object_mut()
            .filter(|_| schema["properties"].get(ID).is_none())
            .and_then(|state| state.shift_remove(ID));
        drop_unwanted_nulls(&mut state, whole);
        each_part(&mut state, &schema, &schema, 0, &|value, schema| {
            add_defaults(value, schema);
            if let Some(flag) = value.as_str().filter(|_| schema["type"] == "boolean").and_then(flag) {
                *value = flag.into();
            }
        });
        let conformed = conform(&mut state, &schema).and_then(|()| check(&state));
        conformed.map_err(|reason| format!("the state does not match its schema: {reason}"))?;
        each_part(&mut state, &schema, &schema, 0, &complete);
        let mut fitted = into_fields(state);
        fitted.extend(id.map(|id| (ID.to_owned(), id)));
        Ok(names.into_iter().map(|name| (name.clone(), fitted.swap_remove(&name).unwrap_or_default())).collect())
    }
}

fn missing_input(name: &str, place: &Place) -> Problem {
    let fault = format!("the input `{name}` has no value, and the state requires it");
    let problem = place.error(fault, "pass it to the kickoff, or give it a default");
    with_flag_fix(problem, format!("pass it (`-i {name}=…`), or give it a default under `state`"))
}

fn into_fields(state: Value) -> Map<String, Value> {
    if let Value::Object(fields) = state { fields } else { Map::new() }
}

fn add_defaults(value: &mut Value, schema: &Value) {
    let Value::Object(fields) = value else { return };
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if let Some(default) = property.get("default").filter(|default| !default.is_null()) {
            fields.entry(name).or_insert_with(|| default.clone());
        }
    }
}

/// As Pydantic leaves a value, so that `7 / 2` of a `number` is 3.5, and an absent field can be compared with null.
fn complete(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => {
            for name in schema["properties"].as_object().into_iter().flat_map(Map::keys) {
                fields.entry(name).or_insert(Value::Null);
            }
        }
        Value::Number(number) => match (schema["type"].as_str(), number.as_f64()) {
            (Some("number"), Some(float)) => *value = float.into(),
            (Some("integer"), Some(float)) if number.is_f64() && float.abs() < 1e15 => *value = (float as i64).into(),
            _ => {}
        },
        _ => {}
    }
}

/// Calls `change` on every value within `whole`, each with its own schema, and on a map before its fields.
fn each_part(whole: &mut Value, schema: &Value, root: &Value, depth: usize, change: &impl Fn(&mut Value, &Value)) {
    let parts: Vec<_> = match whole {
        _ if depth > MAX_DEPTH => return,
        Value::Object(fields) => {
            fields.iter_mut().filter_map(|(name, field)| Some((field, schema["properties"].get(name)?))).collect()
        }
        Value::Array(items) => items.iter_mut().filter_map(|item| Some((item, schema.get("items")?))).collect(),
        _ => return,
    };
    for (part, schema) in parts {
        let schema = resolved(schema, root);
        change(part, schema);
        each_part(part, schema, root, depth + 1, change);
    }
}

/// The schema that this one refers to, or the one that it allows beside null.
fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let next = |schema: &&'a Value| match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([only, null] | [null, only]) if null["type"] == "null" => Some(only),
        _ => root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?),
    };
    std::iter::successors(Some(schema), next).take(MAX_REFERENCES).last().unwrap_or(schema)
}
