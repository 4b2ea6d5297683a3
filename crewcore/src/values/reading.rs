//! How much of a CrewAI project a crew was made from.

use serde::{Deserialize, Serialize};

/// A run keeps this, so that it can go on with the crew as it was read then.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// The YAML alone, in which the names of CrewAI's tools stand for nothing. The first release read no more.
    #[default]
    Yaml,
    /// Also those names, and any Python as far as it can be known without running it.
    Parsed,
    /// The crew as CrewAI itself constructs it, with the project's own code.
    Bridged,
}
