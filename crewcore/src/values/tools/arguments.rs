//! A call's arguments, held against its tool's schema before anything is sent.
//!
//! Only what no server could accept is refused: a wrong type, a value outside an `enum`, or a missing or forbidden
//! field. Ranges, patterns and formats are the server's to judge.

use serde_json::{Map, Value};

use crate::base::json;
use crate::base::text::{excerpt, quoted};

/// How many `$ref`s and choices are followed for one call. Past it, or past the depth, the server alone judges.
const MAX_BRANCHES: usize = 100_000;
const MAX_DEPTH: usize = 128;
const FAULTS_SHOWN: usize = 8;

/// Converts each value whose schema leaves one reading, such as `"5"` for an integer. An error says what else is wrong.
pub fn conform(arguments: &mut Value, schema: &Value) -> Result<(), String> {
    let faults = Walk { root: schema, branches_left: MAX_BRANCHES }.fit(arguments, schema, "", 0);
    if faults.is_empty() { Ok(()) } else { Err(faults[..faults.len().min(FAULTS_SHOWN)].join("; ")) }
}

struct Walk<'a> {
    root: &'a Value,
    branches_left: usize,
}

impl Walk<'_> {
    /// Converts `value` as far as it can, and returns what is still wrong.
    fn fit(&mut self, value: &mut Value, schema: &Value, path: &str, depth: usize) -> Vec<String> {
        if depth > MAX_DEPTH || self.branches_left == 0 || (value.is_null() && schema["nullable"] == true) {
            return Vec::new();
        }
        if let Err(fault) = fit_type(value, schema, path) {
            return vec![fault];
        }
        let mut faults = Vec::new();
        for part in referent(schema, self.root).into_iter().chain(list(&schema["allOf"])) {
            self.branches_left = self.branches_left.saturating_sub(1);
            faults.extend(self.fit(value, part, path, depth + 1));
        }
        for choices in [list(&schema["anyOf"]), list(&schema["oneOf"])].into_iter().filter(|all| !all.is_empty()) {
            faults.extend(self.fit_one_of(value, choices, path, depth + 1));
        }
        match value {
            long if json::long_integer(long).is_some() => {}
            Value::Object(fields) => faults.extend(self.fit_fields(fields, schema, path, depth + 1)),
            Value::Array(items) => {
                let leading = if schema["items"].is_array() { &schema["items"] } else { &schema["prefixItems"] };
                for (index, item) in items.iter_mut().enumerate() {
                    let own = leading.get(index).unwrap_or(&schema["items"]);
                    faults.extend(self.fit(item, own, &format!("{path}[{index}]"), depth + 1));
                }
            }
            _ => {}
        }
        faults.truncate(FAULTS_SHOWN);
        faults
    }

    fn fit_fields(&mut self, fields: &mut Map<String, Value>, schema: &Value, path: &str, depth: usize) -> Vec<String> {
        let path_of = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let properties = &schema["properties"];
        let is_missing = |name: &&str| !fields.contains_key(*name) && properties[*name].get("default").is_none();
        let missing = list(&schema["required"]).iter().filter_map(Value::as_str).filter(is_missing);
        let mut faults: Vec<_> = missing.map(|name| format!("`{}` is missing", path_of(name))).collect();
        let others = if schema["patternProperties"].is_null() { &schema["additionalProperties"] } else { &Value::Null };
        for (name, field) in fields {
            match properties.get(name).unwrap_or(others) {
                Value::Bool(false) => faults.push(format!("there is no `{}`", excerpt(&path_of(name), 80))),
                own => faults.extend(self.fit(field, own, &path_of(name), depth)),
            }
        }
        faults
    }

    /// A value that fits one choice as it is stays. Otherwise all the choices that it can fit must agree.
    fn fit_one_of(&mut self, value: &mut Value, choices: &[Value], path: &str, depth: usize) -> Vec<String> {
        let mut readings = Vec::new();
        let mut faults = Vec::new();
        for choice in choices {
            self.branches_left = self.branches_left.saturating_sub(1);
            let mut reading = value.clone();
            match self.fit(&mut reading, choice, path, depth).into_iter().next() {
                None if reading == *value => return Vec::new(),
                None => readings.push(reading),
                Some(fault) => faults.push(fault),
            }
        }
        readings.dedup();
        faults.dedup();
        match <[Value; 1]>::try_from(readings) {
            Ok([reading]) => *value = reading,
            Err(none) if none.is_empty() => return vec![excerpt(&faults.join(", or "), 600)],
            Err(several) => return vec![must_be(path, &quoted(several.iter().map(json::to_text)), value)],
        }
        Vec::new()
    }
}

fn fit_type(value: &mut Value, schema: &Value, path: &str) -> Result<(), String> {
    let types: Vec<_> = list(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str).collect();
    let listed = schema.get("const").map_or(list(&schema["enum"]), std::slice::from_ref);
    let is_typed = |value: &Value| types.is_empty() || types.iter().any(|name| has_type(value, name));
    let is_listed = |value: &Value| listed.is_empty() || listed.iter().any(|one| is_same(one, value));
    if is_typed(value) && is_listed(value) {
        return Ok(());
    }
    match other_reading(value).filter(|reading| is_typed(reading) && is_listed(reading)) {
        Some(reading) => *value = reading,
        None if listed.is_empty() => return Err(must_be(path, &format!("of type {}", types.join(" or ")), value)),
        None => return Err(must_be(path, &excerpt(&format!("one of {}", Value::from(listed)), 400), value)),
    }
    Ok(())
}

/// What a string spells, or an integer or a boolean as a string. A float's own spelling is already lost.
fn other_reading(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => {
            let text = text.trim();
            let word = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(text));
            let spelt = json::parse(word.unwrap_or(text)).ok()?;
            let is_whole = |float: &f64| spelt.is_f64() && float.fract() == 0.0 && float.abs() < 1e15;
            Some(spelt.as_f64().filter(is_whole).map(|float| Value::from(float as i64)).unwrap_or(spelt))
        }
        _ if value.is_boolean() || (has_type(value, "integer") && !value.is_f64()) => Some(json::to_text(value).into()),
        _ => None,
    }
}

/// A type that JSON Schema does not know admits anything.
fn has_type(value: &Value, name: &str) -> bool {
    let is_long_integer = json::long_integer(value).is_some();
    match name {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => is_long_integer || value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "number" => is_long_integer || value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object() && !is_long_integer,
        _ => true,
    }
}

/// In JSON Schema 1 and 1.0 are the same.
fn is_same(one: &Value, other: &Value) -> bool {
    let other = json::rounded(other);
    *one == other || ((one.is_f64() || other.is_f64()) && one.as_f64() == other.as_f64())
}

fn must_be(path: &str, wanted: &str, value: &Value) -> String {
    format!("`{}` must be {wanted}, not {}", excerpt(path, 80), excerpt(&json::to_text(value), 60))
}

fn referent<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
