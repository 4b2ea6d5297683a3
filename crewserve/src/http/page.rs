//! What is served for people to read: the page, a run's trace, and the OpenAPI document.

use axum::extract::{Path, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY};
use axum::response::{Html, IntoResponse, Response};
use crewcore::load::parse_yaml;
use serde_json::json;

use super::Server;
use super::exchange::json_reply;
use super::guard::Base;
use crate::{Refusal, Result};

/// One script, in the order in which its parts need each other.
const SCRIPT: &str = concat!(
    include_str!("../../page/dom.js"),
    include_str!("../../page/api.js"),
    include_str!("../../page/forms.js"),
    include_str!("../../page/questions.js"),
    include_str!("../../page/runs.js"),
    include_str!("../../page/chat.js"),
    include_str!("../../page/main.js"),
);

/// It holds no data, and its policy lets it run only its own script and reach only this server.
pub(super) async fn shell() -> Response {
    let nonce = uuid::Uuid::new_v4().simple();
    let (html, style) = (include_str!("../../page/index.html"), include_str!("../../page/style.css"));
    let page =
        format!("{html}<style>{style}</style>\n<script type=\"module\" nonce=\"{nonce}\">{SCRIPT}</script>\n</html>\n");
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    ([(CONTENT_SECURITY_POLICY, policy)], Html(page)).into_response()
}

pub(super) async fn trace(State(server): State<Server>, Path(id): Path<String>) -> Result<Response> {
    server.jobs.last_event(&id).await?;
    Ok(([(CACHE_CONTROL, "no-store")], Html((server.tracer)(id).await?)).into_response())
}

pub(super) async fn openapi(State(Server { jobs, guard, .. }): State<Server>, base: Base) -> Result<Response> {
    let mut document =
        parse_yaml("openapi.yaml", include_str!("openapi.yaml")).map_err(Refusal::unavailable)?.to_data();
    let profile = &jobs.profile;
    document["info"] =
        json!({ "title": profile.name, "description": profile.description, "version": env!("CARGO_PKG_VERSION") });
    document["servers"] = json!([{ "url": base.url }]);
    // Its own references start from its own root, which is now within the document.
    let inputs = profile.inputs.to_string().replace(r##""$ref":"#"##, r##""$ref":"#/components/schemas/Inputs"##);
    document["components"]["schemas"]["Inputs"] = serde_json::from_str(&inputs).unwrap_or_default();
    if guard.token.is_some() {
        document["security"] = json!([{ "bearer": [] }]);
    }
    profile.secrets.scrub_json(&mut document);
    Ok(json_reply(&document))
}
