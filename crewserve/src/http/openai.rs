//! OpenAI's chat format, so that a chat UI can take a crew for a model.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;
use super::exchange::{body_of, event_stream, frame, idempotency_key, json_reply};
use super::messages::{Message, order_for};
use crate::reply::{Piece, pieces};
use crate::{CancelOnDrop, Inputs, Job, JobStatus, Jobs, Order, Reason, Refusal, Result};

/// Settings of sampling, which chat UIs always send, are for a model and not for a crew.
#[derive(Deserialize)]
struct Body {
    messages: Vec<Message>,
    stream: Option<bool>,
    #[serde(default)]
    stream_options: Value,
    tools: Option<Vec<Value>>,
    #[serde(default)]
    response_format: Value,
    n: Option<u32>,
    metadata: Option<Inputs>,
    /// Ours: the inputs that the message does not fill.
    inputs: Option<Inputs>,
}

pub(super) async fn models(State(server): State<Server>) -> Response {
    let model = json!({ "id": server.jobs.profile.name, "object": "model", "created": 0, "owned_by": "crewkit" });
    json_reply(&json!({ "object": "list", "data": [model] }))
}

pub(super) async fn complete(State(server): State<Server>, request: Request) -> Response {
    turn(server.jobs, request).await.unwrap_or_else(|refusal| {
        let (status, code) = refusal.status_and_code();
        let kind = if status.is_server_error() { "server_error" } else { "invalid_request_error" };
        let reply = refusal.reply_with(&error(&refusal.message, kind, code));
        if refusal.reason == Reason::Busy { reply } else { once_only(reply) }
    })
}

/// OpenAI's client sends a request that failed again, which would be another run.
fn once_only(reply: impl IntoResponse) -> Response {
    ([("x-should-retry", "false")], reply).into_response()
}

fn error(message: &str, kind: &str, code: &str) -> Value {
    json!({ "error": { "message": message, "type": kind, "code": code } })
}

async fn turn(jobs: Jobs, request: Request) -> Result<Response> {
    let key = idempotency_key(&request);
    let body: Body = body_of(request).await?;
    if body.n.is_some_and(|choices| choices != 1) {
        return Err(Reason::Malformed.because("`n` must be 1"));
    }
    let (inputs, metadata) = (body.inputs.unwrap_or_default(), body.metadata.unwrap_or_default());
    let mut order = Order { key, inputs, metadata, ..order_for(&body.messages)? };
    let has_a_format = body.response_format["type"].as_str().is_some_and(|kind| kind != "text");
    let idle = [("tools", body.tools.is_some_and(|tools| !tools.is_empty())), ("response_format", has_a_format)];
    let warning = |(name, _)| format!("the request's `{name}` has no effect, since the crew has its own");
    order.chat.warnings.extend(idle.into_iter().filter(|(_, is_set)| *is_set).map(warning));

    let (job, _) = jobs.start(order).await?;
    let guard = CancelOnDrop::new(&jobs, &job.id);
    let head = json!({ "id": format!("chatcmpl-{}", job.id), "created": job.ticket.created_at.as_second(), "model": jobs.profile.name });
    if body.stream != Some(true) {
        let job = jobs.wait(&job.id, Duration::MAX).await?;
        guard.disarm();
        return Ok(completion(head, &job));
    }
    let chunks = Chunks { head, has_usage: body.stream_options["include_usage"] == true };
    let opening = chunks.delta(json!({ "role": "assistant", "content": "" }), None);
    let mut guard = Some(guard);
    let rest = pieces(&jobs, &job.id, 0).await?.map(move |piece| match piece {
        Piece::Text(text) => chunks.delta(json!({ "content": text }), None),
        Piece::Event(_) => String::new(),
        Piece::End(outcome) => {
            guard.take().into_iter().for_each(CancelOnDrop::disarm);
            chunks.ending(outcome)
        }
    });
    Ok(event_stream(stream::iter([opening]).chain(rest)))
}

fn failure_of(job: &Job) -> Option<Value> {
    let has_a_reply = matches!(job.status, JobStatus::Completed | JobStatus::Paused);
    (!has_a_reply).then(|| error(&job.trouble(), "server_error", &format!("run_{}", job.status.name())))
}

fn usage(job: &Job) -> Value {
    let usage = job.output.usage;
    json!({ "prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens, "total_tokens": usage.total_tokens })
}

fn completion(mut reply: Value, job: &Job) -> Response {
    if let Some(failure) = failure_of(job) {
        return once_only((StatusCode::INTERNAL_SERVER_ERROR, json_reply(&failure)));
    }
    let content = if job.status == JobStatus::Paused { job.trouble() } else { job.output.raw.clone() };
    reply["object"] = "chat.completion".into();
    reply["choices"] =
        json!([{ "index": 0, "message": { "role": "assistant", "content": content }, "finish_reason": "stop" }]);
    reply["usage"] = usage(job);
    json_reply(&reply)
}

struct Chunks {
    /// The fields that all of them have.
    head: Value,
    has_usage: bool,
}

impl Chunks {
    fn chunk(&self, choices: Value) -> Value {
        let mut chunk = self.head.clone();
        chunk["object"] = "chat.completion.chunk".into();
        chunk["choices"] = choices;
        chunk
    }

    fn delta(&self, delta: Value, finish_reason: Option<&str>) -> String {
        frame(&self.chunk(json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason }])))
    }

    fn ending(&self, outcome: Result<Box<Job>, Refusal>) -> String {
        let job = match outcome {
            Ok(job) => job,
            Err(refusal) => return frame(&error(&refusal.message, "server_error", refusal.status_and_code().1)),
        };
        if let Some(failure) = failure_of(&job) {
            return frame(&failure);
        }
        let mut frames = String::new();
        if job.status == JobStatus::Paused {
            frames += &self.delta(json!({ "content": job.trouble() }), None);
        }
        frames += &self.delta(json!({}), Some("stop"));
        if self.has_usage {
            let mut last = self.chunk(json!([]));
            last["usage"] = usage(&job);
            frames += &frame(&last);
        }
        frames + "data: [DONE]\n\n"
    }
}
