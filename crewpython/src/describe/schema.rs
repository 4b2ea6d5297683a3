//! A Pydantic class as the JSON Schema that Pydantic would make of it.

use std::collections::BTreeMap;

use crewcore::base::text::free_name;
use crewcore::load::Node;
use indexmap::IndexMap;
use serde_json::{Map, Value as Json, json};

use super::Describer;
use super::data::Variables;
use crate::interpreter::cleandoc;
use crate::value::{Class, Frame, Id, Item, Kind, Object, Value, last_part};

/// Types within types, as a YAML file's maps may be.
const MAX_DEPTH: usize = 24;
const VALIDATORS: [&str; 4] = ["field_validator", "model_validator", "validator", "root_validator"];

#[rustfmt::skip]
const FORMATS: &[(&str, &str)] = &[
    ("date", "date"), ("datetime", "date-time"), ("time", "time"), ("timedelta", "duration"), ("UUID", "uuid"),
    ("EmailStr", "email"), ("HttpUrl", "uri"), ("AnyUrl", "uri"), ("AnyHttpUrl", "uri"), ("Path", "path"),
];

/// The classes that a schema refers to.
#[derive(Default)]
struct Definitions {
    names: BTreeMap<Id, String>,
    schemas: Map<String, Json>,
}

/// The field whose type is in hand.
#[derive(Clone, Copy)]
struct Field<'a> {
    label: &'a str,
    frame: &'a Frame,
    depth: usize,
}

impl Describer<'_, '_> {
    pub(super) fn schema(&mut self, item: &Item) -> Option<Node> {
        // In the YAML, it is the name of a class within the crew's.
        let within = item.string().and_then(|name| self.python.object(self.project.class).fields.get(name.trim()));
        let item = within.unwrap_or(item).clone();
        let Some(class) = item.id().filter(|id| self.is_a(*id, &["BaseModel"])) else {
            let node = self.data(&item, Variables::Filled);
            return node
                .map_err(|why| self.unread(Some("output_json"), "the schema", &why, "the answer is plain text"))
                .ok();
        };
        Some(Node::of_json(&self.whole_schema(class)?, &item.place))
    }

    /// `None` if the class is no Pydantic model.
    pub(super) fn whole_schema(&mut self, class: Id) -> Option<Json> {
        let mut definitions = Definitions::default();
        let mut schema =
            self.is_a(class, &["BaseModel", "FlowState"]).then(|| self.model_schema(class, &mut definitions))?;
        if !definitions.schemas.is_empty() {
            schema["$defs"] = definitions.schemas.into();
        }
        Some(schema)
    }

    fn is_a(&self, class: Id, bases: &[&str]) -> bool {
        matches!(self.python.object(class).kind, Kind::Class(_))
            && self.python.external_bases(class).iter().any(|base| bases.contains(base))
    }

    fn class(&self, id: Id) -> Option<std::rc::Rc<Class>> {
        if let Kind::Class(class) = &self.python.object(id).kind { Some(class.clone()) } else { None }
    }

    fn heading(&self, class: Id) -> Json {
        let Some(class) = self.class(class) else { return json!({}) };
        let mut schema = json!({ "title": class.name });
        class.docstring.iter().for_each(|text| schema["description"] = cleandoc(text).trim().into());
        schema
    }

