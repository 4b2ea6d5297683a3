//! The fields of a server's form, as lines to ask and to read.

use crewcore::base::text::excerpt;
use serde_json::Value;

pub(super) struct Field<'a> {
    pub name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

impl<'a> Field<'a> {
    pub fn all(form: &'a Value) -> Vec<Self> {
        let is_required = |name: &str| form["required"].as_array().is_some_and(|names| names.contains(&name.into()));
        let fields = form["properties"].as_object().into_iter().flatten();
        fields.map(|(name, schema)| Self { name, schema, is_required: is_required(name) }).collect()
    }

    pub fn prompt(&self) -> String {
        let label = self.schema["title"].as_str().unwrap_or(self.name);
        let kind = match (self.choices().join(", "), self.schema["type"].as_str()) {
            (choices, Some("array")) => Some(format!("any of {choices}, with commas between")),
            (choices, _) if !choices.is_empty() => Some(choices),
            (_, Some("boolean")) => Some("y or n".to_owned()),
            _ => None,
        };
        let default = self.schema.get("default").map(|value| format!("default {value}"));
        let notes = [self.schema["description"].as_str().map(str::to_owned), kind, default];
        let notes: Vec<_> = notes.into_iter().flatten().collect();
        excerpt(&if notes.is_empty() { label.to_owned() } else { format!("{label} ({})", notes.join("; ")) }, 500) + ":"
    }

    /// The value that `typed` stands for, `None` to leave the field out, or why neither will do.
    pub fn read(&self, typed: &str) -> Result<Option<Value>, String> {
        if typed.is_empty() {
            let is_needed = self.is_required && self.schema.get("default").is_none();
            return if is_needed { Err("This one is required.".to_owned()) } else { Ok(None) };
        }
        let choices = self.choices();
        let choice = |text: &str| (choices.is_empty() || choices.contains(&text)).then(|| Value::from(text));
        let value = match self.schema["type"].as_str() {
            Some("boolean") => match typed.to_lowercase().as_str() {
                "y" | "yes" | "true" => Some(true.into()),
                "n" | "no" | "false" => Some(false.into()),
                _ => None,
            },
            Some("integer") => typed.parse::<i64>().ok().map(Value::from),
            Some("number") => typed.parse().ok().map(Value::Number),
            Some("array") => typed.split(',').map(|item| choice(item.trim())).collect(),
            _ => choice(typed),
        };
        let limit = |key: &str| self.schema[key].as_f64();
        let is_in_range = |value: &Value| {
            value.as_f64().is_none_or(|number| {
                limit("minimum").is_none_or(|least| number >= least)
                    && limit("maximum").is_none_or(|most| number <= most)
            })
        };
        value.filter(is_in_range).map(Some).ok_or_else(|| "That does not fit this field.".to_owned())
    }

    fn choices(&self) -> Vec<&'a str> {
        let schema = self.schema.get("items").unwrap_or(self.schema);
        let listed = ["enum", "oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        listed.filter_map(|choice| choice.as_str().or(choice["const"].as_str())).collect()
    }
}
