//! Why Temporal could not do what a client or a worker asked.

use crewcore::base::text::causes;
use crewcore::values::failure::Failure;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Temporal's settings cannot be read: {0}\n  fix: check the TEMPORAL_ variables and temporal.toml")]
    Settings(String),
    #[error(
        "no Temporal server answers at {address}: {reason}\n  fix: check the address, or start one with `temporal server start-dev`"
    )]
    Unreachable { address: String, reason: String },
    #[error("Temporal did not {what}: {reason}\n  fix: check the namespace and the API key")]
    Refused { what: &'static str, reason: String },
    /// The connection broke, which may pass.
    #[error("{0}")]
    Interrupted(String),
    #[error("no worker answered for the run: {0}\n  fix: start one that has its crew, with `crew worker`")]
    NoWorker(String),
    #[error("the run {0} was ended by Temporal or its operator, and left no output\n  fix: resume it")]
    Terminated(String),
    #[error(transparent)]
    TooLarge(Box<Failure>),
    #[error("{0}")]
    Sdk(String),
}

impl Error {
    pub(crate) fn refused(what: &'static str, error: impl ToString) -> Self {
        Self::Refused { what, reason: error.to_string() }
    }

    pub(crate) fn sdk(error: impl std::error::Error + 'static) -> Self {
        Self::Sdk(causes(&error).map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}