    fn model_schema(&mut self, model: Id, definitions: &mut Definitions) -> Json {
        let mut schema = self.heading(model);
        let mut fields = IndexMap::new();
        for id in self.python.ancestry(model).into_iter().rev() {
            let Some(class) = self.class(id) else { continue };
            let members = self.python.object(id).fields.clone();
            self.note_validators(&class, &members);
            if self.option(&members, "extra").is_some_and(|extra| extra.string() == Some("forbid")) {
                schema["additionalProperties"] = false.into();
            }
            if let Some(generator) = self.option(&members, "alias_generator") {
                let subject = format!("the `alias_generator` of `{}` in the schema", class.name);
                self.unread(
                    Some("output_json"),
                    &subject,
                    &self.doubt(&generator, "value"),
                    "its fields keep their names",
                );
            }
            for (name, annotation) in
                class.annotations.iter().filter(|(name, _)| !name.starts_with('_') && name != "model_config")
            {
                let kind = self.python.evaluate(annotation, &class.frame).at(&class.frame.source.place_of(annotation));
                if !matches!(self.python.object_of(&kind), Some(Object { kind: Kind::Generic(name), .. }) if last_part(name) == "ClassVar")
                {
                    let field = Field { label: &format!("{}.{name}", class.name), frame: &class.frame, depth: 0 };
                    let mut property = self.type_schema(&kind, field, definitions);
                    let (mut alias, mut is_required) = self.apply_field(members.get(name), &mut property);
                    for note in self.annotated_fields(&kind) {
                        let (own_alias, has_no_default) = self.apply_field(Some(&note), &mut property);
                        alias = alias.or(own_alias);
                        is_required &= has_no_default;
                    }
                    fields.insert(name.clone(), (alias.unwrap_or(name.clone()), property, is_required));
                }
            }
        }
        let required: Vec<_> =
            fields.values().filter(|(.., is_required)| *is_required).map(|(name, ..)| name.clone()).collect();
        schema["type"] = "object".into();
        schema["properties"] = fields.into_values().map(|(name, property, _)| (name, property)).collect();
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        schema
    }

    /// Each `Field(…)` of an `Annotated[…]`.
    fn annotated_fields(&self, kind: &Item) -> Vec<Item> {
        let is_annotated = |kind: &&Object| matches!(&kind.kind, Kind::Generic(name) if last_part(name) == "Annotated");
        let notes = self.python.object_of(kind).filter(is_annotated).into_iter().flat_map(|kind| &kind.items);
        notes.filter(|note| self.python.object_of(note).is_some_and(is_a_field)).cloned().collect()
    }

    /// A setting of the class's `model_config`, or of its older `Config`.
    fn option(&self, members: &IndexMap<String, Item>, name: &str) -> Option<Item> {
        self.python.object_of(members.get("model_config").or(members.get("Config"))?)?.fields.get(name).cloned()
    }

    fn note_validators(&mut self, class: &Class, members: &IndexMap<String, Item>) {
        for (name, member) in members {
            if self
                .python
                .object_of(member)
                .is_some_and(|method| VALIDATORS.iter().any(|validator| method.is_marked(validator)))
            {
                let fault = format!(
                    "the validator `{}.{name}` is Python code, so the answer of {} is not checked by it",
                    class.name,
                    self.owner_label()
                );
                self.hole(Some("output_json"), &member.place, fault);
            }
        }
    }

    /// Adds what a field's default or its `Field(…)` says. Returns its alias, and whether it is required.
    fn apply_field(&mut self, default: Option<&Item>, schema: &mut Json) -> (Option<String>, bool) {
        let call = default.and_then(|default| self.python.object_of(default));
        let call = call.filter(|call| is_a_field(call)).cloned();
        let default = call.as_ref().map_or(default, |call| call.items.first().or(call.fields.get("default")));
        let default =
            default.filter(|default| !matches!(&default.value, Value::External(name) if &**name == "Ellipsis"));
        if let Some(Ok(node)) = default.map(|default| self.data(default, Variables::Filled)) {
            schema["default"] = node.to_schema();
        }
        let Some(call) = &call else { return (None, default.is_none()) };
        self.constrain(call, schema);
        let alias = call.fields.get("validation_alias").or(call.fields.get("alias")).and_then(|alias| alias.string());
        (alias.map(str::to_owned), default.is_none() && !call.fields.contains_key("default_factory"))
    }

