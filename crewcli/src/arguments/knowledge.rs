//! `crew knowledge` and `crew memory`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Args)]
pub struct Knowledge {
    #[command(subcommand)]
    pub command: KnowledgeCommand,
    /// The project's folder
    #[arg(long, global = true, default_value = ".")]
    pub dir: PathBuf,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum KnowledgeCommand {
    /// Bring the index up to date, and print the passages that an agent would get
    Search {
        /// What to search for
        #[arg(allow_hyphen_values = true)]
        query: String,
        /// How many passages [default: `results_limit`]
        #[arg(short = 'k', value_name = "N")]
        count: Option<NonZeroUsize>,
        /// Search as this agent, with its own sources too
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Bring the index up to date, and say what changed or was skipped
    Index {
        /// Read and embed everything again
        #[arg(long)]
        rebuild: bool,
    },
}

#[derive(Args)]
pub struct Memory {
    #[command(subcommand)]
    pub command: MemoryCommand,
    /// The project's folder
    #[arg(long, global = true, default_value = ".")]
    pub dir: PathBuf,
    /// Only this scope [default: the crew's own to add, and otherwise all]
    #[arg(long, global = true)]
    pub scope: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum MemoryCommand {
    /// List the records, oldest first
    List,
    /// Print the records that bear on a query
    Search {
        /// What to search for
        #[arg(allow_hyphen_values = true)]
        query: String,
        /// How many records
        #[arg(short = 'k', value_name = "N", default_value = "5")]
        count: NonZeroUsize,
    },
    /// Add a record, or a file of them
    Add {
        /// What to remember
        #[arg(required_unless_present = "each", conflicts_with = "each")]
        text: Option<String>,
        /// When it was, such as 2026-05-08 or 2026-05-08T13:56; in UTC unless it has an offset [default: now]
        #[arg(long, value_name = "TIME")]
        at: Option<String>,
        /// A file with one JSON object on each line: `text`, and optionally `time` and `scope`
        #[arg(long, value_name = "FILE")]
        each: Option<PathBuf>,
    },
    /// Erase the records with these ids, those of --scope, or all
    Forget {
        /// The ids, as `list` prints them
        #[arg(value_name = "ID", conflicts_with = "all")]
        ids: Vec<String>,
        /// Every record
        #[arg(long)]
        all: bool,
    },
}
