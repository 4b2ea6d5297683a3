//! Why the job layer did not do what it was asked. Each protocol has its own words for these.

use std::fmt;

use crewcore::base::text::excerpt;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Refusal {
    pub reason: Reason,
    pub message: String,
    /// The required inputs that were not given, if that is the fault.
    pub missing_inputs: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reason {
    Malformed,
    Unauthorized,
    Forbidden,
    NotFound,
    WrongMethod,
    /// It does not go with how things stand.
    Conflict,
    TooLarge,
    /// Inputs or a decision that do not fit.
    Invalid,
    Busy,
    /// A store or Temporal failed, or the server is stopping.
    Unavailable,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { reason: self, message: message.into(), missing_inputs: Vec::new() }
    }
}

impl Refusal {
    pub fn unknown(what: &str, id: &str) -> Self {
        Reason::NotFound.because(format!("there is no {what} `{}`", excerpt(id, 100)))
    }

    pub fn unavailable(cause: impl ToString) -> Self {
        Reason::Unavailable.because(cause.to_string())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
