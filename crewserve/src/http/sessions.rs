//! Our own routes for chat.

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;

use super::Server;
use super::exchange::{body_of, idempotency_key, json_reply};
use super::guard::Base;
use super::runs::patience_in;
use crate::{Inputs, Order, Result};

pub(super) async fn create(State(server): State<Server>, base: Base, request: Request) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {}
    body_of::<Body>(request).await?;
    let id = server.jobs.new_session().await?;
    let location = [(LOCATION, format!("{}/v1/sessions/{id}", base.path))];
    Ok((StatusCode::CREATED, location, json_reply(&json!({ "id": id }))).into_response())
}

pub(super) async fn get(State(Server { jobs, .. }): State<Server>, Path(id): Path<String>) -> Result<Response> {
    let session = jobs.session(&id).await?;
    let kept = if jobs.profile.is_a_flow { "state" } else { "inputs" };
    Ok(json_reply(
        &json!({ "id": id, "messages": session.messages, kept: session.inputs, "run_id": session.open_turn() }),
    ))
}

pub(super) async fn delete(State(server): State<Server>, Path(id): Path<String>) -> Result<StatusCode> {
    server.jobs.delete_session(&id).await.map(|()| StatusCode::NO_CONTENT)
}

pub(super) async fn say(
    State(server): State<Server>,
    Path(id): Path<String>,
    base: Base,
    request: Request,
) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        text: String,
        inputs: Option<Inputs>,
        metadata: Option<Inputs>,
    }
    let (key, patience) = (idempotency_key(&request), patience_in(request.uri())?);
    let Body { text, inputs, metadata } = body_of(request).await?;
    server.jobs.session(&id).await?;
    let (inputs, metadata) = (inputs.unwrap_or_default(), metadata.unwrap_or_default());
    let order = Order { key, inputs, metadata, message: Some(text), session: Some(id), ..Order::default() };
    server.accept(order, patience, base).await
}
