//! What passes through Temporal. Runs in flight hold these in their histories: only add to them, with defaults.

use std::collections::BTreeMap;

use crewcore::spec::Limits;
use crewcore::step::{Spending, Spent, StepPath};
use crewcore::values::event::Event;
use crewcore::values::failure::{Failure, temporal_failure};
use crewcore::values::output::CrewOutput;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Identity;

/// Temporal takes 2 MiB, less its own wrapping.
pub const MAX_PAYLOAD_BYTES: usize = 2_000_000;
/// How much of a long list is sent at once.
pub const PAGE_BYTES: usize = 1_000_000;

/// What a run is started with.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunInput {
    #[serde(flatten)]
    pub identity: Identity,
    pub inputs: Map<String, Value>,
    /// It is part of the stand-in for each secret.
    pub nonce: String,
    pub previous: Option<Previous>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// What a service knows of it, if it is a job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Value>,
}

impl RunInput {
    /// How many executions came before the one that it started.
    pub fn earlier_executions(&self) -> u64 {
        self.previous.as_ref().map_or(0, |previous| previous.earlier + 1)
    }

    /// What the next execution is told of the one that this started.
    pub fn after(&self, execution: String, had_stopped: bool) -> Previous {
        Previous { execution, had_stopped, earlier: self.earlier_executions() }
    }
}

/// The execution that this one goes on from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Previous {
    pub execution: String,
    /// False if it only continued as new.
    pub had_stopped: bool,
    /// How many came before that one.
    #[serde(default)]
    pub earlier: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It never began.
    Refused(String),
    Ran {
        output: Box<CrewOutput>,
        failure: Option<Failure>,
    },
}

impl Ending {
    pub fn into_output(self) -> CrewOutput {
        match self {
            Self::Ran { output, .. } => *output,
            Self::Refused(reason) => {
                let mut output = CrewOutput::default();
                output.error = Some(reason);
                output
            }
        }
    }
}

/// Asks any worker to be a run's host.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Open {
    #[serde(rename = "order")]
    pub input: RunInput,
    /// Whether the inputs have yet to pass the crew's hooks.
    pub is_first: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct HostInfo {
    /// The host's own task queue.
    pub queue: String,
    /// It differs whenever the servers were started anew.
    pub session: String,
    pub inputs: Map<String, Value>,
    pub windows: BTreeMap<String, u32>,
    pub limits: Limits,
    pub has_hooks: bool,
    pub utc_offset: i32,
}

/// The input of an activity that carries out one step.
#[derive(Debug, Serialize, Deserialize)]
pub struct StepInput {
    pub id: StepPath,
    pub task: String,
    pub agent: String,
    pub role: String,
    /// One request, under the name of its kind. A model call stands as a `Turn`, and [`CLOSE`] is no request.
    pub work: Map<String, Value>,
    /// What the run has used, so that the host holds a server's sampling to what is left.
    #[serde(default)]
    pub spent: Spent,
}

/// The work that stops a run's servers. It holds any output, for the crew's hooks.
pub const CLOSE: &str = "close";

#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    pub outcome: Outcome,
    /// What happened on the host meanwhile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    /// It changes whenever a list of tools does.
    pub revision: u64,
    /// What servers spent by sampling during the step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sampled: Vec<Spending>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done(Value),
    /// Nothing was done, because the worker is no longer this run's host.
    Gone,
    /// Nothing was done, because the host lacks the start of this conversation.
    Miss,
    /// Nothing was done, because the host has a guard on this call.
    NeedsApproval,
    /// The run cannot go on. No tool was called.
    Halt(Failure),
}

/// A follower's view of a run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Progress {
    pub execution: String,
    pub events: Vec<Event>,
    pub next: usize,
    pub has_more: bool,
    pub is_paused: bool,
}

pub fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |bytes| bytes.len())
}

pub fn too_large(what: &str, bytes: usize) -> Failure {
    temporal_failure(format!(
        "{what} is {bytes} bytes, and Temporal takes at most {MAX_PAYLOAD_BYTES} in one payload\n  fix: pass large data by reference, such as a file's name"
    ))
}

/// The first of `items` that fit a page, and at least one.
pub fn page<T: Serialize>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut used = 0;
    let fits = |item: &T| {
        let was_empty = used == 0;
        used += size(item);
        was_empty || used <= PAGE_BYTES
    };
    items.take_while(fits).collect()
}
