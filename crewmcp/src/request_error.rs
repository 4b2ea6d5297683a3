//! Why a request to a server gave no result.

use crewcore::base::text::excerpt;
use rmcp::ErrorData;

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum RequestError {
    /// The server answered with a protocol error.
    #[error("{}", excerpt(&.0.message, 600))]
    Answered(ErrorData),
    /// The request was not acted on for want of a token. `challenge` is the `WWW-Authenticate` header.
    #[error("{reason}")]
    Unauthorized { reason: String, challenge: String },
    #[error("{0}")]
    Other(String),
}

impl RequestError {
    /// The same error, with more said about it.
    pub fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Unauthorized { reason, challenge } => Self::Unauthorized { reason: reword(&reason), challenge },
            Self::Answered(error) => Self::Other(reword(&error.message)),
            Self::Other(reason) => Self::Other(reword(&reason)),
        }
    }
}

impl From<String> for RequestError {
    fn from(reason: String) -> Self {
        Self::Other(reason)
    }
}
