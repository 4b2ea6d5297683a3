use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use wildmatch::WildMatch;

use super::setting::or_string;
use super::{Address, ApprovalEntry, ApprovalRule, Code, FilterFn, Secret, Terms, Wrapped};
use crate::base::problem::Located;
use crate::base::secret_guess::is_secret_flag;
use crate::base::text::{counted, quoted};
use crate::values::seconds::Seconds;
use crate::values::toolset::Toolset;

/// One entry of an agent's `mcps`.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum McpEntry {
    /// A URL, or a name from `mcp_servers`. `#tool` at the end picks one tool.
    Named(String),
    /// A server declared in place.
    Inline(Box<ServerSpec>),
}

impl McpEntry {
    /// The entry of `mcp_servers` that it names.
    pub fn server_name(&self) -> Option<&str> {
        let Self::Named(reference) = self else { return None };
        reference.split('#').next().map(str::trim)
    }
}

impl From<&str> for McpEntry {
    fn from(text: &str) -> Self {
        let text = text.trim();
        let could_be_a_name = !text.split('#').next().unwrap_or_default().contains([':', '/', '$', '?', '=']);
        if could_be_a_name { Self::Named(text.to_owned()) } else { Self::Inline(Box::new(ServerSpec::at_url(text))) }
    }
}

/// An MCP server: a `command` to start, or a `url` to reach, which may also stand alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(transform = or_string)]
pub struct ServerSpec {
    #[serde(flatten)]
    pub endpoint: Endpoint,
    /// Unset, a URL tries Streamable HTTP and then SSE.
    pub transport: Option<Transport>,
    /// The prefix of its tools' names.
    pub name: Option<String>,
    /// Which of its tools agents may use.
    pub tool_filter: FilterSpec,
    /// Seconds to wait for the connection and the tool list. Default: 30.
    pub connect_timeout: Option<Seconds>,
    /// Keep only the tools that the server says change nothing.
    pub read_only: bool,
    /// Also offer the tools `list_resources` and `read_resource`.
    pub resources: bool,
    /// Show the server's own instructions to agents that have its tools. Default: true.
    pub instructions: Option<bool>,
    /// Seconds to wait for one tool call, counted again from each report of progress. Default: 120.
    pub call_timeout: Option<Seconds>,
    /// Seconds that a call may take whatever its progress. Default: ten times `call_timeout`.
    pub max_call_timeout: Option<Seconds>,
    /// Fail the run if the server cannot be reached.
    pub required: bool,
    /// How many tools it should have, or names that must be among them.
    pub expect_tools: Option<ExpectedTools>,
    /// Keep its tool list from one kickoff to the next.
    pub cache_tools_list: bool,
    /// Keep the connection for as long as the runtime lives, and not for one kickoff.
    pub shared: bool,
    /// The most characters of a result that the model gets at once. Default: 50,000.
    pub max_result_chars: Option<NonZeroU32>,
    /// Names or globs of tools that must not run without a person's approval.
    #[schemars(with = "Vec<ApprovalEntry>", extend("type" = ["array", "string", "boolean", "object"]))]
    pub require_approval: Vec<String>,
    /// The entries of `require_approval` that have a `when`.
    #[schemars(skip)]
    pub approval_rules: Vec<Located<ApprovalRule>>,
    /// Names or globs of tools that may be sent again when a crash left their outcome unknown.
    #[schemars(extend("type" = ["array", "string", "boolean"]))]
    pub safe_to_repeat: Vec<String>,
    /// Names of variables and settings whose values are secrets, however they read.
    #[schemars(extend("type" = ["array", "string"]))]
    pub secrets: Vec<String>,
    /// Names of variables and settings whose values are no secrets, however they read.
    #[schemars(extend("type" = ["array", "string"]))]
    pub not_secret: Vec<String>,
}

impl ServerSpec {
    pub const MAX_RESULT_CHARS: usize = 50_000;

    pub fn at_url(url: &str) -> Self {
        Self { endpoint: Endpoint { url: Some(url.into()), ..Endpoint::default() }, ..Self::default() }
    }

    pub fn has_address(&self) -> bool {
        self.endpoint.command.is_some() || self.endpoint.url.is_some() || self.endpoint.in_process.is_some()
    }

    pub fn connect_timeout(&self) -> Duration {
        self.connect_timeout.map_or(Duration::from_secs(30), |seconds| seconds.0)
    }

    pub fn call_timeout(&self) -> Duration {
        self.call_timeout.map_or(Duration::from_secs(120), |seconds| seconds.0)
    }

