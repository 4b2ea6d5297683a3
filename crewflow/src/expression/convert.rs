//! Between JSON and CEL's values.

use std::collections::HashMap;

use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt};
use cel::common::value::Val;
use cel::objects::Key;
use serde_json::{Map, Number, Value};

pub fn to_cel(value: &Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => Box::new(CelInt::from(int)),
            (None, Some(uint)) => Box::new(CelUInt::from(uint)),
            (None, None) => Box::new(CelDouble::from(number.as_f64().unwrap_or_default())),
        },
        Value::String(text) => Box::new(CelString::from(text.clone())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(to_cel).collect::<Vec<_>>())),
        Value::Object(fields) => map_to_cel(fields.iter()),
    }
}

pub fn map_to_cel<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> Box<dyn Val> {
    let entries: HashMap<_, _> = fields.map(|(key, field)| (CelMapKey::from(key.clone()), to_cel(field))).collect();
    Box::new(CelMap::from(entries))
}

/// CEL's maps have no order, so their keys are sorted, and a result is the same on every run.
pub fn to_json(value: &cel::Value) -> Result<Value, String> {
    Ok(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(flag) => (*flag).into(),
        cel::Value::Int(int) => (*int).into(),
        cel::Value::UInt(uint) => (*uint).into(),
        cel::Value::Float(double) => Number::from_f64(*double).ok_or_else(|| no_json(&double.to_string()))?.into(),
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => items.iter().map(to_json).collect::<Result<_, _>>()?,
        cel::Value::Map(map) => {
            let mut entries: Vec<_> = map.map.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            let field = |(key, field)| Ok((key_text(key), to_json(field)?));
            entries.into_iter().map(field).collect::<Result<Map<_, _>, String>>()?.into()
        }
        cel::Value::Timestamp(time) => time.to_rfc3339().into(),
        cel::Value::Duration(time) => format!("{}s", time.as_seconds_f64()).into(),
        other => return Err(no_json(&format!("a value of type {}", other.type_of()))),
    })
}

fn no_json(what: &str) -> String {
    format!("it gives {what}, which JSON cannot hold\n  fix: convert it with string(), or guard it with a condition")
}

fn key_text(key: &Key) -> String {
    match key {
        Key::Int(int) => int.to_string(),
        Key::Uint(uint) => uint.to_string(),
        Key::Bool(flag) => flag.to_string(),
        Key::String(text) => text.to_string(),
    }
}
