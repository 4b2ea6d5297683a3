use std::borrow::Cow;
use std::num::NonZeroU32;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;

use super::{Code, ToolCode};
use crate::values::seconds::Seconds;

/// One entry of `tools`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ToolSpec {
    pub code: Code<ToolCode>,
    /// Set for a built-in tool, whose code is made from these options when the crew is built.
    pub builtin: Option<Builtin>,
}

impl From<Code<ToolCode>> for ToolSpec {
    fn from(code: Code<ToolCode>) -> Self {
        Self { code, builtin: None }
    }
}

impl From<Builtin> for ToolSpec {
    fn from(builtin: Builtin) -> Self {
        Self { code: Code::unbound(builtin.name()), builtin: Some(builtin) }
    }
}

impl JsonSchema for ToolSpec {
    fn schema_name() -> Cow<'static, str> {
        "ToolSpec".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Builtin>()] })
    }
}

/// A built-in tool, with options.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Builtin {
    /// Reads web pages.
    Fetch(FetchSpec),
    /// Reads, lists and searches the files in one folder.
    Files(FilesSpec),
}

impl Builtin {
    pub const NAMES: [&str; 2] = ["fetch", "files"];

    /// The built-in tool called `name`, with its defaults.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Fetch(FetchSpec::default()), Self::Files(FilesSpec::default())]
            .into_iter()
            .find(|tool| tool.name() == name)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Fetch(_) => "fetch",
            Self::Files(_) => "files",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct FetchSpec {
    /// Allow loopback, private and link-local addresses.
    pub allow_private: bool,
    /// Fetch pages that a site's robots.txt disallows.
    pub ignore_robots_txt: bool,
    /// The User-Agent header.
    pub user_agent: Option<String>,
    /// Seconds for one page, redirects included. Default: 30.
    pub timeout: Option<Seconds>,
    /// The characters of a page that a call returns unless it asks otherwise. Default: 5,000.
    pub max_length: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct FilesSpec {
    /// The folder, from the project's. Default: the project's own.
    pub dir: Option<String>,
    /// Also offer `write_file`.
    pub write: bool,
}
