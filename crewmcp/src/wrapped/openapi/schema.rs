//! An OpenAPI schema as a JSON Schema that stands alone, and is small enough to show a model.

use serde_json::{Map, Value, json};

use super::document::Document;

/// What one operation's schemas may hold in all, and how deep they may nest. Past either, the API alone judges a value.
const MAX_SCHEMAS: usize = 1000;
const MAX_DEPTH: usize = 12;

/// The keywords that are kept as they are. Examples, titles and extensions only cost tokens.
const PLAIN: &[&str] =
    &["type", "description", "format", "enum", "const", "default", "pattern", "uniqueItems", "contentMediaType"];
/// These are kept if they are numbers, even in quotes. Any other value would spoil the whole schema.
#[rustfmt::skip]
const BOUNDS: &[&str] = &[
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems",
    "maxItems",
];

pub(super) struct Inliner<'a> {
    document: &'a Document,
    /// The references that are being inlined, so that one which leads back to them ends there.
    open: Vec<&'a str>,
    schemas_left: usize,
}

impl<'a> Inliner<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self { document, open: Vec::new(), schemas_left: MAX_SCHEMAS }
    }

    pub fn inline(&mut self, schema: &'a Value) -> Result<Value, String> {
        self.nested(schema, 0).map(Value::from)
    }

    fn nested(&mut self, schema: &'a Value, depth: usize) -> Result<Map<String, Value>, String> {
        let written = match schema {
            Value::Object(written) => written,
            Value::Null | Value::Bool(_) => return Ok(Map::new()),
            _ => return Err("a schema in it is not a map".to_owned()),
        };
        let mut inlined: Map<_, _> =
            written.iter().filter_map(|(key, value)| Some((key.clone(), kept(key, value)?))).collect();
        self.schemas_left = self.schemas_left.saturating_sub(1);
        if depth < MAX_DEPTH && self.schemas_left > 0 {
            self.add_children(schema, &mut inlined, depth + 1)?;
            self.add_referent(schema, &mut inlined, depth)?;
        }
        from_version_3_0(schema, &mut inlined);
        Ok(inlined)
    }

    fn add_referent(
        &mut self,
        schema: &'a Value,
        inlined: &mut Map<String, Value>,
        depth: usize,
    ) -> Result<(), String> {
        let Some(reference) = schema["$ref"].as_str() else { return Ok(()) };
        let referent = self.document.referent(reference)?;
        if !self.open.contains(&reference) && self.open.len() < MAX_DEPTH {
            self.open.push(reference);
            let part = self.nested(referent, depth);
            self.open.pop();
            merge(inlined, part?);
        }
        Ok(())
    }

    fn add_children(
        &mut self,
        schema: &'a Value,
        inlined: &mut Map<String, Value>,
        depth: usize,
    ) -> Result<(), String> {
        if let Some(written) = schema["properties"].as_object() {
            let mut properties = Map::new();
            for (name, property) in written {
                if !self.is_read_only(property) {
                    properties.insert(name.clone(), self.nested(property, depth)?.into());
                }
            }
            inlined.insert("properties".to_owned(), properties.into());
        }
        if let Some(names) = schema["required"].as_array() {
            let is_sent =
                |name: &&Value| name.as_str().is_some_and(|name| !self.is_read_only(&schema["properties"][name]));
            inlined.insert("required".to_owned(), names.iter().filter(is_sent).cloned().collect());
        }
        for key in ["items", "additionalProperties"] {
            match &schema[key] {
                child @ Value::Object(_) => drop(inlined.insert(key.to_owned(), self.nested(child, depth)?.into())),
                Value::Bool(allowed) => drop(inlined.insert(key.to_owned(), json!(allowed))),
                _ => {}
            }
        }
        // Choices that a discriminator tells apart may overlap, so `oneOf` is loosened.
        if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            let choices: Result<Value, _> = choices.iter().map(|choice| self.nested(choice, depth)).collect();
            inlined.insert("anyOf".to_owned(), choices?);
        }
        for part in schema["allOf"].as_array().into_iter().flatten() {
            merge(inlined, self.nested(part, depth)?);
        }
        Ok(())
    }

    /// Such a property is only ever in a response.
    fn is_read_only(&self, property: &Value) -> bool {
        property["readOnly"] == true
            || self.document.resolve(property).is_ok_and(|referent| referent["readOnly"] == true)
    }
}

fn kept(keyword: &str, value: &Value) -> Option<Value> {
    if !BOUNDS.contains(&keyword) {
        return PLAIN.contains(&keyword).then(|| value.clone());
    }
    let number = value.as_str().map_or_else(|| value.as_number().cloned(), |text| text.trim().parse().ok());
    number.map(Value::Number)
}

/// What `whole` already says stands, and properties add up.
fn merge(whole: &mut Map<String, Value>, part: Map<String, Value>) {
    for (key, value) in part {
        match (whole.get_mut(&key), value) {
            (Some(Value::Object(known)), Value::Object(more)) if key == "properties" => known.extend(more),
            (Some(Value::Array(known)), Value::Array(mut more)) if key == "required" => {
                more.retain(|name| !known.contains(name));
                known.extend(more);
            }
            (Some(_), _) => {}
            (None, value) => drop(whole.insert(key, value)),
        }
    }
}

/// OpenAPI 3.0 has its own ways to allow null, and to exclude a bound.
fn from_version_3_0(written: &Value, schema: &mut Map<String, Value>) {
    if let Some(kind) = schema.get_mut("type").filter(|kind| kind.is_string() && written["nullable"] == true) {
        *kind = json!([kind, "null"]);
    }
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(is_exclusive) = written[exclusive].as_bool() {
            schema.shift_remove(exclusive);
            let limit = if is_exclusive { schema.shift_remove(bound) } else { None };
            schema.extend(limit.map(|limit| (exclusive.to_owned(), limit)));
        }
    }
}
