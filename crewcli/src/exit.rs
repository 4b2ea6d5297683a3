//! How a command ends.

use crewkit::{Error, Failure, Status};

use crate::screen;

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Paused = 3,
    Interrupted = 130,
}

pub type Outcome = Result<Exit, Stop>;

/// An error that has not been shown yet.
pub enum Stop {
    Crewkit(Error),
    Other(Exit, String),
}

impl Stop {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Other(Exit::Usage, message.into())
    }

    /// For a fault in what the flags asked for, whose place in our own source would mean nothing to the user.
    pub fn without_places(error: Error) -> Self {
        let Error::Config(error) = &error else { return error.into() };
        Self::usage(
            error
                .problems()
                .iter()
                .map(|fault| format!("{}\n  fix: {}", fault.message(), fault.fix()))
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }

    /// Whether a run began, and its journal is sound.
    pub fn is_resumable(&self) -> bool {
        matches!(self, Self::Crewkit(Error::Run { cause, output, .. })
            if !output.run_id.is_empty() && !matches!(**cause, Failure::Journal { .. } | Failure::Temporal { .. }))
    }

    /// Whether the failure follows from answers that a resume would only read back.
    pub fn would_recur(&self) -> bool {
        matches!(self, Self::Crewkit(Error::Run { cause, .. }) if would_recur(cause))
    }

    pub fn report(self) -> Exit {
        match self {
            Self::Crewkit(Error::Config(error)) => {
                error.problems().iter().for_each(screen::problem);
                Exit::Usage
            }
            Self::Crewkit(error) => {
                let exit = match &error {
                    Error::Run { cause, .. } if **cause == Failure::Cancelled => Exit::Interrupted,
                    Error::Run { output, .. } if output.status == Status::Paused => Exit::Paused,
                    Error::UnknownTool { .. }
                    | Error::UnknownRun { .. }
                    | Error::UnknownQuestion { .. }
                    | Error::AlreadyAnswered { .. }
                    | Error::LabelsDiffer { .. } => Exit::Usage,
                    _ => Exit::Failed,
                };
                screen::fail(exit, error)
            }
            Self::Other(exit, message) => screen::fail(exit, message),
        }
    }
}

fn would_recur(failure: &Failure) -> bool {
    match failure {
        // These depend on a program, a file or a store, and are tried again.
        Failure::Inapplicable { setting, .. } => {
            !["guardrail", "knowledge_sources", "memory", "embedder", "input_files"].contains(&setting.as_str())
        }
        Failure::Flow { cause, .. } => cause.as_deref().is_some_and(would_recur),
        other => matches!(other, Failure::Rejected { .. } | Failure::InvalidAnswer { .. }),
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Crewkit(error)
    }
}
