//! The agent's card. One document serves the clients of 1.0 and of 0.3, since each passes over the other's fields.

use axum::extract::State;
use axum::response::Response;
use serde_json::json;

use crate::http::Server;
use crate::http::exchange::json_reply;
use crate::http::guard::Base;

pub async fn card(State(Server { jobs, guard, .. }): State<Server>, base: Base) -> Response {
    let (name, description) = (&jobs.profile.name, jobs.profile.secrets.scrub(&jobs.profile.description));
    let url = format!("{}/a2a", base.url);
    let interfaces =
        ["1.0", "0.3"].map(|version| json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": version }));
    let modes = ["text/plain", "application/json"];
    let mut card = json!({
        "name": name,
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "capabilities": { "streaming": true, "pushNotifications": false },
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
        "skills": [{ "id": name, "name": name, "description": description, "tags": ["crew"] }],
        "supportedInterfaces": interfaces,
        "url": url,
        "preferredTransport": "JSONRPC",
        "protocolVersion": "0.3.0",
    });
    if guard.token.is_some() {
        let scheme = json!({ "httpAuthSecurityScheme": { "scheme": "bearer" }, "type": "http", "scheme": "bearer" });
        card["securitySchemes"] = json!({ "bearer": scheme });
        card["securityRequirements"] = json!([{ "schemes": { "bearer": {} } }]);
        card["security"] = json!([{ "bearer": [] }]);
    }
    json_reply(&card)
}
