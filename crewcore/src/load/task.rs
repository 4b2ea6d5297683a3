use super::fields::Fields;
use super::node::{Node, Shape};
use super::values::FromNode;
use crate::base::problem::{Located, Problem};
use crate::spec::{FocusSpec, OutputSchema, OutputSpec, TaskSpec};

#[rustfmt::skip]
pub(super) const UNSUPPORTED: &[&str] = &[
    "allow_crewai_trigger_context", "callback", "callbacks", "config", "converter_cls",
    "prompt_context", "security_config", "tool_failure_policy",
];

impl FromNode for TaskSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("a task", key, node, problems)?;
        let has_prompt = fields.node("prompt").is_some_and(|prompt| !matches!(prompt.shape, Shape::Null));
        let task = Self {
            description: if has_prompt { fields.or_default("description") } else { fields.required("description") },
            prompt: fields.optional("prompt"),
            resources: fields.or_default("resources"),
            expected_output: fields.required("expected_output"),
            agent: fields.optional("agent").map(trimmed),
            // An empty `context` means none, while an absent one means every earlier task.
            context: (fields.node("context").and_then(|names| Vec::from_node("context", names, fields.problems)))
                .map(|names| names.into_iter().map(trimmed).collect()),
            tools: fields.or_default("tools"),
            output_json: fields.one_of(&["output_json", "output_pydantic", "response_model"]),
            async_execution: fields.or_default("async_execution"),
            for_each: fields.optional("for_each").map(trimmed),
            condition: fields.optional("condition"),
            guardrails: ["guardrail", "guardrails"].map(|key| fields.or_default::<Vec<_>>(key)).concat(),
            guardrail_max_retries: fields.either("guardrail_max_retries", "max_retries"),
            require_tool_use: fields.names_or_all("require_tool_use"),
            cite_sources: fields.or_default("cite_sources"),
            focus: fields.optional("focus"),
            review: fields.optional("review"),
            human_input: fields.or_default("human_input"),
            markdown: fields.or_default("markdown"),
            output_file: fields.optional("output_file").map(trimmed),
            create_directory: fields.optional("create_directory"),
            input_files: super::knowledge::input_files(&mut fields),
        };
        if fields.optional::<String>("name").is_some_and(|name| name.trim() != key) {
            fields.warn_of("name", &format!("has no effect: the task is known by its key, `{key}`"), "remove it");
        }
        // CrewAI marks a task that has a condition.
        if fields
            .optional::<String>("type")
            .is_some_and(|kind| !kind.to_lowercase().contains("task") && kind != "conditional")
        {
            fields.warn_of("type", "is not supported and has no effect", "remove it");
        }
        fields.finish(UNSUPPORTED);
        Some(task)
    }
}

impl FromNode for FocusSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if let Some(question) = node.text() {
            return Some(Self { on: question.to_owned(), max_chars: None });
        }
        let mut fields = Fields::of("a focus", key, node, problems)?;
        let focus = Self { on: fields.required("on").value, max_chars: fields.optional("max_chars") };
        fields.finish(&[]);
        Some(focus)
    }
}

impl FromNode for OutputSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let schema = match (&node.shape, node.text().map(str::trim)) {
            (Shape::Map(_), _) => Ok(node.to_schema()),
            (_, Some(json)) if json.starts_with('{') => serde_json::from_str(json).map_err(|error| error.to_string()),
            (_, Some(reference)) => return Some(Self::Reference(reference.to_owned())),
            (_, None) => Err(format!("it is {}", node.kind())),
        };
        let fix = "write a JSON Schema, the path of a file that holds one, or the name of a registered type";
        let fault = |reason| problems.push(node.place.error(format!("`{key}` cannot be read: {reason}"), fix));
        schema.map(|schema| Self::Schema(OutputSchema { schema, check: None })).map_err(fault).ok()
    }
}

/// A `>` scalar ends in a newline, which is never part of a name or a path.
pub(super) fn trimmed(text: Located<String>) -> Located<String> {
    Located { value: text.trim().to_owned(), place: text.place }
}
