//! Putting a question to the client's user, in the middle of a call.

use std::sync::{Arc, OnceLock};

use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, InputRequiredResult, ProtocolVersion};
use rmcp::service::{Peer, RequestContext};
use serde_json::{Value, json};

const KEY: &str = "question";

/// A state of each call.
#[derive(Clone)]
pub struct Asker {
    /// `None` if the client shows no forms.
    peer: Option<Peer<RoleServer>>,
    /// From revision 2026-07-28 a question ends the call, and the client calls again with the reply.
    ends_the_call: bool,
    pending: Arc<OnceLock<InputRequiredResult>>,
    earlier: Option<(String, Value)>,
}

impl Asker {
    pub(super) fn new(request: &CallToolRequestParams, context: &RequestContext<RoleServer>) -> Self {
        let offer = json!(context.client_capabilities())["elicitation"].take();
        let shows_forms = offer.is_object() && (offer.get("form").is_some() || offer.get("url").is_none());
        let reply = request.input_responses.as_ref().and_then(|replies| replies.get(KEY)).cloned();
        Self {
            peer: shows_forms.then(|| context.peer.clone()),
            ends_the_call: context
                .protocol_version()
                .is_some_and(|it| it.as_str() >= ProtocolVersion::V_2026_07_28.as_str()),
            pending: Arc::default(),
            earlier: request.request_state.clone().map(|state| (state, reply.unwrap_or_default())),
        }
    }

    /// If this call goes on from one that a question ended: that question's `state`, and the fields of any reply.
    pub fn earlier(&self) -> Option<(&str, Option<&Value>)> {
        self.earlier.as_ref().map(|(state, reply)| (state.as_str(), fields_of(reply)))
    }

    /// The fields of the form. With `None` the call should end: nobody answers, or the answer comes with the next call.
    pub async fn ask(&self, state: String, message: &str, schema: Value) -> Option<Value> {
        let peer = self.peer.as_ref()?;
        let params = json!({ "mode": "form", "message": message, "requestedSchema": schema });
        if self.ends_the_call {
            let request = serde_json::from_value(json!({ "method": "elicitation/create", "params": params })).ok()?;
            self.pending
                .get_or_init(|| InputRequiredResult::new(Some([(KEY.to_owned(), request)].into()), Some(state)));
            return None;
        }
        let reply = peer.create_elicitation(serde_json::from_value(params).ok()?).await.ok()?;
        fields_of(&json!(reply)).cloned()
    }

    pub(super) fn pending(&self) -> Option<InputRequiredResult> {
        self.pending.get().cloned()
    }
}

fn fields_of(reply: &Value) -> Option<&Value> {
    reply.get("content").filter(|_| reply["action"] == "accept")
}
