use std::path::Path;
use std::time::Duration;

use crewcore::base::problem::Located;
use crewcore::spec::{ApprovalRule, ExpectedTools, McpEntry, ServerSpec, Transport};

use super::{Faults, OAuth, ToolFilter, strings};

/// Any MCP server. A URL, a server's name and each kind of server convert into one.
///
/// As in YAML, `${VAR}` in a setting is read from the environment at kickoff, and `$${` is a literal `${`.
#[derive(Debug, Clone)]
pub struct McpServer {
    entry: McpEntry,
    faults: Faults,
}

impl McpServer {
    pub(crate) fn of(spec: ServerSpec) -> Self {
        Self { entry: McpEntry::Inline(Box::new(spec)), faults: Faults::default() }
    }

    #[track_caller]
    pub(crate) fn declare(self, faults: &mut Faults) -> Located<McpEntry> {
        faults.0.extend(self.faults.0);
        Located::here(self.entry)
    }

    /// For a place where there are no names to refer to: a bare word is then reported as no URL.
    #[track_caller]
    pub(crate) fn declare_whole(self, faults: &mut Faults) -> Located<ServerSpec> {
        Located::here(match self.declare(faults).value {
            McpEntry::Inline(server) => *server,
            McpEntry::Named(text) => ServerSpec::at_url(&text),
        })
    }
}

impl From<&str> for McpServer {
    fn from(text: &str) -> Self {
        Self { entry: text.into(), faults: Faults::default() }
    }
}

