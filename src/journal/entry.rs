//! The entries of a journal and the lines of a recording. Users store these: only add to them, with defaults.

use std::collections::BTreeMap;

use crewcore::values::question::Question;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const VERSION: u64 = 1;

/// For each task, a digest of each thing that shapes its work.
pub type Fingerprints = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The run began, or was resumed.
    Start(Start),
    /// A tool call is about to be sent. The question is what to ask if nothing more is heard of it.
    Sending {
        question: Question,
        source: String,
        safe_to_repeat: bool,
    },
    /// A person was shown this.
    Asked(Question),
    /// A person said that the call with this id may be sent again.
    Released(String),
    Step(Step),
    /// A task's output.
    Finished(Value),
    Warning(String),
    /// A fork does these tasks again.
    Forgotten(Vec<String>),
    /// The run's output. A recording has only its status.
    End(Value),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub version: u64,
    pub crew: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<jiff::Timestamp>,
    /// It is part of the stand-in for each secret.
    pub nonce: String,
    pub inputs: Map<String, Value>,
    /// What the command line must know to resume it.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub labels: Map<String, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tasks: Fingerprints,
    /// Each agent's context window, since a replay has no model to ask.
    pub windows: BTreeMap<String, u32>,
}

/// An effect that was carried out.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub id: String,
    pub kind: Kind,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub task: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent: String,
    /// When it began and ended, in milliseconds of the run's own time, which stands still between sittings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<(u64, u64)>,
    /// For a model call, what the crew's author had put into it. The first release stored none.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub request: Value,
    /// For a model call, its setup and its conversation. For a list of tools, the list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub texts: Vec<Delta>,
    pub outcome: Value,
    /// A failure that its task got no further than is tried again on resuming.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Model,
    Tool,
    Tools,
    Material,
    Approval,
    Review,
    Timeout,
    /// The time, or something else that would not come out the same again.
    Value,
    /// The crew's own code, or the writing of its files. A replay does these for real.
    #[default]
    Code,
}

/// A text, as the start of an earlier one and what follows. Texts are numbered in the order of their steps.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Delta {
    /// The earlier text's number, and how many of its bytes are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep: Option<(usize, usize)>,
    pub add: String,
}

impl Entry {
    pub fn parse(line: &str) -> Result<Self, String> {
        // Looked at first and alone, since a later version may have changed all the rest.
        let version = line.starts_with(r#"{"start""#).then(|| serde_json::from_str::<Value>(line).ok()).flatten();
        if let Some(version) =
            version.and_then(|entry| entry["start"]["version"].as_u64()).filter(|version| *version > VERSION)
        {
            return Err(format!(
                "has version {version}, and this crewkit reads up to {VERSION}\n  fix: upgrade crewkit"
            ));
        }
        serde_json::from_str(line).map_err(|error| format!("is damaged or cut off: {error}"))
    }

    pub fn to_line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
