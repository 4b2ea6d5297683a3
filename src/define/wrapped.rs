//! Tools that have no MCP server: a command, a Python file or an OpenAPI document.

use std::path::Path;
use std::time::Duration;

use crewcore::base::problem::Located;
use crewcore::spec::{ApprovalRule, Endpoint, ServerSpec, ToolSpec, Wrapped};
use serde_json::{Map, Value};

use super::{Faults, ToolFilter, ToolRef, strings};

/// What the three kinds have in common.
#[derive(Debug, Clone)]
struct Declared {
    name: String,
    spec: Located<ServerSpec>,
    faults: Faults,
}

impl Declared {
    #[track_caller]
    fn new(name: impl Into<String>, endpoint: Endpoint) -> Self {
        let spec = Located::here(ServerSpec { endpoint, ..ServerSpec::default() });
        Self { name: name.into(), spec, faults: Faults::default() }
    }

    fn into_ref(self) -> ToolRef {
        ToolRef(ToolSpec::of_wrapped(self.name, self.spec), self.faults)
    }
}

macro_rules! tool_settings {
    () => {
        /// Adds a filter. A tool must pass every one.
        pub fn tool_filter(mut self, filter: ToolFilter) -> Self {
            filter.narrow(&mut self.declared.spec.value.tool_filter);
            self
        }

        /// Names or globs of its tools that run only with the approval of the crew's [`Person`](crate::Person).
        pub fn require_approval(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.declared.spec.value.require_approval.extend(strings(tools));
            self
        }

        /// As [`Agent::require_approval_when`](crate::Agent::require_approval_when), for every agent that has it.
        #[track_caller]
        pub fn require_approval_when(mut self, tool: impl Into<String>, when: impl Into<String>) -> Self {
            let rule = ApprovalRule { tool: tool.into(), when: when.into() };
            self.declared.spec.value.approval_rules.push(Located::here(rule));
            self
        }

        /// Names or globs of tools that may be called again when a crash left their outcome unknown.
        pub fn safe_to_repeat(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.declared.spec.value.safe_to_repeat.extend(strings(tools));
            self
        }

        /// How long one call may take. Default: 120 seconds.
        #[track_caller]
        pub fn call_timeout(mut self, limit: Duration) -> Self {
            self.declared.spec.value.call_timeout = self.declared.faults.time("call_timeout", limit);
            self
        }

        /// The most characters of a result that a model gets at once. Default: 50,000.
        #[track_caller]
        pub fn max_result_chars(mut self, characters: u32) -> Self {
            self.declared.spec.value.max_result_chars = self.declared.faults.count("max_result_chars", characters);
            self
        }

        /// Names of variables, headers and the like whose values are secrets, even if they read as plain words.
        pub fn secrets(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.declared.spec.value.secrets.extend(strings(names));
            self
        }

        /// Names of variables, headers and the like whose values are no secrets, even if they look like keys.
        pub fn not_secret(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.declared.spec.value.not_secret.extend(strings(names));
            self
        }
    };
}

macro_rules! process_settings {
    () => {
        /// Sets a variable for it.
        pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
            self.declared.spec.value.endpoint.env.insert(name.into(), value.into().into());
            self
        }

        /// The folder to start it in. Default: the crew's.
        pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
            self.declared.spec.value.endpoint.cwd = Some(folder.as_ref().display().to_string());
            self
        }

        /// Passes on the whole environment, API keys included. By default it gets only what a program needs to start.
        pub fn inherit_env(mut self, inherit: bool) -> Self {
            self.declared.spec.value.endpoint.inherit_env = inherit;
            self
        }
    };
}

macro_rules! loading_settings {
    () => {
        /// How long it may take to load. Default: 30 seconds.
        #[track_caller]
        pub fn connect_timeout(mut self, limit: Duration) -> Self {
            self.declared.spec.value.connect_timeout = self.declared.faults.time("connect_timeout", limit);
            self
        }

        /// Fails the run if it cannot be loaded. By default the crew warns and goes on.
        pub fn required(mut self, required: bool) -> Self {
            self.declared.spec.value.required = required;
            self
        }
    };
}

/// A program as one tool. No shell is involved. Its standard output is the result.
///
/// ```
/// use crewkit::prelude::*;
///
/// let vat = crewkit::CommandTool::new("vat", "The tax on an amount.", ["python3", "vat.py", "{amount}"])
///     .parameter("amount", json!({ "type": "number" }));
/// let clerk = Agent::new("Clerk", "Price orders", "Exact.").tool(vat);
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct CommandTool {
    declared: Declared,
    description: String,
    parameters: Map<String, Value>,
}

impl CommandTool {
    /// `command` is the program and its arguments, in which `{name}` stands for a parameter.
    #[track_caller]
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        command: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let declared = Declared::new(name, Endpoint::of_command(strings(command)));
        Self { declared, description: description.into(), parameters: Map::new() }
    }

    /// Adds a parameter, by its JSON Schema or the name of its type. It is required unless it has a `default`.
    pub fn parameter(mut self, name: impl Into<String>, schema: impl Into<Value>) -> Self {
        self.parameters.insert(name.into(), schema.into());
        self
    }

    tool_settings!();
    process_settings!();
}

/// The public functions of a Python file as tools, from their type hints and docstrings.
///
/// The interpreter is `CREW_PYTHON`, else the `.venv` in the crew's folder, else `python3`.
#[derive(Debug, Clone)]
#[must_use]
pub struct PythonTools {
    declared: Declared,
}

impl PythonTools {
    /// `file` is a path from the crew's folder, or `FILE:FUNCTION` for one function.
    #[track_caller]
    pub fn new(name: impl Into<String>, file: impl AsRef<Path>) -> Self {
        let wraps = Some(Wrapped::python(&file.as_ref().display().to_string()));
        Self { declared: Declared::new(name, Endpoint { wraps, ..Endpoint::default() }) }
    }

    tool_settings!();
    process_settings!();
    loading_settings!();
}

/// The operations of an OpenAPI 3.0 or 3.1 document as tools, each with `name` before its own.
#[derive(Debug, Clone)]
#[must_use]
pub struct OpenApiTools {
    declared: Declared,
}

impl OpenApiTools {
    /// `document` is a URL, or a path from the crew's folder.
    #[track_caller]
    pub fn new(name: impl Into<String>, document: impl Into<String>) -> Self {
        let wraps = Some(Wrapped::OpenApi { document: document.into().into() });
        Self { declared: Declared::new(name, Endpoint { wraps, ..Endpoint::default() }) }
    }

    /// Where the API is. Default: the document's first server.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.declared.spec.value.endpoint.url = Some(url.into().into());
        self
    }

    /// Adds an HTTP header to every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.declared.spec.value.endpoint.headers.insert(name.into(), value.into().into());
        self
    }

    /// Keeps only the operations that change nothing, such as GET.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.declared.spec.value.read_only = read_only;
        self
    }

    tool_settings!();
    loading_settings!();
}

impl From<CommandTool> for ToolRef {
    fn from(CommandTool { mut declared, description, parameters }: CommandTool) -> Self {
        declared.spec.value.endpoint.wraps = Some(Wrapped::command(&description, parameters));
        declared.into_ref()
    }
}

impl From<PythonTools> for ToolRef {
    fn from(tools: PythonTools) -> Self {
        tools.declared.into_ref()
    }
}

impl From<OpenApiTools> for ToolRef {
    fn from(tools: OpenApiTools) -> Self {
        tools.declared.into_ref()
    }
}
