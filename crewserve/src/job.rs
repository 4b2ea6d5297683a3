//! A job: a run, with what its client said of it.

use crewcore::values::output::{CrewOutput, Status};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Inputs;

#[derive(Debug, Clone)]
pub struct Job {
    /// That of its run too.
    pub id: String,
    pub status: JobStatus,
    pub ticket: Ticket,
    pub inputs: Inputs,
    /// What it has done so far. Its own `status` may be that of an earlier attempt.
    pub output: CrewOutput,
    pub updated_at: Timestamp,
}

/// What never changes about a job. Stores and histories hold this: only add to it, with defaults.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ticket {
    /// Of the request that made it, so that another request with the same key is known.
    pub digest: String,
    pub created_at: Timestamp,
    pub metadata: Inputs,
    pub session: Option<String>,
    /// What a person said, and the id that their client gave to that.
    pub message: Option<String>,
    pub message_id: Option<String>,
    /// How many served crews stand above it, its own included.
    pub depth: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobStatus {
    Queued,
    Running,
    Paused,
    Completed,
    Failed,
    Cancelled,
}

impl JobStatus {
    pub const ALL: [Self; 6] =
        [Self::Queued, Self::Running, Self::Paused, Self::Completed, Self::Failed, Self::Cancelled];

    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether nothing more happens until somebody acts.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn has_ended(self) -> bool {
        self.is_settled() && self != Self::Paused
    }
}

impl From<Status> for JobStatus {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Completed,
            Status::Paused => Self::Paused,
            Status::Cancelled => Self::Cancelled,
            Status::Running => Self::Running,
            _ => Self::Failed,
        }
    }
}

impl Job {
    /// As `--json` has a run, with the job's own fields.
    pub fn to_json(&self) -> Value {
        let mut output = crewcore::values::output::published(&self.output);
        output.run_id.clone_from(&self.id);
        output.error.take_if(|_| !self.status.is_settled());
        let mut job = json!(output);
        job["status"] = json!(self.status);
        job["inputs"] = json!(self.inputs);
        job["metadata"] = json!(self.ticket.metadata);
        job["message"] = json!(self.ticket.message);
        job["session_id"] = json!(self.ticket.session);
        job["created_at"] = json!(format!("{:.3}", self.ticket.created_at));
        job["updated_at"] = json!(format!("{:.3}", self.updated_at));
        job
    }

    /// Why it has no answer, for a client that shows only text.
    pub fn trouble(&self) -> String {
        let questions = Vec::from_iter(self.output.questions.iter().map(ToString::to_string)).join("\n");
        match self.status {
            JobStatus::Paused => format!("The run {} waits for a person:\n{questions}", self.id),
            JobStatus::Queued | JobStatus::Running => {
                format!("The server is stopping, so the run {} has not ended. It is kept.", self.id)
            }
            _ => self.output.error.clone().unwrap_or_else(|| format!("the run is {}", self.status.name())),
        }
    }
}
