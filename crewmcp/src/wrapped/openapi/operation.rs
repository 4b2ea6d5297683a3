//! One operation: the arguments that a model sees, and where in a request each of them goes.

use crewcore::base::text::{excerpt, free_name};
use crewcore::values::tools::{ToolDefinition, read_only};
use heck::ToSnakeCase;
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::document::Document;
use super::request::Caller;
use super::schema::Inliner;

const MAX_DESCRIPTION_CHARS: usize = 1000;

pub(super) struct Operation {
    pub method: Method,
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    description: String,
    properties: Map<String, Value>,
    required: Vec<String>,
}

pub(super) struct Parameter {
    /// Its name in the request.
    pub name: String,
    /// Its name for the model, which differs only if two parameters share one.
    pub argument: String,
    pub location: Location,
    pub style: Style,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Location {
    Path,
    Query,
    Header,
    Cookie,
}

/// How a list or a map is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// Each item or field as a parameter of its own.
    Exploded,
    Joined(&'static str),
    /// As in `filter[state]=open`.
    Bracketed,
    Json,
}

pub(super) struct Body {
    pub media_type: String,
    pub encoding: Encoding,
    pub source: BodySource,
    pub is_required: bool,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Encoding {
    Json,
    Form,
    Multipart,
    Text,
}

pub(super) enum BodySource {
    /// Each of these arguments is a field of it, which small models fill in better than a nested object.
    Fields(Vec<String>),
    Argument(String),
}

/// The name that the operation should have, and the one to take if another has that.
pub(super) fn names(method: &str, path: &str, operation: &Value) -> [String; 2] {
    let of_route = format!("{method} {path}").to_snake_case();
    let Some(id) = operation["operationId"].as_str().map(str::to_snake_case).filter(|id| !id.is_empty()) else {
        return [of_route.clone(), of_route];
    };
    // FastAPI adds the path and the method to the function's name.
    let suffix = format!("_{}", format!("{path} {method}").to_snake_case());
    [id.strip_suffix(&suffix).unwrap_or(&id).to_owned(), id]
}

impl Operation {
    pub fn read(document: &Document, caller: &Caller, method: &str, path: &str, item: &Value) -> Result<Self, String> {
        let written = &item[method];
        if !written.is_object() || !path.starts_with('/') {
            return Err("it is not a map, or its path does not start with `/`".to_owned());
        }
        let texts = ["summary", "description"].into_iter().filter_map(|key| written[key].as_str()).map(str::trim);
        let description = texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(". ").replace(".. ", ". ");
        let method = Method::from_bytes(method.to_uppercase().as_bytes()).map_err(|error| error.to_string())?;
        let mut operation = Self {
            description: if description.is_empty() {
                format!("{method} {path}")
            } else {
                excerpt(&description, MAX_DESCRIPTION_CHARS)
            },
            method,
            path: path.to_owned(),
            parameters: Vec::new(),
            body: None,
            properties: Map::new(),
            required: Vec::new(),
        };
        let mut inliner = Inliner::new(document);
        // An operation's own parameter overrides that of its path.
        for list in [&written["parameters"], &item["parameters"]].into_iter().filter(|list| !list.is_null()) {
            for parameter in list.as_array().ok_or("its `parameters` are not a list")? {
                operation.add_parameter(document.resolve(parameter)?, caller, &mut inliner)?;
            }
        }
        operation.add_undeclared_path_parameters();
        if let Some(body) = written.get("requestBody") {
            operation.add_body(document.resolve(body)?, &mut inliner)?;
        }
        Ok(operation)
    }

    pub fn definition(&self, name: &str) -> ToolDefinition {
        let schema = json!({ "type": "object", "properties": self.properties, "required": self.required, "additionalProperties": false });
        let definition = ToolDefinition::new(name, &self.description, schema);
        if self.method.is_safe() { definition.with_annotations(read_only()) } else { definition }
    }

    /// Returns the name that the argument has.
    fn add_argument(&mut self, name: &str, schema: Value, is_required: bool) -> String {
        let name = free_name(name, |name| !self.properties.contains_key(name));
        self.properties.insert(name.clone(), schema);
        self.required.extend(is_required.then(|| name.clone()));
        name
    }

    pub fn has_parameter(&self, name: &str, location: Location) -> bool {
        self.parameters.iter().any(|known| known.name == name && known.location == location)
    }

