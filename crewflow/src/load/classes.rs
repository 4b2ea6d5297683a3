//! The Pydantic classes that a flow names, as `{python: module.Class}`.

use crewcore::base::problem::Place;
use crewcore::load::{Node, Shape};
use serde_json::Value;

/// The JSON Schema of the class with this dotted name, if the project's Python can be read for it.
pub type SchemaOfClass<'a> = &'a dyn Fn(&str, &Place) -> Option<Value>;

const SCHEMA_KEYS: [&str; 4] = ["response_format", "output_pydantic", "output_json", "response_model"];

/// A class that cannot be read becomes its bare name, which a Rust type may have been registered under.
pub(super) fn replace_with_schemas(node: &mut Node, schema_of: SchemaOfClass<'_>) {
    match &mut node.shape {
        Shape::List(items) => items.iter_mut().for_each(|item| replace_with_schemas(item, schema_of)),
        Shape::Map(entries) => {
            for (key, field) in entries {
                match field.get("python").and_then(Node::text).filter(|_| SCHEMA_KEYS.contains(&key.as_str())) {
                    Some(class) => *field = schema_node(class.trim(), &field.place, schema_of),
                    None => replace_with_schemas(field, schema_of),
                }
            }
        }
        _ => {}
    }
}

fn schema_node(class: &str, place: &Place, schema_of: SchemaOfClass<'_>) -> Node {
    match schema_of(class, place) {
        Some(schema) => Node::of_json(&schema, place),
        None => Node::of_text(class.rsplit(['.', ':']).next().unwrap_or_default(), place),
    }
}
