//! JSON Schemas, adapted to what providers accept. They stay JSON, and nothing is added that a tool did not ask for.

use serde_json::{Map, Value, json};

const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
/// Bounds what inlining references can grow to.
const MAX_INLINED: usize = 256;
const MAX_REFERENCE_DEPTH: usize = 16;

/// A tool's parameters as every provider wants them: a plain object at the top, and `items` in every array.
pub(crate) fn parameters(schema: &Value) -> Value {
    let mut top = schema.as_object().cloned().unwrap_or_default();
    let mut properties = top.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    let mut branches: Vec<_> =
        COMBINATORS.iter().filter_map(|key| top.shift_remove(*key)).flat_map(into_items).collect();
    if let Some(target) = top.shift_remove("$ref").and_then(|reference| referent(schema, &reference)) {
        top.extend(target.get("required").map(|required| ("required".to_owned(), required.clone())));
        branches.push(target.clone());
    }
    for branch in &branches {
        let branch = referent(schema, &branch["$ref"]).unwrap_or(branch);
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            properties.entry(name).or_insert_with(|| property.clone());
        }
    }
    top.retain(|key, value| !value.is_null() && !["$schema", "enum", "not"].contains(&key.as_str()));
    top.insert("type".into(), "object".into());
    top.insert("properties".into(), properties.into());
    let mut schema = Value::Object(top);
    give_arrays_items(&mut schema);
    schema
}

/// A tool's parameters with no references.
pub(crate) fn flat_parameters(schema: &Value) -> Value {
    inlined(&parameters(schema))
}

/// The schema with its references written out, for providers that follow none. A cycle ends in "any value".
pub(crate) fn inlined(schema: &Value) -> Value {
    let mut root = schema.clone();
    if let Some(fields) = root.as_object_mut() {
        fields.retain(|key, _| !["$defs", "definitions", "$schema"].contains(&key.as_str()));
    }
    inline(&mut root, schema, &mut Vec::new(), &mut MAX_INLINED.clone());
    root
}

/// The schema in the subset to which OpenAI and Anthropic can hold a model, if that loses no valid shape of answer.
pub(crate) fn strict(schema: &Value) -> Option<Value> {
    let mut schema = inlined(schema);
    (schema["type"] == "object" && tighten(&mut schema)).then_some(schema)
}

fn tighten(schema: &mut Value) -> bool {
    let is_object = has_type(schema, "object");
    let names: Vec<_> = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| json!(name)).collect();
    let may_be_required = |name: &Value| {
        let property = &schema["properties"][name.as_str().unwrap_or_default()];
        schema["required"].as_array().is_some_and(|required| required.contains(name))
            || has_type(property, "null")
            || property["anyOf"].as_array().is_some_and(|all| all.iter().any(|one| has_type(one, "null")))
    };
    let is_closable =
        !names.is_empty() && names.iter().all(may_be_required) && !schema["additionalProperties"].is_object();
    let lacks_items = has_type(schema, "array") && !schema["items"].is_object();
    let Some(fields) = schema.as_object_mut().filter(|_| (!is_object || is_closable) && !lacks_items) else {
        return false;
    };
    if let Some(choices) = fields.shift_remove("oneOf") {
        fields.insert("anyOf".into(), choices);
    }
    fields.retain(|key, _| {
        ["type", "description", "properties", "items", "enum", "const", "anyOf"].contains(&key.as_str())
    });
    if is_object {
        fields.extend([("required".to_owned(), names.into()), ("additionalProperties".to_owned(), false.into())]);
    }
    (fields.contains_key("type") || fields.contains_key("anyOf")) && children(fields).all(tighten)
}

fn inline(node: &mut Value, root: &Value, path: &mut Vec<Value>, budget: &mut usize) {
    let Some(fields) = node.as_object_mut() else { return };
    let Some(reference) = fields.shift_remove("$ref") else {
        return children(fields).for_each(|child| inline(child, root, path, budget));
    };
    let may_follow = *budget > 0 && path.len() < MAX_REFERENCE_DEPTH && !path.contains(&reference);
    let target = referent(root, &reference).and_then(Value::as_object).filter(|_| may_follow);
    for (key, value) in
        target.into_iter().flatten().filter(|(key, _)| !["$defs", "definitions"].contains(&key.as_str()))
    {
        fields.entry(key).or_insert_with(|| value.clone());
    }
    *budget = budget.saturating_sub(1);
    path.push(reference);
    inline(node, root, path, budget);
    path.pop();
}

/// Forbids other fields in each object that lists some and says nothing of the rest.
#[cfg(feature = "local")]
pub(crate) fn close_objects(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    if fields.contains_key("properties") && !COMBINATORS.iter().any(|key| fields.contains_key(*key)) {
        fields.entry("additionalProperties").or_insert(false.into());
    }
    if !fields.contains_key("allOf") {
        children(fields).for_each(close_objects);
    }
}

fn give_arrays_items(schema: &mut Value) {
    let is_array = has_type(schema, "array");
    let Some(fields) = schema.as_object_mut() else { return };
    if is_array {
        fields.entry("items").or_insert_with(|| json!({}));
    }
    children(fields).for_each(give_arrays_items);
}

/// The schemas directly inside a schema.
fn children(fields: &mut Map<String, Value>) -> impl Iterator<Item = &mut Value> {
    fields.iter_mut().flat_map(|(key, value)| match (key.as_str(), value) {
        ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
            named.values_mut().collect()
        }
        ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => listed.iter_mut().collect(),
        ("items" | "additionalProperties" | "not", single) if single.is_object() => vec![single],
        _ => Vec::new(),
    })
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || schema["type"].as_array().is_some_and(|all| all.iter().any(|one| one == name))
}

fn referent<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}

fn into_items(list: Value) -> Vec<Value> {
    if let Value::Array(items) = list { items } else { Vec::new() }
}
