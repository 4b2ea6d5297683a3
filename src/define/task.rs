use crewcore::base::problem::Located;
use crewcore::spec::{OutputSchema, OutputSpec, PromptSpec, ResourceSpec, TaskSpec};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Agent, Faults, NameOf, slug};
use crate::{ToolRef, schema};

/// What to do, and what a good answer looks like.
///
/// ```
/// use crewkit::prelude::*;
///
/// let writer = Agent::new("Writer", "Write clearly", "A former editor.");
/// let draft = Task::new("Draft a post on {topic}", "Three paragraphs").agent(&writer);
/// let title = Task::new("Give the draft a title", "One line").agent(&writer).context([&draft]);
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Task {
    pub(super) name: String,
    pub(super) has_default_name: bool,
    pub(super) spec: Located<TaskSpec>,
    pub(super) faults: Faults,
}

impl Task {
    /// A task named after its first words. Both texts may hold `{placeholders}`.
    #[track_caller]
    pub fn new(description: impl Into<String>, expected_output: impl Into<String>) -> Self {
        let description = Located::here(description.into());
        let expected_output = Located::here(expected_output.into());
        let name = slug(&description);
        Self {
            name,
            has_default_name: true,
            faults: Faults::default(),
            spec: Located::here(TaskSpec { description, expected_output, ..TaskSpec::default() }),
        }
    }

    /// The name by which the output and later tasks know it. Default: the first words of its description.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), has_default_name: false, ..self }
    }

    /// Replaces its description. Its name stays.
    #[track_caller]
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.spec.value.description = Located::here(description.into());
        self
    }

    /// Replaces what a good answer looks like.
    #[track_caller]
    pub fn expected_output(mut self, expected_output: impl Into<String>) -> Self {
        self.spec.value.expected_output = Located::here(expected_output.into());
        self
    }

    /// The agent that does it. A crew's only agent need not be named.
    #[track_caller]
    pub fn agent(mut self, agent: impl NameOf<Agent>) -> Self {
        self.spec.value.agent = Some(Located::here(agent.name_of().to_owned()));
        self
    }

    /// The earlier tasks whose answers it sees. Default: all of them.
    #[track_caller]
    pub fn context(mut self, tasks: impl IntoIterator<Item = impl NameOf<Self>>) -> Self {
        let context = self.spec.value.context.get_or_insert_default();
        for task in tasks {
            context.push(Located::here(task.name_of().to_owned()));
        }
        self
    }

    /// Shows it no earlier answer.
    pub fn no_context(mut self) -> Self {
        self.spec.value.context = Some(Vec::new());
        self
    }

    /// Adds a tool. A task's tools replace its agent's for that task; the agent's MCP servers stay.
    #[track_caller]
    pub fn tool(mut self, tool: impl Into<ToolRef>) -> Self {
        self.spec.value.tools.push(tool.into().declare(&mut self.faults));
        self
    }

    /// Adds several tools, as [`tool`](Self::tool) does.
    #[track_caller]
    pub fn tools(mut self, tools: impl IntoIterator<Item = impl Into<ToolRef>>) -> Self {
        for tool in tools {
            self = self.tool(tool);
        }
        self
    }

    /// Shows it a resource of the MCP server called `server`. An input in part of `uri` is percent-encoded.
    #[track_caller]
    pub fn resource(mut self, server: impl Into<String>, uri: impl Into<String>) -> Self {
        self.spec.value.resources.push(Located::here(ResourceSpec { server: server.into(), uri: uri.into() }));
        self
    }

    /// Puts the text of a server's prompt before its description. The arguments may hold `{placeholders}`.
    #[track_caller]
    pub fn prompt<'a>(
        mut self,
        server: impl Into<String>,
        name: impl Into<String>,
        arguments: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let arguments = arguments.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        self.spec.value.prompt =
            Some(Located::here(PromptSpec { server: server.into(), name: name.into(), arguments }));
        self
    }

    /// Makes the answer JSON that [`parse`](crate::CrewOutput::parse) can turn into a `T`.
    #[track_caller]
    pub fn output<T: JsonSchema + DeserializeOwned>(mut self) -> Self {
        self.spec.value.output_json = Some(Located::here(OutputSpec::Schema(schema::of_answer::<T>())));
        self
    }

    /// Makes the answer JSON that matches a JSON Schema. A string is the path of one, or the name of a registered type.
    #[track_caller]
    pub fn output_json(mut self, schema: impl Into<Value>) -> Self {
        self.spec.value.output_json = Some(Located::here(match schema.into() {
            Value::String(reference) => OutputSpec::Reference(reference),
            schema => OutputSpec::Schema(OutputSchema { schema, check: None }),
        }));
        self
    }

    /// Asks for the answer in Markdown.
    pub fn markdown(mut self, markdown: bool) -> Self {
        self.spec.value.markdown = markdown;
        self
    }

    /// A file to write the answer to, relative to the crew's folder. The path may hold `{placeholders}`.
    #[track_caller]
    pub fn output_file(mut self, path: impl AsRef<std::path::Path>) -> Self {
        self.spec.value.output_file = Some(Located::here(path.as_ref().display().to_string()));
        self
    }

    /// Whether to create the folder of the output file. Default: true.
    pub fn create_directory(mut self, create: bool) -> Self {
        self.spec.value.create_directory = Some(create);
        self
    }
}
