//! The servers that we put around a command, a Python file, an OpenAPI document or a remote agent.

pub(crate) mod a2a;
pub(crate) mod command;
pub(crate) mod openapi;
pub(crate) mod python;

use crewcore::base::json;
use crewcore::base::text::excerpt;
use crewcore::prompts;
use crewcore::values::tools::{ToolDefinition, conform, drop_unwanted_nulls};
use serde_json::Value;

/// Holds a call to the whole of its schema, ranges and patterns too, since there is no server behind us to do that.
pub(crate) fn check_arguments(arguments: &mut Value, tool: &ToolDefinition) -> Result<(), String> {
    drop_unwanted_nulls(arguments, tool.parameters());
    let checked = conform(arguments, tool.parameters()).and_then(|()| {
        // A schema that does not compile, as for a pattern in another dialect, has had its types checked above.
        let Ok(validator) = jsonschema::validator_for(tool.parameters()) else { return Ok(()) };
        let rounded = json::rounded(arguments);
        validator.validate(&rounded).map_err(|fault| {
            let path = fault.instance_path().as_str().trim_start_matches('/').replace('/', ".");
            excerpt(&format!("`{path}`: {fault}"), 400)
        })
    });
    checked.map_err(|faults| prompts::wrong_arguments(&faults, tool))
}

/// A string as it is, and any other value as JSON.
fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| json::to_text(value), str::to_owned)
}
