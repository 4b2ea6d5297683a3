//! The command line. Its verbs and flags are promised for good.

mod eval;
mod knowledge;
mod mcp;
mod runs;

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use crewcore::values::reading::Reading;
use crewkit::internal::{project, runs::journal_of};
use crewkit::{CrewBuilder, Inputs};
use serde_json::json;

pub use eval::*;
pub use knowledge::*;
pub use mcp::*;
pub use runs::*;

/// Runs crews of LLM agents that use MCP tools.
#[derive(Parser)]
#[command(name = "crew", version)]
#[command(
    after_help = "Exit codes: 0 done, 1 failed, 2 bad usage or configuration, 3 paused for a person, 130 interrupted."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

// Only the chosen verb's flags are built. So a doc comment on a struct of flags would replace the verb's own.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a crew or a flow, and print its result
    Run(Run),
    /// Go on with a run from the very call where it stopped
    Resume(Resume),
    /// List the runs in the journal
    Runs(Runs),
    /// Show one run
    Show(Show),
    /// Remove runs from the journal
    Prune(Prune),
    /// Run a crew from a recording, with no model, server or key
    Replay(Replay),
    /// Run a crew or a flow on cases, and say how many pass
    Eval(Eval),
    /// Validate a project and print its plan, contacting nothing
    Check(Check),
    /// Make a new project
    New(New),
    /// Do the runs of a crew that are started on Temporal
    Worker(Worker),
    /// Serve a crew: as an MCP server, or with --http as jobs, chat and a page
    Serve(ServeCrew),
    /// Talk with a crew or a flow
    Chat(Chat),
    /// Print the JSON Schema of a project file, for editors
    Schema {
        /// Which file's
        #[arg(value_enum, default_value = "crew")]
        file: SchemaFile,
    },
    /// Print a script that completes these commands in a shell
    Completions {
        /// Which shell's
        shell: clap_complete::Shell,
    },
    /// Work with MCP servers, without a model
    #[command(subcommand)]
    Mcp(McpCommand),
    /// Index and search a project's knowledge, without a model
    Knowledge(Knowledge),
    /// List, search, add and forget what a crew remembers
    Memory(Memory),
}

#[derive(Args)]
pub struct Project {
    /// The project's folder, or the file of a flow
    #[arg(default_value = ".")]
    pub dir: PathBuf,
    /// How tasks are given out, whatever the files say
    #[arg(long, value_enum)]
    process: Option<Process>,
    /// Fail if a server is missing from crew.lock or differs from it
    #[arg(long)]
    pub locked: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Process {
    Sequential,
    Hierarchical,
}

impl Project {
    pub fn open(&self, model: Option<&str>, furthest: Reading) -> CrewBuilder {
        open(&self.dir, &self.options(model), furthest)
    }

    /// The flags that shape a crew. A run keeps them, so that they hold when it is resumed.
    pub fn options(&self, model: Option<&str>) -> Inputs {
        let process =
            self.process.and_then(|process| process.to_possible_value()).map(|value| value.get_name().to_owned());
        let options =
            [("process", json!(process)), ("locked", json!(self.locked.then_some(true))), ("model", json!(model))];
        options
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }
}

pub fn open(dir: &std::path::Path, options: &Inputs, furthest: Reading) -> CrewBuilder {
    let text = |name: &str| options.get(name).and_then(|label| label.as_str());
    let builder = project::open(dir, options, furthest)
        .locked(options.contains_key("locked"))
        .runtime(&crate::spans::runtime().build());
    let builder = text("model").into_iter().fold(builder, project::with_model_flag);
    match text("process").and_then(|name| Process::from_str(name, false).ok()) {
        Some(Process::Sequential) => project::with_process_flag(builder, crewkit::Process::Sequential),
        Some(Process::Hierarchical) => project::with_process_flag(builder, crewkit::Process::Hierarchical),
        None => builder,
    }
}

// A project that is about to run.
#[derive(Args)]
pub struct Runnable {
    #[command(flatten)]
    pub project: Project,
    /// The model for every agent, such as openai/gpt-6-luna
    #[arg(long)]
    pub model: Option<String>,
    /// Keep nothing in .crew; a run then cannot pause or be resumed
    #[arg(long)]
    pub no_journal: bool,
}

impl Runnable {
    pub fn options(&self) -> Inputs {
        self.project.options(self.model.as_deref())
    }

