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
    /// A [`ToolServer`](crate::ToolServer) or a service could not start, or stopped.
    #[error("the server failed: {reason}")]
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
    /// The journal, or Temporal, has no run with this id. A service would answer 404.
    #[error("there is no run `{run_id}`\n  fix: check the id, and where the runs are kept")]
    #[non_exhaustive]
    UnknownRun {
        /// The id that was asked for.
        run_id: String,
    },
    /// The run has never asked a question with this id. A service would answer 404.
    #[error("the run {run_id} has no question `{question_id}`\n  fix: read the run, to see what it asks")]
    #[non_exhaustive]
    UnknownQuestion {
        /// Identifies the run.
        run_id: String,
        /// The id that was asked for.
        question_id: String,
    },
    /// The decision is for a question that has had one. A service would answer 409.
    #[error(
        "the run {run_id} has no open question that this decision fits: `{question_id}` is already answered\n  fix: read the run, to see how it stands"
    )]
    #[non_exhaustive]
    AlreadyAnswered {
        /// Identifies the run.
        run_id: String,
        /// The question that the decision named, or else the last that was answered.
        question_id: String,
    },
    /// A resume lacks a label that its run began with, or has another. Nothing was run or changed.
    #[error(
        "the run {run_id} is not resumed, because its label `{label}` differs\n  fix: resume it with the labels that it began with"
    )]
    #[non_exhaustive]
    LabelsDiffer {
        /// Identifies the run.
        run_id: String,
        /// The name of the first label that differs.
        label: String,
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
