//! JSON as `key: value` lines, with a paragraph for each record.

use serde_json::{Deserializer, Value};

use crate::document::{Document, append};

/// Several values may follow one another, as in JSON Lines.
pub(crate) fn read(json: &str) -> Result<Document, String> {
    let mut text = String::new();
    for value in Deserializer::from_str(json).into_iter::<Value>() {
        write(&mut text, "", &value.map_err(|error| format!("it is not valid JSON: {error}"))?)?;
        append(&mut text, "\n")?;
    }
    Ok(Document::of_text(text))
}

fn write(text: &mut String, key: &str, value: &Value) -> Result<(), String> {
    let (colon, dot) = if key.is_empty() { ("", "") } else { (": ", ".") };
    match value {
        Value::Null => Ok(()),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(name, field)| write(text, &format!("{key}{dot}{name}"), field))
        }
        Value::Array(items) => items.iter().try_for_each(|item| {
            write(text, key, item)?;
            append(text, if item.is_object() { "\n" } else { "" })
        }),
        Value::String(words) => append(text, &format!("{key}{colon}{words}\n")),
        other => append(text, &format!("{key}{colon}{other}\n")),
    }
}
