//! What can go wrong, as the caller sees it.

use std::fmt;

use crewcore::base::problem::{ConfigError, Problem};
use crewcore::values::failure::Failure;
use crewcore::values::output::{CrewOutput, ParseError};

/// A result whose error is, by default, crewkit's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error from crewkit. `Debug` prints the same message as `Display`, so that `main` can return one.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The crew, its inputs or its settings are wrong. No model was called.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The run began and did not complete.
    #[error("{}", output.error.as_deref().unwrap_or_default())]
    #[non_exhaustive]
    Run {
        /// What stopped it.
        cause: Box<Failure>,
        /// Everything that it had finished.
        output: Box<CrewOutput>,
    },
    /// An [`McpAdapter`](crate::McpAdapter) could not reach a server.
    #[error("the MCP server `{server}` is unavailable: {reason}")]
    #[non_exhaustive]
    ServerUnavailable {
        /// The server's name.
        server: String,
        /// The cause and the fix.
        reason: String,
    },
    /// No tool has the name that was asked for.
    #[error("there is no tool named `{name}`; {fix}")]
    #[non_exhaustive]
    UnknownTool {
        /// The name.
        name: String,
        /// The nearest names that exist.
        fix: String,
    },
    /// A tool that was called directly failed.
    #[error("the tool `{name}` failed: {reason}")]
    #[non_exhaustive]
    Tool {
        /// The tool's name.
        name: String,
        /// What the tool or its server said.
        reason: String,
    },
    /// A [`ToolServer`](crate::ToolServer) could not start, or stopped.
    #[error("the MCP server failed: {reason}")]
    #[non_exhaustive]
    Serving {
        /// The cause.
        reason: String,
    },
    /// A journal could not be read, or its run is held by somebody else. No model was called.
    #[error("{reason}")]
    #[non_exhaustive]
    Journal {
        /// The cause and the fix.
        reason: String,
    },
    /// Temporal could not be reached, or refused.
    #[error("{reason}")]
    #[non_exhaustive]
    Temporal {
        /// The cause and the fix.
        reason: String,
    },
    /// An answer is not of the type that it was parsed as.
    #[error(transparent)]
    Parse(#[from] ParseError),
}

impl Error {
    /// The finished work of a run that failed, paused or was cancelled.
    pub fn output(&self) -> Option<&CrewOutput> {
        match self {
            Self::Run { output, .. } => Some(output),
            _ => None,
        }
    }

    /// The error as the output of a run, even of one that never began.
    pub(crate) fn to_output(&self) -> CrewOutput {
        self.output().cloned().unwrap_or_else(|| {
            let mut output = CrewOutput::default();
            output.error = Some(self.to_string());
            output
        })
    }
}

#[doc(hidden)]
impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Config(problem.into())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