    fn constrain(&mut self, call: &Object, schema: &mut Json) {
        for (name, item) in &call.fields {
            // Of an optional field, the limits are those of the type within.
            let within = if schema["anyOf"][1]["type"] == "null" { "/anyOf/0" } else { "" };
            let is_a_list = schema.pointer(within).is_some_and(|schema| schema["type"] == "array");
            let (keyword, pointer) = match name.as_str() {
                "description" | "title" | "examples" => (name.as_str(), ""),
                "ge" => ("minimum", within),
                "le" => ("maximum", within),
                "gt" => ("exclusiveMinimum", within),
                "lt" => ("exclusiveMaximum", within),
                "multiple_of" => ("multipleOf", within),
                "pattern" | "regex" => ("pattern", within),
                "min_length" | "min_items" => (if is_a_list { "minItems" } else { "minLength" }, within),
                "max_length" | "max_items" => (if is_a_list { "maxItems" } else { "maxLength" }, within),
                _ => continue,
            };
            match (self.data(item, Variables::Filled).map(|node| node.to_schema()), schema.pointer_mut(pointer)) {
                (Ok(Json::Null), _) | (_, None) => {}
                (Ok(value), Some(schema)) => schema[keyword] = value,
                (Err(why), _) => {
                    self.unread(Some("output_json"), &format!("`{name}` in the schema"), &why, "it is left out")
                }
            }
        }
    }

    fn type_schema(&mut self, kind: &Item, field: Field<'_>, definitions: &mut Definitions) -> Json {
        let inner = Field { depth: field.depth + 1, ..field };
        let is_affordable = field.depth < MAX_DEPTH && self.python.afford(1);
        is_affordable.then(|| self.known_type(kind, inner, definitions)).flatten().unwrap_or_else(|| {
            let subject = format!("the type of `{}` in the schema", field.label);
            self.unread(Some("output_json"), &subject, &self.doubt(kind, "type"), "any value passes there");
            json!({})
        })
    }

    fn known_type(&mut self, kind: &Item, field: Field<'_>, definitions: &mut Definitions) -> Option<Json> {
        let object = match &kind.value {
            Value::None => return Some(json!({ "type": "null" })),
            Value::External(name) => return simple_type(last_part(name)),
            Value::Scalar(forward) if forward.text.len() < 200 => {
                let expression = ruff_python_parser::parse_expression(&forward.text).ok()?.into_expr();
                let kind = self.python.evaluate(&expression, field.frame).at(&kind.place);
                // What is unknown within the text has no line of its own.
                return (!matches!(kind.value, Value::Unknown(_))).then(|| self.type_schema(&kind, field, definitions));
            }
            value => self.python.object_of(value)?.clone(),
        };
        match &object.kind {
            Kind::Class(_) => self.reference(kind.id()?, definitions),
            Kind::Generic(name) => self.generic_type(last_part(name), &object.items, field, definitions),
            Kind::Call(name) => {
                let mut schema = match last_part(name) {
                    "conlist" => self.generic_type("list", &object.items, field, definitions)?,
                    other => simple_type(other.strip_prefix("con")?)?,
                };
                self.constrain(&object, &mut schema);
                Some(schema)
            }
            _ => None,
        }
    }

    fn generic_type(
        &mut self,
        name: &str,
        parameters: &[Item],
        field: Field<'_>,
        definitions: &mut Definitions,
    ) -> Option<Json> {
        let mut schema_of = |kind| self.type_schema(kind, field, definitions);
        Some(match (name.to_lowercase().as_str(), parameters) {
            ("list" | "sequence" | "iterable", [item]) => json!({ "type": "array", "items": schema_of(item) }),
            ("set" | "frozenset", [item]) => json!({ "type": "array", "items": schema_of(item), "uniqueItems": true }),
            ("tuple", [item, more]) if matches!(&more.value, Value::External(name) if &**name == "Ellipsis") => {
                json!({ "type": "array", "items": schema_of(item) })
            }
            ("tuple", items) => {
                let schemas: Vec<_> = items.iter().map(schema_of).collect();
                json!({ "type": "array", "prefixItems": schemas, "minItems": items.len(), "maxItems": items.len() })
            }
            ("dict" | "mapping", [_, value]) => json!({ "type": "object", "additionalProperties": schema_of(value) }),
            ("optional", [kind]) => any_of([schema_of(kind), json!({ "type": "null" })]),
            ("union", kinds) => any_of(kinds.iter().map(schema_of).collect::<Vec<_>>()),
            ("skipvalidation", [kind]) => schema_of(kind),
            ("literal", choices) => self.choices(choices)?,
            ("annotated", [kind, notes @ ..]) => {
                let mut schema = schema_of(kind);
                for note in notes.iter().filter(|note| note.scalar().is_none()) {
                    let call = self
                        .python
                        .object_of(note)
                        .filter(|call| matches!(&call.kind, Kind::Call(name) if !name.ends_with("Validator")));
                    self.constrain(&call?.clone(), &mut schema);
                }
                schema
            }
            _ => return None,
        })
    }

