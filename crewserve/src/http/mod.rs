//! The routes. Each protocol is one file, which only translates to and from the job layer.

mod a2a;
mod ag_ui;
mod crewai;
mod exchange;
mod guard;
mod messages;
mod openai;
mod page;
mod runs;
mod sessions;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use futures::future::BoxFuture;
use serde_json::json;

pub use guard::Guard;

use self::exchange::json_reply;
use crate::{Jobs, Reason, Result};

/// Renders the page of the run with this id.
pub type Tracer = Arc<dyn Fn(String) -> BoxFuture<'static, Result<String>> + Send + Sync>;

#[derive(Clone)]
struct Server {
    jobs: Jobs,
    guard: Arc<Guard>,
    tracer: Tracer,
}

/// `more` has routes of the caller's own, which get the same guards.
pub fn router(jobs: Jobs, guard: Guard, tracer: Tracer, more: Router) -> Router {
    let server = Server { jobs, guard: Arc::new(guard), tracer };
    let holding_data = Router::new()
        .route("/v1/info", get(runs::info))
        .route("/v1/runs", post(runs::start).get(runs::list))
        .route("/v1/runs/{id}", get(runs::get))
        .route("/v1/runs/{id}/events", get(runs::events))
        .route("/v1/runs/{id}/answers", post(runs::answer))
        .route("/v1/runs/{id}/cancel", post(runs::cancel))
        .route("/v1/runs/{id}/resume", post(runs::resume))
        .route("/v1/runs/{id}/trace", get(page::trace))
        .route("/v1/sessions", post(sessions::create))
        .route("/v1/sessions/{id}", get(sessions::get).delete(sessions::delete))
        .route("/v1/sessions/{id}/messages", post(sessions::say))
        .route("/v1/openapi.json", get(page::openapi))
        .route("/openapi.json", get(page::openapi))
        .route("/v1/models", get(openai::models))
        .route("/v1/chat/completions", post(openai::complete))
        .route("/inputs", get(crewai::inputs))
        .route("/kickoff", post(crewai::kickoff))
        .route("/status/{id}", get(crewai::status))
        .route("/{id}/status", get(crewai::status))
        .route("/resume", post(crewai::resume))
        .route("/a2a", post(a2a::call))
        .route("/agui", post(ag_ui::run))
        .method_not_allowed_fallback(async || Reason::WrongMethod.because("this route does not take that method"))
        .with_state(server.clone())
        .merge(more)
        .route_layer(from_fn_with_state(server.guard.clone(), guard::check_token));
    Router::new()
        .route("/", get(page::shell))
        .route("/health", get(async || json_reply(&json!({ "status": "ok" }))))
        .route("/.well-known/agent-card.json", get(a2a::card))
        .with_state(server.clone())
        .merge(holding_data)
        .fallback(async || Reason::NotFound.because("there is no such route; /v1/openapi.json lists ours"))
        .layer(from_fn_with_state(server.guard, guard::check_host_and_origin))
}
