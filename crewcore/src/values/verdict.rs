//! What a guardrail that is code says of an answer.

use serde::{Deserialize, Serialize};

/// Journals hold this. The first release stored a `Result`, whose names these keep.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    /// With another answer, if the guardrail gives one in its place.
    #[serde(rename = "Ok")]
    Passed(Option<String>),
    /// The answer goes back with this feedback.
    #[serde(rename = "Err")]
    Objected(String),
    /// The guardrail itself could not run, which no other answer would mend.
    Broken(String),
}
