//! A2A over JSON-RPC. A task is a job, and a context is a session. The name of the method says which version is spoken.

mod card;
mod send;
mod wire;

use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use crewcore::base::text::excerpt;
use crewcore::values::event::Event;
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) use card::card;

use self::wire::Version;
use super::Server;
use super::exchange::{body_of, event_stream, frame, json_reply, typed};
use crate::reply::{Piece, pieces};
use crate::{Filter, Job, JobStatus, Jobs, Reason, Refusal};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const UNKNOWN_METHOD: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const UNKNOWN_TASK: i32 = -32001;
const NOT_CANCELLABLE: i32 = -32002;
const NO_PUSH: (i32, &str) = (-32003, "push notifications are not supported; stream the task, or ask for it");
const UNSUPPORTED_OPERATION: i32 = -32004;
const UNSUPPORTED_CONTENT: i32 = -32005;
const UNSUPPORTED_VERSION: (i32, &str) = (-32009, "`A2A-Version` must be 1.0 or 0.3");

const DEFAULT_PAGE: usize = 50;
const MAX_PAGE: usize = 100;

/// A code of JSON-RPC's, and its message.
struct Fault(i32, String);

impl From<(i32, &str)> for Fault {
    fn from((code, message): (i32, &str)) -> Self {
        Self(code, message.to_owned())
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.reason {
            Reason::NotFound => UNKNOWN_TASK,
            Reason::Busy | Reason::Unavailable => INTERNAL_ERROR,
            _ => INVALID_PARAMS,
        };
        Self(code, refusal.message)
    }
}

