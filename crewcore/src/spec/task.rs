use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::checks::GuardrailKeys;
use super::setting::or_string;
use super::{Condition, Guardrail, Material, PromptSpec, ResourceSpec, ReviewSpec, ToolSpec, TypeCheck};
use crate::base::problem::Located;

/// A task: what to do, and what a good answer looks like.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["expected_output"]))]
pub struct TaskSpec {
    /// What to do. It is required unless there is a `prompt`.
    pub description: Located<String>,
    /// An MCP server's prompt, whose text comes before the description.
    pub prompt: Option<Located<PromptSpec>>,
    /// Resources of MCP servers that it is shown.
    pub resources: Vec<Located<ResourceSpec>>,
    /// What a good answer looks like.
    pub expected_output: Located<String>,
    /// The name of the agent that does it. A crew's only agent need not be named.
    pub agent: Option<Located<String>>,
    /// The earlier tasks whose answers it sees. Default: all of them.
    pub context: Option<Vec<Located<String>>>,
    /// Tools that replace the agent's `tools` for this task. Its MCP servers stay.
    pub tools: Vec<Located<ToolSpec>>,
    /// Makes the answer JSON: a JSON Schema, the path of a file that holds one, or the name of a registered type.
    pub output_json: Option<Located<OutputSpec>>,
    /// Start it without waiting for the async tasks before it, and go on to the next.
    pub async_execution: bool,
    /// Run it once for each item of a list, as `{item}`: `TASK`, `TASK.FIELD` or `inputs.NAME`.
    pub for_each: Option<Located<String>>,
    /// Skip it unless this holds: a Jinja expression over `inputs`, `tasks` and `previous`, or a registered function.
    pub condition: Option<Located<Condition>>,
    /// What the answer must satisfy: rules in plain language, or registered functions.
    #[schemars(with = "Vec<GuardrailKeys>", extend("type" = ["array", "string", "object"]))]
    pub guardrails: Vec<Located<Guardrail>>,
    /// How often each check may send the answer back. Default: 3.
    pub guardrail_max_retries: Option<u32>,
    /// True, or names of tools: the answer counts only after a call to one has succeeded.
    #[schemars(extend("type" = ["array", "string", "boolean"]))]
    pub require_tool_use: Vec<String>,
    /// Every URL in the answer must be a page that this run has read, and every quotation must be in its source.
    pub cite_sources: bool,
    /// Cut each long page that its tools read to the passages that bear on this question.
    pub focus: Option<Located<FocusSpec>>,
    /// A second agent approves the answer, or sends it back.
    pub review: Option<Located<ReviewSpec>>,
    /// A person approves the answer, or sends it back.
    pub human_input: bool,
    /// Ask for the answer in Markdown.
    pub markdown: bool,
    /// A file to write the answer to, relative to the project's folder.
    pub output_file: Option<Located<String>>,
    /// Create the folder of `output_file` if it is missing. Default: true.
    pub create_directory: Option<bool>,
    /// Documents and images to attach, as a list of paths or as a map from names to paths.
    #[schemars(with = "serde_json::Value")]
    pub input_files: Vec<Located<super::InputFile>>,
}

impl TaskSpec {
    pub fn max_retries(&self) -> u32 {
        self.guardrail_max_retries.unwrap_or(3)
    }

    /// Whether anything but its schema may send the answer back.
    pub fn has_checks(&self) -> bool {
        let has_rules = !self.require_tool_use.is_empty() || !self.guardrails.is_empty() || self.cite_sources;
        has_rules || self.review.is_some() || self.human_input
    }

    pub fn materials(&self) -> impl Iterator<Item = Located<Material<'_>>> {
        let located = |value, place: &crate::base::problem::Place| Located { value, place: place.clone() };
        let prompt = self.prompt.iter().map(move |prompt| located(Material::Prompt(prompt), &prompt.place));
        prompt.chain(self.resources.iter().map(move |resource| located(Material::Resource(resource), &resource.place)))
    }

    pub fn output_schema(&self) -> Option<&OutputSchema> {
        match self.output_json.as_deref()? {
            OutputSpec::Schema(schema) => Some(schema),
            OutputSpec::Reference(_) => None,
        }
    }
}

/// What pages are cut to, as a question or as a map.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(transform = or_string)]
pub struct FocusSpec {
    /// The question.
    pub on: String,
    /// The most characters that are kept of one page. Default: 2,000.
    pub max_chars: Option<NonZeroU32>,
}

impl FocusSpec {
    pub fn max_chars(&self) -> usize {
        self.max_chars.map_or(2000, |limit| limit.get() as usize)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum OutputSpec {
    /// A path or a type's name. Building a crew turns it into a schema.
    Reference(String),
    /// A JSON Schema.
    Schema(#[schemars(with = "serde_json::Map<String, Value>")] OutputSchema),
}

#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct OutputSchema {
    pub schema: Value,
    /// A Rust type may refuse what its schema allows.
    #[serde(skip)]
    pub check: Option<Arc<TypeCheck>>,
}

impl PartialEq for OutputSchema {
    fn eq(&self, other: &Self) -> bool {
        self.schema == other.schema
    }
}

impl fmt::Debug for OutputSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.fmt(f)
    }
}