    pub fn max_result_chars(&self) -> usize {
        self.max_result_chars.map_or(Self::MAX_RESULT_CHARS, |limit| limit.get() as usize)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum ExpectedTools {
    Count(u32),
    Names(Vec<String>),
}

impl ExpectedTools {
    /// How a server's `tools` fall short.
    pub fn fault(&self, tools: &[&str]) -> Option<String> {
        let fault = match self {
            Self::Count(count) if *count as usize == tools.len() => return None,
            Self::Count(count) => format!("it has {}, and `expect_tools` says {count}", counted(tools.len(), "tool")),
            Self::Names(names) => {
                let is_missing = |name: &&String| !tools.iter().any(|tool| NameLists::matches(name, tool));
                let missing = Some(quoted(names.iter().filter(is_missing))).filter(|missing| !missing.is_empty())?;
                format!("it lacks {missing}, which `expect_tools` names")
            }
        };
        Some(format!("{fault}; check the server's key and version"))
    }
}

/// What identifies a server: entries with equal endpoints share one connection.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(default)]
pub struct Endpoint {
    /// The program to start.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<Secret>,
    /// Variables to set for it.
    pub env: BTreeMap<String, Secret>,
    /// The folder to start it in. Default: the project's.
    pub cwd: Option<String>,
    /// Pass on the whole environment, API keys included.
    pub inherit_env: bool,
    /// The server's address.
    pub url: Option<Address>,
    /// HTTP headers to send to it.
    pub headers: BTreeMap<String, Secret>,
    #[serde(flatten)]
    pub terms: Terms,
    /// Tools to serve from within this process.
    #[schemars(skip)]
    pub in_process: Option<Code<dyn Toolset>>,
    /// Set if it is no MCP server, but one of the crew's `tools`.
    #[schemars(skip)]
    pub wraps: Option<Wrapped>,
}

/// As it was written, with whatever looks like a secret masked.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.wraps, &self.url) {
            (Some(Wrapped::Python { file, function: Some(function) }), _) => return write!(f, "{file}:{function}"),
            (Some(Wrapped::Python { file, function: None }), _) => return f.write_str(file),
            (Some(Wrapped::OpenApi { document }), _) => return document.fmt(f),
            (_, Some(url)) => return url.fmt(f),
            _ => {}
        }
        f.write_str(self.command.as_deref().unwrap_or("(in this process)"))?;
        let mut follows_secret_flag = false;
        for argument in &self.args {
            let text = argument.expose();
            match text.split_once('=') {
                _ if follows_secret_flag => write!(f, " {argument}")?,
                _ if text.contains("://") && !text.starts_with('-') => write!(f, " {}", Address::from(text))?,
                Some((flag, value)) if is_secret_flag(text) => write!(f, " {flag}={}", Secret::from(value))?,
                Some((flag, value)) => write!(f, " {flag}={}", Address::from(value))?,
                None => write!(f, " {text}")?,
            }
            follows_secret_flag = is_secret_flag(text) && !text.contains('=');
        }
        Ok(())
    }
}

/// How messages travel to a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(extend("enum" = ["stdio", "streamable-http", "http", "sse"]))]
pub enum Transport {
    Stdio,
    StreamableHttp,
    Sse,
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stdio => "stdio",
            Self::StreamableHttp => "streamable-http",
            Self::Sse => "sse",
        })
    }
}

/// Which of a server's tools agents may use.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct FilterSpec {
    #[serde(flatten)]
    pub lists: NameLists,
    /// Narrower lists for some agents, by role or name.
    pub roles: IndexMap<String, Located<NameLists>>,
    #[schemars(skip)]
    pub functions: Vec<Code<FilterFn>>,
}

/// Tool names as the server spells them; `*` and `?` are wildcards. Block beats allow.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct NameLists {
    /// Only these tools. An empty list allows nothing.
    pub allowed_tool_names: Option<Vec<String>>,
    /// Never these tools.
    pub blocked_tool_names: Vec<String>,
}

impl NameLists {
    pub fn admits(&self, tool: &str) -> bool {
        self.allowed_tool_names.as_ref().is_none_or(|allowed| Self::any_matches(allowed, tool))
            && !Self::any_matches(&self.blocked_tool_names, tool)
    }

    pub fn any_matches(patterns: &[String], tool: &str) -> bool {
        patterns.iter().any(|pattern| Self::matches(pattern, tool))
    }

    pub fn matches(pattern: &str, tool: &str) -> bool {
        pattern == tool || (pattern.contains(['*', '?']) && WildMatch::new(pattern).matches(tool))
    }
}