impl From<String> for McpServer {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for McpServer {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

macro_rules! server_kind {
    ($(#[$doc:meta])* $kind:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone)]
        #[must_use]
        pub struct $kind {
            spec: ServerSpec,
            faults: Faults,
        }

        impl $kind {
            /// The prefix of its tools' names. Default: a short name from the host or the package.
            pub fn name(mut self, name: impl Into<String>) -> Self {
                self.spec.name = Some(name.into());
                self
            }

            /// Adds a filter. A tool must pass every one.
            pub fn tool_filter(mut self, filter: ToolFilter) -> Self {
                filter.narrow(&mut self.spec.tool_filter);
                self
            }

            /// How long to wait for the connection and the tool list. Default: 30 seconds.
            #[track_caller]
            pub fn connect_timeout(mut self, limit: Duration) -> Self {
                self.spec.connect_timeout = self.faults.time("connect_timeout", limit);
                self
            }

            /// How long to wait for one tool call, counted again from each report of progress. Default: 120 seconds.
            #[track_caller]
            pub fn call_timeout(mut self, limit: Duration) -> Self {
                self.spec.call_timeout = self.faults.time("call_timeout", limit);
                self
            }

            /// How long a call may take whatever its progress. Default: ten times `call_timeout`.
            #[track_caller]
            pub fn max_call_timeout(mut self, limit: Duration) -> Self {
                self.spec.max_call_timeout = self.faults.time("max_call_timeout", limit);
                self
            }

            /// Keeps only the tools that the server says change nothing. That is its claim, and no guarantee.
            pub fn read_only(mut self, read_only: bool) -> Self {
                self.spec.read_only = read_only;
                self
            }

            /// Warns unless it has this many tools. For a `required` server, it fails the run.
            pub fn expect_tool_count(mut self, count: u32) -> Self {
                self.spec.expect_tools = Some(ExpectedTools::Count(count));
                self
            }

            /// Warns unless it has each of these tools. For a `required` server, it fails the run.
            pub fn expect_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
                self.spec.expect_tools = Some(ExpectedTools::Names(strings(names)));
                self
            }

            /// Names or globs of tools that may be sent again when a crash left their outcome unknown.
            pub fn safe_to_repeat(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
                self.spec.safe_to_repeat.extend(strings(tools));
                self
            }

            /// Names of variables, headers and the like whose values are secrets, even if they read as plain words.
            pub fn secrets(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
                self.spec.secrets.extend(strings(names));
                self
            }

            /// Names of variables, headers and the like whose values are no secrets, even if they look like keys.
            pub fn not_secret(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
                self.spec.not_secret.extend(strings(names));
                self
            }

            /// Whether agents that have its tools are shown the server's own instructions. Default: true.
            pub fn instructions(mut self, show: bool) -> Self {
                self.spec.instructions = Some(show);
                self
            }

            /// Also offers the tools `list_resources` and `read_resource`.
            pub fn resources(mut self, offer: bool) -> Self {
                self.spec.resources = offer;
                self
            }

            /// Folders, from the crew's, that the server is told it may work in.
            pub fn roots(mut self, folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
                self.spec.endpoint.terms.roots.extend(folders.into_iter().map(|folder| folder.as_ref().display().to_string()));
                self
            }

            /// Lets the server use the calling agent's model. That is counted in the run's usage.
            pub fn sampling(mut self, allow: bool) -> Self {
                self.spec.endpoint.terms.sampling = allow;
                self
            }

            /// The revision of MCP to speak, such as `2025-06-18`. Default: whichever the server takes.
            pub fn protocol_version(mut self, revision: impl Into<String>) -> Self {
                self.spec.endpoint.terms.protocol_version = Some(revision.into());
                self
            }

            /// Names or globs of its tools that run only with the approval of the crew's [`Person`](crate::Person).
            pub fn require_approval(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
                self.spec.require_approval.extend(strings(tools));
                self
            }

            /// As [`Agent::require_approval_when`](crate::Agent::require_approval_when), for every agent that has it.
            #[track_caller]
            pub fn require_approval_when(mut self, tool: impl Into<String>, when: impl Into<String>) -> Self {
                self.spec.approval_rules.push(Located::here(ApprovalRule { tool: tool.into(), when: when.into() }));
                self
            }

            /// Fails the run if the server cannot be reached. By default the crew warns and goes on.
            pub fn required(mut self, required: bool) -> Self {
                self.spec.required = required;
                self
            }

            /// Keeps its tool list from one kickoff to the next.
            pub fn cache_tools_list(mut self, cache: bool) -> Self {
                self.spec.cache_tools_list = cache;
                self
            }

            /// Keeps one connection for as long as the [`Runtime`](crate::Runtime) lives, for all its kickoffs.
            pub fn shared(mut self, shared: bool) -> Self {
                self.spec.shared = shared;
                self
            }

            /// The most characters of a result that a model gets at once. Default: 50,000.
            #[track_caller]
            pub fn max_result_chars(mut self, characters: u32) -> Self {
                self.spec.max_result_chars = self.faults.count("max_result_chars", characters);
                self
            }
        }

        impl From<$kind> for McpServer {
            fn from(server: $kind) -> Self {
                Self { faults: server.faults, ..Self::of(server.spec) }
            }
        }
    };
}

macro_rules! remote_settings {
    () => {
        /// Adds an HTTP header to every request.
        pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
            self.spec.endpoint.headers.insert(name.into(), value.into().into());
            self
        }

        /// How to get a token, where the defaults will not do.
        pub fn oauth(mut self, oauth: OAuth) -> Self {
            self.spec.endpoint.terms.oauth = Some(oauth.0);
            self
        }

        /// Sends `token` as it is, with no `${VAR}` read, so that one which comes from your own users is safe here.
        #[track_caller]
        pub fn bearer(mut self, token: impl AsRef<str>) -> Self {
            let value = self.faults.bearer(token.as_ref());
            self.header("Authorization", value)
        }
    };
}

server_kind! {
    /// An MCP server that is a program to start.
    McpServerStdio
}

server_kind! {
    /// An MCP server on Streamable HTTP. If it turns out to speak only SSE, that is used.
    McpServerHttp
}

server_kind! {
    /// An MCP server on the older HTTP+SSE transport.
    McpServerSse
}

impl McpServerStdio {
    /// The program, which is looked for on `PATH` unless it is a path.
    pub fn new(command: impl Into<String>) -> Self {
        let mut spec = ServerSpec::default();
        spec.endpoint.command = Some(command.into());
        Self { spec, faults: Faults::default() }
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl Into<String>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.endpoint.args.extend(strings(arguments).into_iter().map(Into::into));
        self
    }

    /// Sets a variable for it.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.spec.endpoint.env.insert(name.into(), value.into().into());
        self
    }

    /// The folder to start it in. Default: the crew's.
    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.spec.endpoint.cwd = Some(folder.as_ref().display().to_string());
        self
    }

    /// Passes on the whole environment, API keys included. By default it gets only what a program needs to start.
    pub fn inherit_env(mut self, inherit: bool) -> Self {
        self.spec.endpoint.inherit_env = inherit;
        self
    }
}

impl McpServerHttp {
    /// The server at `url`. `#tool` at its end picks one tool.
    pub fn new(url: impl Into<String>) -> Self {
        Self { spec: ServerSpec::at_url(&url.into()), faults: Faults::default() }
    }

    /// Whether to try the old SSE transport if the server refuses Streamable HTTP. Default: true.
    pub fn sse_fallback(mut self, may_fall_back: bool) -> Self {
        self.spec.transport = (!may_fall_back).then_some(Transport::StreamableHttp);
        self
    }

    remote_settings!();
}

impl McpServerSse {
    /// The server whose event stream is at `url`. `#tool` at its end picks one tool.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            spec: ServerSpec { transport: Some(Transport::Sse), ..ServerSpec::at_url(&url.into()) },
            faults: Faults::default(),
        }
    }

    remote_settings!();
}
