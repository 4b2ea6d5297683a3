//! The pages that a run met.

use serde::{Deserialize, Serialize};

/// A page that a tool returned, listed or failed to read, or a file that an agent was given.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceRecord {
    /// Its address, as it was first met. A file's is its name, as in `handbook.pdf#page=3`.
    pub url: String,
    /// Where that led, if the tool said that it was somewhere else.
    pub final_url: Option<String>,
    /// Its title, if the tool gave one.
    pub title: Option<String>,
    /// The tool's name, as the model saw it.
    pub tool: String,
    /// How many characters of it the tool returned.
    pub size: usize,
    /// Whether it may be cited.
    pub read: bool,
    /// What became of it.
    pub status: SourceStatus,
    /// Why it failed.
    pub reason: Option<String>,
}

/// What became of a source. A later call can only raise it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SourceStatus {
    /// A result named it, without its text.
    Listed,
    /// A tool was asked for it, and gave an error, an empty shell or a challenge page.
    Failed,
    /// A tool returned its text.
    Read,
}