    fn choices(&mut self, choices: &[Item]) -> Option<Json> {
        let values = choices.iter().map(|choice| Some(self.data(choice, Variables::Filled).ok()?.to_schema()));
        let values: Vec<_> = values.collect::<Option<_>>()?;
        Some(match values.iter().all(Json::is_string) {
            true => json!({ "type": "string", "enum": values }),
            false => json!({ "enum": values }),
        })
    }

    fn reference(&mut self, class: Id, definitions: &mut Definitions) -> Option<Json> {
        if !definitions.names.contains_key(&class) {
            let is_an_enum = self.is_a(class, &["Enum", "StrEnum", "IntEnum"]);
            let has_fields =
                self.is_a(class, &["BaseModel", "TypedDict"]) || self.python.object(class).is_marked("dataclass");
            let members = self
                .python
                .object(class)
                .fields
                .iter()
                .filter(|(name, member)| !name.starts_with('_') && member.id().is_none());
            let members: Vec<_> = members.map(|(_, member)| member.clone()).collect();
            let choices = if is_an_enum { Some(self.choices(&members)?) } else { has_fields.then_some(None)? };
            let name = free_name(&self.class(class)?.name, |name| !definitions.schemas.contains_key(name));
            // A class may refer to itself, so it has its name before it has its schema.
            definitions.names.insert(class, name.clone());
            definitions.schemas.insert(name.clone(), json!({}));
            let schema = match choices {
                Some(choices) => choices,
                None => self.nested_model(class, definitions)?,
            };
            definitions.schemas.insert(name, schema);
        }
        Some(json!({ "$ref": format!("#/$defs/{}", definitions.names[&class]) }))
    }

    fn nested_model(&mut self, class: Id, definitions: &mut Definitions) -> Option<Json> {
        const MAX_CLASSES: usize = 256;
        (definitions.names.len() <= MAX_CLASSES).then(|| self.model_schema(class, definitions))
    }
}

fn is_a_field(call: &Object) -> bool {
    matches!(&call.kind, Kind::Call(name) if last_part(name) == "Field")
}

fn simple_type(name: &str) -> Option<Json> {
    Some(match name.trim_start_matches("Strict").to_lowercase().as_str() {
        "str" => json!({ "type": "string" }),
        "int" => json!({ "type": "integer" }),
        "float" | "decimal" => json!({ "type": "number" }),
        "bool" => json!({ "type": "boolean" }),
        "list" | "set" | "tuple" => json!({ "type": "array", "items": {} }),
        "dict" => json!({ "type": "object", "additionalProperties": true }),
        "any" | "object" => json!({}),
        _ => json!({ "type": "string", "format": FORMATS.iter().find(|(class, _)| *class == name)?.1 }),
    })
}

fn any_of(schemas: impl IntoIterator<Item = Json>) -> Json {
    let flat =
        schemas.into_iter().flat_map(|schema| schema["anyOf"].as_array().cloned().unwrap_or_else(|| vec![schema]));
    json!({ "anyOf": flat.collect::<Vec<_>>() })
}
