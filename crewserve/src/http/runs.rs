//! Our own routes for runs.

use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use crewcore::values::event::published_line;
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;
use super::exchange::{body_of, event_stream, idempotency_key, json_reply, query_of};
use super::guard::Base;
use crate::answers::WrittenVerdict;
use crate::{Filter, Inputs, Job, JobStatus, Notice, Order, Reason, Result};

const MAX_WAIT_SECONDS: f64 = 3600.0;
const DEFAULT_PAGE: usize = 20;
const MAX_PAGE: usize = 1000;

pub(super) async fn info(State(Server { jobs, .. }): State<Server>) -> Response {
    let profile = &jobs.profile;
    let mut info = json!({
        "name": profile.name,
        "description": profile.description,
        "kind": if profile.is_a_flow { "flow" } else { "crew" },
        "inputs": profile.inputs,
        "message_input": profile.message_input(&Inputs::new()).ok(),
    });
    profile.secrets.scrub_json(&mut info);
    json_reply(&info)
}

/// How long `?wait` asks to wait for a job to end or pause.
pub(super) fn patience_in(uri: &Uri) -> Result<Option<Duration>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Query {
        wait: Option<f64>,
    }
    match query_of::<Query>(uri)?.wait {
        Some(seconds) if !(0.0..=MAX_WAIT_SECONDS).contains(&seconds) => {
            Err(Reason::Malformed.because(format!("`wait` must be from 0 to {MAX_WAIT_SECONDS} seconds")))
        }
        seconds => Ok(seconds.map(Duration::from_secs_f64)),
    }
}

impl Server {
    async fn after_waiting(&self, id: &str, patience: Option<Duration>) -> Result<Response> {
        let job = match patience {
            Some(patience) => self.jobs.wait(id, patience).await?,
            None => self.jobs.get(id).await?,
        };
        Ok(json_reply(&job.to_json()))
    }

    pub(super) async fn accept(&self, order: Order, patience: Option<Duration>, base: Base) -> Result<Response> {
        let (mut job, is_new) = self.jobs.start(order).await?;
        // The job has been accepted, whatever becomes of the wait.
        if let Some(patience) = patience {
            job = self.jobs.wait(&job.id, patience).await.unwrap_or(job);
        }
        let status = if is_new { StatusCode::ACCEPTED } else { StatusCode::OK };
        Ok((status, [(LOCATION, format!("{}/v1/runs/{}", base.path, job.id))], json_reply(&job.to_json()))
            .into_response())
    }
}

pub(super) async fn start(State(server): State<Server>, base: Base, request: Request) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        inputs: Option<Inputs>,
        metadata: Option<Inputs>,
    }
    let (key, patience) = (idempotency_key(&request), patience_in(request.uri())?);
    let Body { inputs, metadata } = body_of(request).await?;
    let order =
        Order { key, inputs: inputs.unwrap_or_default(), metadata: metadata.unwrap_or_default(), ..Order::default() };
    server.accept(order, patience, base).await
}

pub(super) async fn get(State(server): State<Server>, Path(id): Path<String>, uri: Uri) -> Result<Response> {
    server.after_waiting(&id, patience_in(&uri)?).await
}

pub(super) async fn list(State(server): State<Server>, uri: Uri) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Query {
        status: Option<JobStatus>,
        limit: Option<usize>,
        cursor: Option<String>,
    }
    let Query { status, limit, cursor } = query_of(&uri)?;
    let limit = limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=MAX_PAGE).contains(&limit) {
        return Err(Reason::Malformed.because(format!("`limit` must be from 1 to {MAX_PAGE}")));
    }
    let before = cursor.filter(|cursor| !cursor.is_empty());
    let listing = server.jobs.list(&Filter { status, before, limit, ..Filter::default() }).await?;
    let runs: Value = listing.jobs.iter().map(Job::to_json).collect();
    Ok(json_reply(&json!({ "runs": runs, "next_cursor": listing.next })))
}

pub(super) async fn events(
    State(server): State<Server>,
    Path(id): Path<String>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Query {
        after: Option<u64>,
    }
    let no_number = || Reason::Malformed.because("`Last-Event-ID` must be the `id` of an event");
    let last_seen = headers.get("last-event-id").filter(|id| !id.is_empty());
    let last_seen =
        last_seen.map(|id| id.to_str().ok().and_then(|id| id.parse().ok()).ok_or_else(no_number)).transpose()?;
    // A browser that connects again sends the header, and the same query as at first.
    let after = last_seen.or(query_of::<Query>(&uri)?.after).unwrap_or_default();
    let Some(feed) = server.jobs.watch(&id, after).await? else { return Ok(StatusCode::NO_CONTENT.into_response()) };
    Ok(event_stream(feed.map(|Notice { number, event }| {
        let id = number.map(|number| format!("id: {number}\n")).unwrap_or_default();
        format!("{id}data: {}\n\n", published_line(&event))
    })))
}

pub(super) async fn answer(State(server): State<Server>, Path(id): Path<String>, request: Request) -> Result<Response> {
    let patience = patience_in(request.uri())?;
    let verdict = body_of::<WrittenVerdict>(request).await?.read(None)?;
    server.jobs.answer(&id, vec![verdict]).await?;
    server.after_waiting(&id, patience).await
}

pub(super) async fn cancel(State(server): State<Server>, Path(id): Path<String>, uri: Uri) -> Result<Response> {
    let patience = patience_in(&uri)?;
    server.jobs.cancel(&id).await?;
    server.after_waiting(&id, patience).await
}

pub(super) async fn resume(State(server): State<Server>, Path(id): Path<String>, uri: Uri) -> Result<Response> {
    let patience = patience_in(&uri)?;
    server.jobs.resume(&id).await?;
    server.after_waiting(&id, patience).await
}
