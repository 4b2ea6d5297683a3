//! Models send `null` for arguments that they mean to leave out, and servers refuse it.

use serde_json::Value;

/// How many `$ref`s and `anyOf`s are followed from one place, which also ends cycles.
const MAX_BRANCHES: usize = 64;

/// Removes each `null` that stands for an optional argument whose schema does not allow null.
pub fn drop_unwanted_nulls(arguments: &mut Value, schema: &Value) {
    prune(arguments, &branches([schema], schema), schema);
}

fn prune(value: &mut Value, schemas: &[&Value], root: &Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let own = branches(schemas.iter().filter_map(|schema| schema["properties"].get(name)), root);
            prune(field, &own, root);
            let is_required = || schemas.iter().any(|schema| lists(&schema["required"], &name.as_str().into()));
            !field.is_null() || is_required() || allows_null(&own)
        }),
        Value::Array(items) => {
            let own = branches(schemas.iter().filter_map(|schema| schema.get("items")), root);
            items.iter_mut().for_each(|item| prune(item, &own, root));
        }
        _ => {}
    }
}

/// The schemas themselves, and those that they refer to or are composed of.
fn branches<'a>(schemas: impl IntoIterator<Item = &'a Value>, root: &'a Value) -> Vec<&'a Value> {
    let mut found: Vec<_> = schemas.into_iter().collect();
    let mut next = 0;
    while let Some(&schema) = found.get(next).filter(|_| found.len() < MAX_BRANCHES) {
        found.extend(schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)));
        found.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten());
        next += 1;
    }
    found
}

fn allows_null(schemas: &[&Value]) -> bool {
    let null = Value::from("null");
    let says_so = |schema: &&Value| {
        schema["type"] == null
            || lists(&schema["type"], &null)
            || lists(&schema["enum"], &Value::Null)
            || schema.get("const") == Some(&Value::Null)
            || schema["nullable"] == true
    };
    let is_constrained = |schema: &&Value| ["type", "enum", "const"].iter().any(|key| schema.get(key).is_some());
    schemas.iter().any(says_so) || !schemas.iter().any(is_constrained)
}

fn lists(list: &Value, item: &Value) -> bool {
    list.as_array().is_some_and(|list| list.contains(item))
}
