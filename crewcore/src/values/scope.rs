//! Who is at work, and on what.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Scope<'a> {
    pub task: &'a str,
    pub agent: &'a str,
    pub role: &'a str,
}

/// What an agent is about to be asked, with inputs filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskBrief {
    /// What to do.
    pub description: String,
    /// What a good answer looks like.
    pub expected_output: String,
}
