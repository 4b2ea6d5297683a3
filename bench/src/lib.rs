//! The work that a peer is given, as JSON in its one argument.

pub mod floor;

use std::process::Stdio;

use anyhow::{Context, Result};
use serde::Deserialize;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

/// `crews` at once, each of `tasks` in a row. Each task has its own agent, which sees the earlier answers.
#[derive(Deserialize)]
pub struct Job {
    pub base_url: String,
    pub crews: usize,
    pub tasks: usize,
    pub max_turns: usize,
    /// The command of the one MCP server, if there is any.
    pub server: Vec<String>,
}

pub const PERSONA: &str = "Your role: Reader\nYour goal: Read the files\nYour background: Careful and brief.";

pub fn prompt(earlier: &[String]) -> String {
    format!("{}\n\nYour task: Read them.\n\nExpected output: One line.", earlier.join("\n\n"))
}

impl Job {
    pub fn given() -> Result<Self> {
        Ok(serde_json::from_str(&std::env::args().nth(1).context("pass the job as JSON")?)?)
    }

    pub fn start_server(&self) -> Result<Option<(Child, (ChildStdout, ChildStdin))>> {
        let Some((program, arguments)) = self.server.split_first() else { return Ok(None) };
        let mut child = Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let pipes = child.stdout.take().zip(child.stdin.take()).context("the server has no pipes")?;
        Ok(Some((child, pipes)))
    }
}
