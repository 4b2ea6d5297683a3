//! The routes of a crew on CrewAI's platform. Its specification and its own client differ, so both are answered.

use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use crewcore::base::text::excerpt;
use crewcore::step::Decision;
use crewcore::values::question::QuestionKind;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;
use super::exchange::{body_of, idempotency_key, json_reply};
use crate::{Inputs, JobStatus, Order, Reason, Refusal, Verdict};

pub(super) struct Refused(Refusal);

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let Self(refusal) = self;
        let mut body = json!({ "error": refusal.status_and_code().0.canonical_reason(), "message": refusal.message });
        if !refusal.missing_inputs.is_empty() {
            body["details"] = json!({ "missing_inputs": refusal.missing_inputs });
        }
        refusal.reply_with(&body)
    }
}

/// The server calls no URL that a request names.
fn refuse_webhooks(others: &Inputs) -> Result<(), Refusal> {
    let is_set = |value: &Value| !value.is_null() && value != "" && *value != json!({});
    match others.iter().find(|(name, value)| name.to_lowercase().contains("webhook") && is_set(value)) {
        Some((name, _)) => {
            let fault = format!("`{}` is not supported; ask /status, or follow the run's events", excerpt(name, 100));
            Err(Reason::Malformed.because(fault))
        }
        None => Ok(()),
    }
}

pub(super) async fn inputs(State(server): State<Server>) -> Response {
    json_reply(&json!({ "inputs": Vec::from_iter(server.jobs.profile.required_inputs()) }))
}

pub(super) async fn kickoff(State(server): State<Server>, request: Request) -> Result<Response, Refused> {
    #[derive(Deserialize)]
    struct Body {
        inputs: Option<Inputs>,
        meta: Option<Inputs>,
        #[serde(flatten)]
        others: Inputs,
    }
    let key = idempotency_key(&request);
    let Body { inputs, meta, others } = body_of(request).await?;
    refuse_webhooks(&others)?;
    let mut order =
        Order { key, inputs: inputs.unwrap_or_default(), metadata: meta.unwrap_or_default(), ..Order::default() };
    let idle = others.keys().filter(|name| !name.to_lowercase().contains("webhook")).take(10);
    order.chat.warnings.extend(idle.map(|name| format!("`{}` in the request has no effect", excerpt(name, 100))));
    Ok(json_reply(&json!({ "kickoff_id": server.jobs.start(order).await?.0.id })))
}

pub(super) async fn status(
    State(Server { jobs, .. }): State<Server>,
    Path(id): Path<String>,
) -> Result<Response, Refused> {
    let job = jobs.get(&id).await?;
    let (state, status) = match job.status {
        JobStatus::Queued => ("PENDING", "running"),
        JobStatus::Running => ("RUNNING", "running"),
        JobStatus::Paused => ("PAUSED", "running"),
        JobStatus::Completed => ("SUCCESS", "completed"),
        JobStatus::Failed | JobStatus::Cancelled => ("FAILED", "error"),
    };
    let (output, parts) = (&job.output, &jobs.profile.parts);
    let is_done =
        |name: &&String| output.task(name).is_some() || output.methods.iter().flatten().any(|it| it.name == **name);
    let asking = output.questions.first().map(|question| &question.task);
    let current_task = asking.or(parts.iter().find(|name| !is_done(name))).filter(|_| !job.status.has_ended());
    let result = Some(output).filter(|_| job.status == JobStatus::Completed);
    let until = if job.status.is_settled() { job.updated_at } else { Timestamp::now() };
    Ok(json_reply(&json!({
        "state": state,
        "status": status,
        "result": result.map(|output| &output.raw),
        "result_json": result.map(|output| &output.json),
        "error": (state == "FAILED").then(|| job.trouble()),
        "current_task": current_task,
        "progress": { "completed_tasks": parts.iter().filter(is_done).count(), "total_tasks": parts.len() },
        "execution_time": until.duration_since(job.ticket.created_at).as_secs_f64().max(0.0),
        "questions": output.questions,
    })))
}

pub(super) async fn resume(State(Server { jobs, .. }): State<Server>, request: Request) -> Result<Response, Refused> {
    #[derive(Deserialize)]
    struct Body {
        execution_id: String,
        task_id: String,
        human_feedback: Option<String>,
        is_approve: bool,
        #[serde(flatten)]
        others: Inputs,
    }
    let Body { execution_id, task_id, human_feedback, is_approve, others } = body_of(request).await?;
    refuse_webhooks(&others)?;
    let job = jobs.get(&execution_id).await?;
    let questions = || job.output.questions.iter();
    let question = questions().find(|it| it.id == task_id).or_else(|| questions().find(|it| it.task == task_id));
    let question = match question {
        Some(question) => question,
        None if job.status == JobStatus::Paused => {
            return Err(Refusal::unknown("question, or waiting task,", &task_id).into());
        }
        None => {
            return Err(Reason::Malformed.because(format!("the run is {}, and not paused", job.status.name())).into());
        }
    };
    let text = human_feedback.unwrap_or_default();
    let decision = match question.kind {
        QuestionKind::Feedback if !text.trim().is_empty() => Decision::Feedback(text),
        _ if is_approve => Decision::Approve,
        _ => Decision::Deny(text),
    };
    jobs.answer(&job.id, vec![Verdict::new(&question.id, decision)]).await?;
    let status = if is_approve { "resumed" } else { "retrying" };
    Ok(json_reply(&json!({ "status": status, "message": format!("The run {} goes on.", job.id) })))
}