    fn add_parameter<'a>(
        &mut self,
        written: &'a Value,
        caller: &Caller,
        inliner: &mut Inliner<'a>,
    ) -> Result<(), String> {
        let name = written["name"].as_str().ok_or("one of its parameters has no name")?;
        let location = match written["in"].as_str() {
            Some("path") => Location::Path,
            Some("query") => Location::Query,
            Some("header") => Location::Header,
            Some("cookie") => Location::Cookie,
            _ => return Err(format!("its parameter `{name}` is not in the path, the query, a header or a cookie")),
        };
        if self.has_parameter(name, location) || caller.sets_itself(name, location) {
            return Ok(());
        }
        let content = written["content"].as_object().and_then(|content| content.values().next());
        let style = match (written["style"].as_str(), written["explode"].as_bool()) {
            _ if content.is_some() => Style::Json,
            (Some(style @ ("label" | "matrix")), _) => return Err(format!("the style `{style}` is not supported")),
            (Some("deepObject"), _) => Style::Bracketed,
            (Some("spaceDelimited"), None | Some(false)) => Style::Joined(" "),
            (Some("pipeDelimited"), None | Some(false)) => Style::Joined("|"),
            (_, None | Some(true)) if location == Location::Query => Style::Exploded,
            _ => Style::Joined(","),
        };
        let mut schema = inliner.inline(&content.unwrap_or(written)["schema"])?;
        if let Some(description) = written["description"].as_str() {
            schema["description"] = excerpt(description, MAX_DESCRIPTION_CHARS).into();
        }
        let argument = self.add_argument(name, schema, written["required"] == true || location == Location::Path);
        self.parameters.push(Parameter { name: name.to_owned(), argument, location, style });
        Ok(())
    }

    fn add_undeclared_path_parameters(&mut self) {
        let path = self.path.clone();
        for name in path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
            if !self.has_parameter(name, Location::Path) {
                let argument = self.add_argument(name, json!({ "type": "string" }), true);
                self.parameters.push(Parameter {
                    name: name.to_owned(),
                    argument,
                    location: Location::Path,
                    style: Style::Joined(","),
                });
            }
        }
    }

    fn add_body<'a>(&mut self, written: &'a Value, inliner: &mut Inliner<'a>) -> Result<(), String> {
        let is_required = written["required"] == true;
        let content = written["content"].as_object().ok_or("its `requestBody` has no `content`")?;
        let known = content.iter().filter_map(|(media_type, form)| Some((encoding_of(media_type)?, media_type, form)));
        let Some((encoding, media_type, form)) = known.min_by_key(|(encoding, ..)| *encoding) else {
            return Err("its body is neither JSON, a form nor text".to_owned());
        };
        let mut schema = inliner.inline(&form["schema"])?;
        if encoding == Encoding::Multipart {
            drop_files(&mut schema)?;
        }
        let is_open = schema["additionalProperties"] == true || schema["additionalProperties"].is_object();
        let is_plain = |fields: &&Map<String, Value>| {
            !fields.is_empty()
                && !is_open
                && schema.get("anyOf").is_none()
                && fields.keys().all(|name| !self.properties.contains_key(name))
        };
        let source = match schema["properties"].as_object().filter(is_plain) {
            Some(fields) => {
                let required = schema["required"].as_array().cloned().unwrap_or_default();
                let add = |(name, field): (&String, &Value)| {
                    self.add_argument(name, field.clone(), required.contains(&json!(name)))
                };
                BodySource::Fields(fields.iter().map(add).collect())
            }
            None => BodySource::Argument(self.add_argument("body", schema.clone(), is_required)),
        };
        let media_type = if media_type.contains('*') { "application/json" } else { media_type };
        self.body = Some(Body { media_type: media_type.to_owned(), encoding, source, is_required });
        Ok(())
    }
}

fn encoding_of(media_type: &str) -> Option<Encoding> {
    match media_type.split(';').next()?.trim().to_lowercase().as_str() {
        "application/x-www-form-urlencoded" => Some(Encoding::Form),
        "multipart/form-data" => Some(Encoding::Multipart),
        kind if kind.ends_with("json") || kind == "*/*" => Some(Encoding::Json),
        kind if kind.starts_with("text/") => Some(Encoding::Text),
        _ => None,
    }
}

/// A model has no file to send.
fn drop_files(schema: &mut Value) -> Result<(), String> {
    let is_file = |field: &Value| field["format"] == "binary" || field["contentMediaType"].is_string();
    let holds_files = |field: &Value| is_file(field) || is_file(&field["items"]) || is_file(&field["anyOf"][0]);
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(name) = required.find(|name| holds_files(&schema["properties"][*name])) {
        return Err(format!("it needs the file `{name}`, and files cannot be sent"));
    }
    if let Some(fields) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        fields.retain(|_, field| !holds_files(field));
    }
    Ok(())
}
