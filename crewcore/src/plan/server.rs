//! A server with its settings expanded, and what tells one connection from another.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use crate::spec::{Terms, Transport};
use crate::values::lockfile::Pins;
use crate::values::toolset::Toolset;

/// A server that can be connected to. It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Server {
    pub name: String,
    pub target: Target,
    /// With its variables expanded and its roots as `file:` URLs.
    pub terms: Terms,
    pub transport: Option<Transport>,
    pub connect_timeout: Duration,
    pub call_timeout: Duration,
    pub max_call_timeout: Option<Duration>,
    pub offers_resources: bool,
    pub shows_instructions: bool,
    pub pins: Option<Pins>,
    /// Whether a tool that differs from its pin fails the run.
    pub locked: bool,
    pub required: bool,
    pub cache_tools_list: bool,
    pub shared: bool,
}

pub type ServerKey = (Target, Terms);

impl Server {
    /// Servers with equal keys share a connection.
    pub fn key(&self) -> ServerKey {
        (self.target.clone(), self.terms.clone())
    }

    /// How messages name it.
    pub fn label(&self) -> String {
        format!("the {} `{}`", if self.target.is_wrapped() { "toolset" } else { "MCP server" }, self.name)
    }
}

/// What a connection is made to.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Process(Process),
    Remote(Remote),
    /// Told apart by the address of its tools.
    InProcess(usize, Aside<Arc<dyn Toolset>>),
    Command(Command),
    /// The process is the interpreter, which has yet to be given its arguments.
    Python(Python, Process),
    Api(Api),
    /// One that speaks A2A, with the headers to send it.
    Agent(Url, BTreeMap<String, String>),
}

impl Target {
    /// Whether it is no MCP server, so that we put one around it.
    pub fn is_wrapped(&self) -> bool {
        matches!(self, Self::Command(_) | Self::Python(..) | Self::Api(_) | Self::Agent(..))
    }
}

/// A program as one tool. The process's arguments still hold their `{placeholders}`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Command {
    pub name: String,
    pub description: String,
    /// A JSON Schema, as text.
    pub parameters: String,
    pub process: Process,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Python {
    Functions {
        file: PathBuf,
        function: Option<String>,
    },
    /// The bridge to the code of the CrewAI project whose crew is in this file.
    Bridge {
        file: PathBuf,
    },
}

/// An HTTP API that an OpenAPI document describes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Api {
    pub document: Document,
    pub base_url: Option<Url>,
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Document {
    File(PathBuf),
    Url(Url),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    pub inherit_env: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remote {
    pub url: Url,
    pub headers: BTreeMap<String, String>,
    /// The URL as written, masked.
    pub shown: Aside<String>,
    /// What to give `crew mcp login`: a name that the user would know, else the URL.
    pub login_name: Aside<String>,
}

/// A value that takes no part in a target's identity.
#[derive(Clone)]
pub struct Aside<T>(pub T);

impl<T> PartialEq for Aside<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Aside<T> {}

impl<T> Ord for Aside<T> {
    fn cmp(&self, _: &Self) -> std::cmp::Ordering {
        std::cmp::Ordering::Equal
    }
}

impl<T> PartialOrd for Aside<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}
