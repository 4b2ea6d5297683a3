//! The verbs under `crew mcp`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::Listening;

#[derive(Subcommand)]
pub enum McpCommand {
    /// Show each server's state, and the tools that each agent is offered
    List {
        /// The project's folder
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Call one tool, and print its result
    Call(Call),
    /// Pin each server's tools in crew.lock
    Lock {
        /// The project's folder
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Sign in to a server with OAuth
    Login {
        #[command(flatten)]
        account: Account,
        /// Only print the page's address
        #[arg(long)]
        no_browser: bool,
    },
    /// Forget a server's tokens
    Logout(Account),
    /// Run a built-in tool as an MCP server
    Serve(Serve),
}

#[derive(Args)]
pub struct Account {
    /// The name of one of the project's servers, or a URL
    pub server: String,
    /// The project's folder
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,
}

#[derive(Args)]
pub struct Serve {
    #[command(subcommand)]
    pub tools: Served,
    #[command(flatten)]
    pub listening: Listening,
}

#[derive(Subcommand)]
pub enum Served {
    /// Read web pages as Markdown
    Fetch {
        /// Allow loopback, private and link-local addresses
        #[arg(long)]
        allow_private: bool,
        /// Fetch pages that a site's robots.txt disallows
        #[arg(long)]
        ignore_robots_txt: bool,
        /// The User-Agent header
        #[arg(long, display_order = 100)]
        user_agent: Option<String>,
    },
    /// Read, list and search the files in one folder
    Files {
        /// The folder
        dir: PathBuf,
        /// Also offer write_file
        #[arg(long)]
        write: bool,
    },
    /// The commands, Python files and OpenAPI documents under a project's `tools`
    Tools(ProjectTools),
    #[command(external_subcommand)]
    Named(Vec<String>),
}

#[derive(Args)]
pub struct ProjectTools {
    /// Which of them [default: all]
    pub names: Vec<String>,
    /// The project's folder
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,
}

/// `crew mcp serve NAME`, which is short for `crew mcp serve tools NAME`.
#[derive(Parser)]
#[command(bin_name = "crew mcp serve", no_binary_name = true)]
pub struct NamedTools {
    #[command(flatten)]
    pub tools: ProjectTools,
    #[command(flatten)]
    pub listening: Listening,
}

#[derive(Args)]
pub struct Call {
    /// The name of one of the project's servers, or a URL
    pub server: String,
    /// The tool's name
    pub tool: String,
    /// Its arguments, as a JSON object
    #[arg(value_name = "JSON")]
    pub arguments: Option<String>,
    /// The project's folder
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,
}
