//! Tasks and their updates, as A2A 1.0 and 0.3 each write them.

use serde_json::{Value, json};

use crate::http::exchange::compact;
use crate::{Job, JobStatus};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    V0_3,
    V1_0,
}

/// A job that was started in no session is its own context.
pub(super) fn context_of(job: &Job) -> &str {
    job.ticket.session.as_deref().unwrap_or(&job.id)
}

impl Version {
    pub fn state(self, status: JobStatus) -> String {
        let name = match status {
            JobStatus::Queued => "submitted",
            JobStatus::Running => "working",
            JobStatus::Paused => "input-required",
            JobStatus::Completed => "completed",
            JobStatus::Failed => "failed",
            JobStatus::Cancelled => "canceled",
        };
        self.constant("TASK_STATE", name)
    }

    fn constant(self, prefix: &str, name: &str) -> String {
        match self {
            Self::V0_3 => name.to_owned(),
            Self::V1_0 => format!("{prefix}_{}", name.to_uppercase().replace('-', "_")),
        }
    }

    /// In 0.3 each object says what it is.
    fn of_kind(self, kind: &str, mut object: Value) -> Value {
        object["kind"] = json!((self == Self::V0_3).then_some(kind));
        compact(object)
    }

    /// In 1.0 a result says what it holds.
    pub fn result(self, field: &str, object: Value) -> Value {
        if self == Self::V1_0 { json!({ field: object }) } else { object }
    }

    fn parts(self, text: Option<&str>, data: Option<Value>) -> Value {
        let text = text.map(|text| self.of_kind("text", json!({ "text": text })));
        text.into_iter().chain(data.map(|data| self.of_kind("data", json!({ "data": data })))).collect()
    }

    /// CrewAI learns both ids from a message, so each has them.
    fn message(self, job: &Job, id: String, role: &str, parts: Value) -> Value {
        let role = self.constant("ROLE", role);
        self.of_kind(
            "message",
            json!({ "messageId": id, "role": role, "parts": parts, "taskId": job.id, "contextId": context_of(job) }),
        )
    }

    /// CrewAI takes the text of every status for a part of the answer, so only a question or an error has any.
    fn status(self, job: &Job) -> Value {
        let message = matches!(job.status, JobStatus::Paused | JobStatus::Failed).then(|| {
            let questions = (job.status == JobStatus::Paused).then(|| json!({ "questions": job.output.questions }));
            let id = format!("{}-{}", job.id, job.updated_at.as_millisecond());
            self.message(job, id, "agent", self.parts(Some(&job.trouble()), questions))
        });
        compact(
            json!({ "state": self.state(job.status), "timestamp": format!("{:.3}", job.updated_at), "message": message }),
        )
    }

    fn artifact(self, job: &Job) -> Option<Value> {
        let output = Some(&job.output).filter(|_| job.status == JobStatus::Completed)?;
        let parts = self.parts(Some(&output.raw), output.json.clone().filter(Value::is_object));
        Some(json!({ "artifactId": "result", "parts": parts }))
    }

    pub fn task(self, job: &Job, has_history: bool) -> Value {
        let said = job.ticket.message.as_deref();
        let parts = self.parts(said, said.is_none().then(|| json!(job.inputs)));
        let request = self.message(job, job.ticket.message_id.clone().unwrap_or_else(|| job.id.clone()), "user", parts);
        let task = json!({
            "id": job.id, "contextId": context_of(job), "status": self.status(job),
            "artifacts": self.artifact(job).map(|artifact| [artifact]), "history": has_history.then_some([request]),
        });
        self.of_kind("task", task)
    }

    pub fn status_update(self, job: &Job, metadata: Option<Value>) -> Value {
        let is_final = (self == Self::V0_3).then(|| job.status.is_settled());
        let update = json!({
            "taskId": job.id, "contextId": context_of(job), "status": self.status(job), "final": is_final, "metadata": metadata,
        });
        self.result("statusUpdate", self.of_kind("status-update", update))
    }

    pub fn artifact_update(self, job: &Job) -> Option<Value> {
        let update = json!({ "taskId": job.id, "contextId": context_of(job), "artifact": self.artifact(job)?, "lastChunk": true });
        Some(self.result("artifactUpdate", self.of_kind("artifact-update", update)))
    }
}