    pub fn journal(&self) -> Option<crewkit::SqliteJournal> {
        (!self.no_journal).then(|| journal_of(&self.project.dir))
    }
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub project: Project,
    /// The model for every agent, such as openai/gpt-6-luna
    #[arg(long)]
    pub model: Option<String>,
    /// Print the plan as a Mermaid flowchart
    #[arg(long)]
    pub graph: bool,
}

#[derive(Args)]
pub struct New {
    /// The folder to make
    pub name: PathBuf,
    /// The crew to start from
    #[arg(long, value_enum, default_value = "basic", conflicts_with = "rust")]
    pub template: Template,
    /// Make a Rust project that uses #[crew]
    #[arg(long)]
    pub rust: bool,
    /// Where the Rust project gets crewkit: a folder, a git URL (with #REVISION if you like), or a version
    #[arg(long, requires = "rust", value_name = "SOURCE")]
    pub crewkit: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Template {
    /// A researcher and a writer
    Basic,
    /// Reads the web, and writes a report whose citations are checked
    Research,
    /// A writer summarises a page, and a critic reviews until it approves
    Reflection,
    /// A flow for support: it classifies, routes, refunds with approval, and drafts until a reviewer accepts
    Flow,
    /// Answers from a folder of documents, cites them, and remembers from run to run
    Knowledge,
}

#[derive(Args)]
pub struct Worker {
    #[command(flatten)]
    pub project: Project,
    /// The model for every agent, such as openai/gpt-6-luna
    #[arg(long)]
    pub model: Option<String>,
    #[command(flatten)]
    pub cluster: Cluster,
}

#[derive(Args)]
pub struct Cluster {
    /// Use the Temporal server at HOST:PORT; with no address, the one that TEMPORAL_ADDRESS names
    #[arg(long, value_name = "ADDR", num_args = 0..=1)]
    pub temporal: Option<Option<String>>,
    /// Temporal's namespace [default: TEMPORAL_NAMESPACE, else `default`]
    #[arg(long, requires = "temporal")]
    pub namespace: Option<String>,
    /// Temporal's task queue [default: TEMPORAL_TASK_QUEUE, else `crewkit-` and the crew's name]
    #[arg(long, requires = "temporal")]
    pub task_queue: Option<String>,
}

impl Command {
    pub fn is_on_temporal(&self) -> bool {
        match self {
            Self::Run(Run { cluster, .. })
            | Self::Resume(Resume { cluster, .. })
            | Self::Runs(Runs { cluster, .. })
            | Self::Serve(ServeCrew { cluster, .. })
            | Self::Show(Show { cluster, .. }) => cluster.temporal.is_some(),
            _ => false,
        }
    }
}

#[derive(Args)]
pub struct ServeCrew {
    #[command(flatten)]
    pub crew: Runnable,
    #[command(flatten)]
    pub listening: Listening,
    /// How many runs may be in flight at once [default: 4]
    #[arg(long, value_name = "N")]
    pub concurrency: Option<std::num::NonZeroUsize>,
    /// How many more may wait for their turn [default: 100]
    #[arg(long, value_name = "N")]
    pub queue: Option<usize>,
    /// Let the web app at this origin call from a browser
    #[arg(long, value_name = "ORIGIN", requires = "http")]
    pub allow_origin: Vec<String>,
    /// Where clients reach the server, as behind a proxy
    #[arg(long, value_name = "URL", requires = "http")]
    pub public_url: Option<String>,
    #[command(flatten)]
    pub cluster: Cluster,
}

#[derive(Args)]
pub struct Chat {
    #[command(flatten)]
    pub crew: Runnable,
    /// Go on with this session, or start one with this id
    #[arg(long, value_name = "ID", conflicts_with = "no_journal")]
    pub session: Option<String>,
    #[command(flatten)]
    pub inputs: Given,
    /// Show only the replies and any warnings
    #[arg(long, short)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct Listening {
    /// Serve Streamable HTTP on this port or address, and not stdio. Off loopback it needs CREW_SERVE_TOKEN
    #[arg(long, global = true, value_name = "ADDR", num_args = 0..=1, default_missing_value = "8000", value_parser = address)]
    pub http: Option<SocketAddr>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaFile {
    Crew,
    Agents,
    Tasks,
    Flow,
    Evals,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.trim_start_matches("localhost").trim_start_matches(':').parse::<u16>();
    port.map(|port| ([127, 0, 0, 1], port).into())
        .or_else(|_| text.parse())
        .map_err(|_| "write a port, or 127.0.0.1:PORT")
}

/// A JSON object from the command line. The message never quotes it, since it may hold a secret.
pub fn json_object(what: &str, text: Option<&str>) -> Result<crewkit::Inputs, crate::exit::Stop> {
    crewcore::base::json::parse_object(text.unwrap_or("{}")).map_err(|error| {
        let reason = if error.is_data() { "it is another kind of value".to_owned() } else { error.to_string() };
        crate::exit::Stop::usage(format!(
            "{what} must be a JSON object: {reason}\n  fix: write one such as '{{\"key\": \"value\"}}'"
        ))
    })
}
