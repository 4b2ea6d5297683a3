//! What knowledge, memory, skills and input files bring into a run. Journals store these, so only add to them.

use serde::{Deserialize, Serialize};

use crate::values::tools::Image;

/// A part of a document, word for word.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    /// Its file's name, or its URL.
    pub source: String,
    pub page: Option<u32>,
    /// The headings above it, outermost first.
    pub heading: Option<String>,
    pub text: String,
    #[serde(default)]
    pub score: f64,
}

impl Passage {
    /// As it is cited: `handbook.pdf#page=3`.
    pub fn address(&self) -> String {
        self.page.map_or_else(|| self.source.clone(), |page| format!("{}#page={page}", self.source))
    }
}

/// What an answer cites a memory as.
pub const MEMORY_SOURCE: &str = "memory";

/// A record of memory, or the part of it that bears on a query.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recollection {
    pub time: jiff::Timestamp,
    pub text: String,
}

impl Recollection {
    pub fn as_passage(&self) -> Passage {
        Passage { source: MEMORY_SOURCE.to_owned(), text: self.text.clone(), ..Passage::default() }
    }
}

/// A text to be remembered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NewMemory {
    pub text: String,
    /// It replaces any record of its crew and scope that has the same subject.
    pub subject: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SkillSummary {
    pub name: String,
    pub description: String,
}

/// What an agent is given before it starts on a task.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Retrieved {
    pub passages: Vec<Passage>,
    pub memories: Vec<Recollection>,
    pub skills: Vec<SkillSummary>,
}

/// One of a task's `input_files`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attachment {
    Text(String),
    Image(Image),
}
