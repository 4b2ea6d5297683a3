//! Tools that have no MCP server. Each is declared as a server that crewkit itself puts around it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Address, ApprovalEntry, Endpoint, FilterSpec, Secret, ServerSpec};
use crate::values::seconds::Seconds;

/// What is wrapped. Its program, variables, address and headers are those of the [`Endpoint`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Wrapped {
    Command {
        description: String,
        /// A JSON Schema, as text so that endpoints can be sorted.
        parameters: String,
    },
    Python {
        file: String,
        /// Unset, each public function.
        function: Option<String>,
    },
    OpenApi {
        /// A path or a URL.
        document: Address,
    },
    /// An agent that speaks A2A.
    Agent,
}

impl Wrapped {
    /// `parameters` is a whole JSON Schema, or each parameter's schema or type by its name.
    pub fn command(description: &str, parameters: Map<String, Value>) -> Self {
        let is_whole =
            parameters.get("type").is_some_and(|kind| kind == "object") && parameters.contains_key("properties");
        let schema = if is_whole { parameters.into() } else { object_of(parameters) };
        Self::Command { description: description.trim().to_owned(), parameters: schema.to_string() }
    }

    /// `tools.py`, or `tools.py:lookup` for one function.
    pub fn python(reference: &str) -> Self {
        let reference = reference.trim();
        // A path may hold a colon too, as after a drive's letter.
        match reference.rsplit_once(':').filter(|(_, function)| !function.contains(['/', '\\', '.', '}'])) {
            Some((file, function)) => {
                Self::Python { file: file.to_owned(), function: Some(function.trim().to_owned()) }
            }
            None => Self::Python { file: reference.to_owned(), function: None },
        }
    }

    /// The path of the file that it is, or else of its document.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::Command { .. } | Self::Agent => None,
            Self::Python { file, .. } => Some(file),
            Self::OpenApi { document } => Some(document.expose()).filter(|document| !document.contains("://")),
        }
    }
}

/// A parameter is required unless it has a `default`, or `required: false`.
fn object_of(parameters: Map<String, Value>) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for (name, written) in parameters {
        let mut schema = match written {
            Value::Null => json!({ "type": "string" }),
            Value::String(kind) => json!({ "type": kind }),
            schema => schema,
        };
        let is_required = schema["required"].as_bool();
        if let Some(fields) = schema.as_object_mut().filter(|_| is_required.is_some()) {
            fields.shift_remove("required");
        }
        if is_required.unwrap_or(schema.get("default").is_none()) {
            required.push(name.clone());
        }
        properties.insert(name, schema);
    }
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

impl Endpoint {
    /// `words` are a program and its arguments.
    pub fn of_command(words: Vec<String>) -> Self {
        let mut words = words.into_iter();
        let command = Some(words.next().unwrap_or_default().trim().to_owned());
        Self { command, args: words.map(Secret::from).collect(), ..Self::default() }
    }

    /// Whether `crew.lock` has a place for it. The others are described by the crew itself.
    pub fn can_be_pinned(&self) -> bool {
        self.in_process.is_none() && !self.is_a_command()
    }

    pub fn is_a_command(&self) -> bool {
        matches!(self.wraps, Some(Wrapped::Command { .. }))
    }
}

/// One entry of a crew's `tools`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub struct WrappedSpec(pub ServerSpec);

impl JsonSchema for WrappedSpec {
    fn schema_name() -> Cow<'static, str> {
        "WrappedSpec".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Keys::json_schema(generator)
    }
}

/// A `command`, a `python` file or an `openapi` document, as tools.
#[derive(Default, JsonSchema)]
#[schemars(default)]
#[allow(dead_code)] // It is only there to be described.
struct Keys {
    /// A program and its arguments, which no shell reads. `{name}` stands for a parameter.
    #[schemars(extend("type" = ["array", "string"]))]
    command: Vec<Secret>,
    /// What the command does, for the model.
    description: Option<String>,
    /// The command's parameters: a JSON Schema or a type for each name.
    parameters: Map<String, Value>,
    /// A file whose public functions are tools, or `FILE:FUNCTION` for one.
    python: Option<String>,
    /// The path or URL of an OpenAPI 3 document, whose operations are tools.
    openapi: Option<String>,
    /// Where that API is. Default: the document's first server.
    base_url: Option<String>,
    /// HTTP headers to send to that API.
    headers: BTreeMap<String, Secret>,
    /// Variables to set for the command or for Python.
    env: BTreeMap<String, Secret>,
    /// The folder to start it in. Default: the project's.
    cwd: Option<String>,
    /// Pass on the whole environment, API keys included.
    inherit_env: bool,
    /// Which of its tools agents may use.
    tool_filter: FilterSpec,
    /// Keep only the operations that change nothing, such as GET.
    read_only: bool,
    /// Seconds to wait for Python to start, or for the document. Default: 30.
    connect_timeout: Option<Seconds>,
    /// Seconds to wait for one call. Default: 120.
    call_timeout: Option<Seconds>,
    /// Fail the run if it cannot be loaded.
    required: bool,
    /// The most characters of a result that the model gets at once. Default: 50,000.
    max_result_chars: Option<NonZeroU32>,
    /// Tools that must not run without a person's approval, always or `when` their arguments say so.
    #[schemars(extend("type" = ["array", "string", "boolean", "object"]))]
    require_approval: Vec<ApprovalEntry>,
    /// Names or globs of tools that may be sent again when a crash left their outcome unknown.
    #[schemars(extend("type" = ["array", "string", "boolean"]))]
    safe_to_repeat: Vec<String>,
    /// Names of variables and settings whose values are secrets, however they read.
    #[schemars(extend("type" = ["array", "string"]))]
    secrets: Vec<String>,
    /// Names of variables and settings whose values are no secrets, however they read.
    #[schemars(extend("type" = ["array", "string"]))]
    not_secret: Vec<String>,
}
