//! Between Rust types and the JSON that models read and write.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::json;
use crate::base::text::excerpt;

/// The schema of `T`, as short and flat as it can be, since a model will read it.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// Deserializes, naming the field at fault.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    // By way of text, in which an integer may have 128 bits.
    let text = json::to_text(value);
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| {
        let reason = error.to_string();
        excerpt(reason.rsplit_once(" at line ").map_or(&reason, |(reason, _)| reason), 400)
    })
}
