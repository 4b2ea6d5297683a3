//! The entries of a journal and the lines of a recording. Users store these: only add to them, with defaults.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::base::json::parse_stored;
use crewcore::step::{Kind, Record, Spending, StepPath};
use crewcore::values::question::{DecisionRecord, Question};
use crewcore::values::reading::Reading;
use crewcore::values::trial::Trial;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Labels;

pub const VERSION: u64 = 1;

/// The option of a run of a batch that holds a digest of its row's inputs.
pub const LINE: &str = "line";

/// For each task or method, a digest of each thing that shapes its work.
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
    Released(StepPath),
    /// A person answered a question. The entry after it says what follows from that.
    Decided(DecisionRecord),
    Step(StepEntry),
    /// A task's output.
    Finished(Value),
    Warning(String),
    /// A fork does these tasks again.
    Forgotten(Vec<String>),
    /// A fork of a flow makes these visits again.
    ForgottenVisits(BTreeSet<StepPath>),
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
    #[serde(rename = "labels", skip_serializing_if = "Map::is_empty")]
    pub options: Map<String, Value>,
    #[serde(rename = "run_labels", skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tasks: Fingerprints,
    /// Each agent's context window, since a replay has no model to ask.
    pub windows: BTreeMap<String, u32>,
    pub reading: Reading,
    /// False for a run that began where the keys of knowledge, memory, skills and input files were ignored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reads_knowledge: bool,
    /// The same, for the key `a2a`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reads_a2a: bool,
    /// False for a run that began where a placeholder such as `{Ticket ID}` was left as it was.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fills_any_name: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
    /// Where this attempt was to stop, which a replay must know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
}

/// A [`Record`], with what only a journal keeps of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepEntry {
    pub id: StepPath,
    pub kind: Kind,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub task: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<(u64, u64)>,
    /// For a model call, what the crew's author had put into it. The first release stored none.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub request: Value,
    /// For a model call, its setup and its conversation. For a list of tools, the list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub texts: Vec<Delta>,
    pub outcome: Value,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// What a server spent by sampling during it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sampled: Vec<Spending>,
}

impl StepEntry {
    pub fn new(id: StepPath, record: Record) -> Self {
        let Record { kind, task, agent, span, request, outcome, failed } = record;
        Self { id, kind, task, agent, span, request, outcome, failed, texts: Vec::new(), sampled: Vec::new() }
    }

    pub fn into_record(self) -> (StepPath, Record) {
        let Self { id, kind, task, agent, span, request, outcome, failed, .. } = self;
        (id, Record { kind, task, agent, span, request, outcome, failed })
    }
}

/// A text, as the start of an earlier one and what follows. Texts are numbered in the order of their steps.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Delta {
    /// The earlier text's number, and how many of its bytes are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep: Option<(usize, usize)>,
    pub add: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("has version {0}, and this crewkit reads up to {VERSION}")]
    Newer(u64),
    #[error("is damaged or cut off: {0}")]
    Damaged(#[from] serde_json::Error),
}

impl Unreadable {
    pub fn fix(&self) -> Option<&'static str> {
        matches!(self, Self::Newer(_)).then_some("upgrade crewkit")
    }
}

impl Entry {
    pub fn parse(line: &str) -> Result<Self, Unreadable> {
        // Looked at first and alone, since a later version may have changed all the rest.
        let version = line.starts_with(r#"{"start""#).then(|| parse_stored::<Value>(line).ok()).flatten();
        if let Some(version) =
            version.and_then(|entry| entry["start"]["version"].as_u64()).filter(|version| *version > VERSION)
        {
            return Err(Unreadable::Newer(version));
        }
        Ok(parse_stored(line)?)
    }

    pub fn to_line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