impl Fault {
    fn reply_to(self, id: &Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": id, "error": { "code": self.0, "message": self.1 } })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskId {
    id: String,
    history_length: Option<u32>,
}

/// One request.
#[derive(Clone)]
struct Call {
    jobs: Jobs,
    id: Value,
    version: Version,
}

pub(super) async fn call(State(Server { jobs, .. }): State<Server>, request: Request) -> Response {
    let asked = request.headers().get("a2a-version").map(|version| version.as_bytes().to_owned()).unwrap_or_default();
    let mut body: Value = match body_of(request).await {
        Ok(body) => body,
        Err(refusal) if refusal.reason == Reason::TooLarge => return refusal.into_response(),
        Err(refusal) => return json_reply(&Fault(PARSE_ERROR, refusal.message).reply_to(&Value::Null)),
    };
    let (id, params) = (body["id"].take(), body["params"].take());
    let outcome = match body["method"].as_str().filter(|_| body["jsonrpc"] == "2.0") {
        None => Err(Fault(INVALID_REQUEST, "the request needs a `method`, and `jsonrpc` must be 2.0".to_owned())),
        Some(_) if !asked.is_empty() && !asked.starts_with(b"1.0") && !asked.starts_with(b"0.3") => {
            Err(UNSUPPORTED_VERSION.into())
        }
        Some(method) => {
            let version = if method.contains('/') { Version::V0_3 } else { Version::V1_0 };
            Call { jobs, id: id.clone(), version }
                .dispatch(method, if params.is_null() { json!({}) } else { params })
                .await
        }
    };
    outcome.unwrap_or_else(|fault| json_reply(&fault.reply_to(&id)))
}

impl Call {
    fn reply(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.id, "result": result })
    }

    async fn dispatch(self, method: &str, params: Value) -> Result<Response, Fault> {
        let Self { jobs, version, .. } = &self;
        let result = match method {
            "SendMessage" | "message/send" => {
                let params: send::Params = typed(params)?;
                let settings = params.configuration.clone();
                let waits = settings["returnImmediately"] != true && settings["blocking"] != false;
                let (job, _) = send::send(jobs, params).await?;
                let job = if waits { jobs.wait(&job.id, Duration::MAX).await? } else { jobs.get(&job.id).await? };
                version.result("task", version.task(&job, settings["historyLength"] != 0))
            }
            "SendStreamingMessage" | "message/stream" => {
                let (job, after) = send::send(jobs, typed(params)?).await?;
                return self.stream(job, after).await;
            }
            "SubscribeToTask" | "tasks/resubscribe" => {
                let TaskId { id, .. } = typed(params)?;
                let (after, job) = (jobs.last_event(&id).await?, jobs.get(&id).await?);
                if job.status.has_ended() {
                    return Err(Fault(
                        UNSUPPORTED_OPERATION,
                        format!("the task is {}, so nothing more comes of it", job.status.name()),
                    ));
                }
                return self.stream(job, after).await;
            }
            "GetTask" | "tasks/get" => {
                let TaskId { id, history_length } = typed(params)?;
                version.task(&jobs.get(&id).await?, history_length != Some(0))
            }
            "CancelTask" | "tasks/cancel" => match jobs.cancel(&typed::<TaskId>(params)?.id).await {
                Err(refusal) if refusal.reason == Reason::Conflict => {
                    return Err(Fault(NOT_CANCELLABLE, refusal.message));
                }
                cancelled => version.task(&cancelled?, true),
            },
            "ListTasks" => self.list(params).await?,
            _ if method.to_lowercase().contains("pushnotification") => return Err(NO_PUSH.into()),
            _ if method.contains("Extended") => {
                return Err(Fault(UNSUPPORTED_OPERATION, "there is only the one card".to_owned()));
            }
            _ => return Err(Fault(UNKNOWN_METHOD, format!("there is no method `{}`", excerpt(method, 100)))),
        };
        Ok(json_reply(&self.reply(result)))
    }

    /// The task, its progress, the answer once, and then the last status.
    async fn stream(self, job: Job, after: u64) -> Result<Response, Fault> {
        let pieces = pieces(&self.jobs, &job.id, after).await?;
        let version = self.version;
        // How it has settled is said at the end, and would otherwise be said twice.
        let mut job = Job { status: if job.status.is_settled() { JobStatus::Running } else { job.status }, ..job };
        let opening = frame(&self.reply(version.result("task", version.task(&job, true))));
        job.status = JobStatus::Running;
        let rest = pieces.map(move |piece| {
            let results = match piece {
                Piece::Event(event) => {
                    Vec::from_iter(progress_in(&event).map(|it| version.status_update(&job, Some(it))))
                }
                Piece::Text(_) => Vec::new(),
                Piece::End(Ok(job)) if job.status.is_settled() => {
                    version.artifact_update(&job).into_iter().chain([version.status_update(&job, None)]).collect()
                }
                // CrewAI takes a stream that just ends for a success.
                Piece::End(outcome) => {
                    let refusal = outcome.map_or_else(|refusal| refusal, |job| Refusal::unavailable(job.trouble()));
                    return frame(&Fault::from(refusal).reply_to(&self.id));
                }
            };
            results.into_iter().map(|result| frame(&self.reply(result))).collect()
        });
        Ok(event_stream(stream::iter([opening]).chain(rest)))
    }

    async fn list(&self, params: Value) -> Result<Value, Fault> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            context_id: Option<String>,
            status: Option<String>,
            page_size: Option<usize>,
            page_token: Option<String>,
            history_length: Option<u32>,
            include_artifacts: Option<bool>,
            status_timestamp_after: Option<String>,
        }
        let params: Params = typed(params)?;
        let invalid = |fault: String| Fault(INVALID_PARAMS, fault);
        if params.status_timestamp_after.is_some() {
            return Err(Fault(UNSUPPORTED_OPERATION, "`statusTimestampAfter` is not supported".to_owned()));
        }
        let status_named = |name: String| {
            let status = JobStatus::ALL.into_iter().find(|status| self.version.state(*status) == name);
            status.ok_or_else(|| invalid(format!("no task here has the `status` {}", excerpt(&name, 50))))
        };
        let status = params.status.filter(|name| name != "TASK_STATE_UNSPECIFIED").map(status_named).transpose()?;
        let limit = params.page_size.unwrap_or(DEFAULT_PAGE);
        if !(1..=MAX_PAGE).contains(&limit) {
            return Err(invalid(format!("`pageSize` must be from 1 to {MAX_PAGE}")));
        }
        let [session, before] = [params.context_id, params.page_token].map(|text| text.filter(|text| !text.is_empty()));
        let listing = self.jobs.list(&Filter { status, session, before, limit, counts: true }).await?;
        let task = |job| {
            let mut task = self.version.task(job, params.history_length != Some(0));
            task.as_object_mut()
                .filter(|_| params.include_artifacts != Some(true))
                .map(|task| task.shift_remove("artifacts"));
            task
        };
        let (tasks, next): (Value, _) = (listing.jobs.iter().map(task).collect(), listing.next.unwrap_or_default());
        Ok(json!({ "tasks": tasks, "nextPageToken": next, "pageSize": limit, "totalSize": listing.total }))
    }
}

fn progress_in(event: &Event) -> Option<Value> {
    match event {
        Event::TaskStarted { task, agent, .. } => Some(json!({ "task": task, "agent": agent })),
        Event::MethodStarted { method, .. } => Some(json!({ "method": method })),
        Event::ToolStarted { task, name, .. } => Some(json!({ "task": task, "tool": name })),
        _ => None,
    }
}
