//! `crew schema`.

use std::collections::BTreeMap;

use crewcore::spec::{AgentSpec, CrewSpec, TaskSpec};
use crewkit::schemars::Schema;
use crewkit::schemars::generate::SchemaSettings;
use crewkit::schemars::transform::RecursiveTransform;
use serde_json::Value;

use crate::arguments::SchemaFile;
use crate::exit::{Exit, Outcome};
use crate::screen;

pub fn schema(file: SchemaFile) -> Outcome {
    screen::print_json(&of(file))?;
    Ok(Exit::Done)
}

/// In draft 7, which editors support best.
pub(super) fn of(file: SchemaFile) -> Schema {
    let generator = SchemaSettings::draft07().with_transform(RecursiveTransform(for_editors)).into_generator();
    let (mut schema, title) = match file {
        SchemaFile::Crew => (generator.into_root_schema_for::<CrewSpec>(), "crew.yaml"),
        SchemaFile::Flow => {
            return Schema::try_from(crewflow::keys::schema(of(SchemaFile::Crew).to_value())).unwrap_or_default();
        }
        SchemaFile::Evals => {
            return Schema::try_from(creweval::keys::schema(of(SchemaFile::Crew).to_value())).unwrap_or_default();
        }
        SchemaFile::Agents => (generator.into_root_schema_for::<BTreeMap<String, AgentSpec>>(), "agents.yaml"),
        SchemaFile::Tasks => (generator.into_root_schema_for::<BTreeMap<String, TaskSpec>>(), "tasks.yaml"),
    };
    schema.insert("title".into(), title.into());
    // crew.yaml may only add to the agents and tasks of other files.
    for part in ["/definitions/AgentSpec", "/definitions/TaskSpec"] {
        if let (SchemaFile::Crew, Some(Value::Object(part))) = (file, schema.pointer_mut(part)) {
            part.shift_remove("required");
        }
    }
    schema
}

/// Flags a misspelt key, and drops Rust's defaults, which the descriptions state better.
fn for_editors(schema: &mut Schema) {
    schema.remove("default");
    if let Some(keys) = schema.get_mut("properties").and_then(|keys| keys.as_object_mut()) {
        for (key, alias) in [("guardrails", "guardrail"), ("transport", "type")] {
            keys.extend(keys.get(key).cloned().map(|same| (alias.to_owned(), same)));
        }
        schema.insert("additionalProperties".into(), false.into());
    }
}
