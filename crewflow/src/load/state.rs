//! A flow's `state`.

use crewcore::base::problem::{Located, Problem};
use crewcore::base::text::suggest;
use crewcore::load::{Fields, Node, entries};

use super::{SchemaOfClass, given};
use crate::spec::StateSpec;

pub const TYPES: [&str; 4] = ["dict", "json_schema", "pydantic", "unknown"];

pub(super) fn read(node: &Node, schema_of: SchemaOfClass<'_>, problems: &mut Vec<Problem>) -> StateSpec {
    let mut state = StateSpec::default();
    let Some(mut fields) = Fields::of("`state`", "state", node, problems) else { return state };
    let kind = fields.required("type");
    let class = fields.optional::<Located<String>>("ref");
    let written =
        given(&mut fields, "json_schema").map(|node| Located { value: node.to_schema(), place: node.place.clone() });
    match (kind.trim(), &class) {
        ("dict" | "unknown" | "", _) => {
            fields.warn_of("json_schema", "has no effect on a state of this `type`", "write `type: json_schema`");
            fields.warn_of("ref", "has no effect on a state of this `type`", "write `type: pydantic`");
        }
        ("pydantic", Some(class)) => {
            let read = schema_of(class.trim(), &class.place).map(|value| Located { value, place: class.place.clone() });
            state.schema = read.or(written);
            state.class = Some(class.clone());
        }
        ("json_schema" | "pydantic", _) => {
            if written.is_none() {
                fields.problems.push(kind.place.error("a state of this `type` needs `json_schema`", "add one"));
            }
            fields.warn_of("ref", "has no effect on a state of this `type`", "write `type: pydantic`");
            state.schema = written;
        }
        (other, _) => {
            let fault = format!("the `type` of the state cannot be `{other}`");
            fields.problems.push(kind.place.error(fault, suggest(other, TYPES, "correct it")));
        }
    }
    let defaults = fields.node("default").and_then(|default| entries("default", default, fields.problems));
    for (name, default) in defaults.unwrap_or_default() {
        let is_text = state.schema.as_ref().is_some_and(|schema| schema["properties"][&name.value]["type"] == "string");
        let value = default.text().filter(|_| is_text).map_or_else(|| default.to_data(), Into::into);
        state.default.insert(name.value.clone(), Located { value, place: name.place.clone() });
    }
    fields.finish(&[]);
    state
}
