//! Every message from a server passes through here, whatever its transport.
//!
//! rmcp fails a whole list for one tool that it cannot read, so such tools are mended first.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crewcore::base::json;
use crewcore::base::secrets::Secrets;
use crewcore::lock;
use rmcp::ErrorData;
use rmcp::model::{CustomResult, ErrorCode, RequestId, ServerJsonRpcMessage, ServerResult, Tool};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::router::Router;

/// Marks the error that stands in for a reply that never came or could not be read.
pub(crate) const LOST_REPLY: ErrorCode = ErrorCode(-31999);
/// Each request of a server's is held until it is answered, so those past this rate, or this size, are dropped.
const MAX_REQUESTS_A_SECOND: u32 = 200;
const MAX_REQUEST_BYTES_A_SECOND: usize = 16 * 1024 * 1024;
const MAX_ID_BYTES: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct Inbox {
    pub router: Router,
    /// OAuth tokens, which unlike a run's other secrets are not known when it starts.
    pub tokens: Arc<Mutex<Secrets>>,
    revision: Arc<AtomicU64>,
    /// When this second began, and the requests and their bytes in it.
    requests: Arc<Mutex<Option<(Instant, u32, usize)>>>,
}

impl Inbox {
    pub fn new(is_shared: bool) -> Self {
        Self { router: Router::new(is_shared), ..Self::default() }
    }

    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::SeqCst)
    }

    /// The tools may have changed.
    pub fn note_change(&self) {
        self.revision.fetch_add(1, Ordering::SeqCst);
    }

    /// The message in `text`, or `None` if it is a banner, stray JSON or a notice that is dealt with here.
    pub fn read(&self, text: &str) -> Option<ServerJsonRpcMessage> {
        let text = lock(&self.tokens).scrub(text);
        let text = &*json::without_lone_surrogates(&text);
        let mut message: Value = match serde_json::from_str(text) {
            Ok(message) => message,
            Err(error) => return unreadable(text, &error),
        };
        message.get("jsonrpc")?;
        if message["result"]["structuredContent"].is_object() {
            message = json::parse(text).unwrap_or(message);
        }
        // Notices are taken here and not in a handler, so that one sent before a result is seen before it.
        match (message["method"].as_str(), message.get("id")) {
            (Some(_), Some(id)) if !self.admits_request(id, text.len()) => return None,
            (Some(_), Some(_)) | (None, _) => {}
            (Some("notifications/cancelled" | "notifications/subscriptions/acknowledged"), _) => {}
            (Some(notice), None) => {
                match notice {
                    "notifications/tools/list_changed" => self.note_change(),
                    "notifications/progress" => self.router.progress(&message["params"]),
                    "notifications/message" => self.router.log(&message["params"]),
                    _ => {}
                }
                return None;
            }
        }
        // We read a tool's result ourselves, and trying it against each of rmcp's types takes longer than the call.
        if let (true, Ok(id)) = (message["result"]["content"].is_array(), RequestId::deserialize(&message["id"])) {
            let result = ServerResult::CustomResult(CustomResult::new(message["result"].take()));
            return Some(ServerJsonRpcMessage::response(result, id));
        }
        message.pointer_mut("/result/tools").and_then(Value::as_array_mut).into_iter().flatten().for_each(mend_tool);
        serde_json::from_value(message).map_or_else(|error| unreadable(text, &error), Some)
    }

    fn admits_request(&self, id: &Value, size: usize) -> bool {
        let mut window = lock(&self.requests);
        window.take_if(|(began, ..)| began.elapsed() > Duration::from_secs(1));
        let (_, count, bytes) = window.get_or_insert((Instant::now(), 0, 0));
        *count = count.saturating_add(1);
        *bytes = bytes.saturating_add(size);
        *count <= MAX_REQUESTS_A_SECOND
            && *bytes <= MAX_REQUEST_BYTES_A_SECOND
            && id.as_str().is_none_or(|id| id.len() <= MAX_ID_BYTES)
    }
}

pub(crate) fn lost_reply(id: RequestId, reason: String) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(ErrorData::new(LOST_REPLY, reason, None), Some(id))
}

/// A reply that cannot be read must still end its call, which would otherwise wait out its timeout.
fn unreadable(text: &str, error: &serde_json::Error) -> Option<ServerJsonRpcMessage> {
    #[derive(Deserialize)]
    struct Envelope {
        #[serde(rename = "jsonrpc")]
        _version: IgnoredAny,
        id: RequestId,
        method: Option<IgnoredAny>,
    }
    let reply = serde_json::from_str::<Envelope>(text).ok().filter(|envelope| envelope.method.is_none())?;
    Some(lost_reply(reply.id, format!("its answer could not be read ({error})")))
}

fn mend_tool(tool: &mut Value) {
    if Tool::deserialize(&*tool).is_err() {
        let schema = match &tool["inputSchema"] {
            Value::Null => json!({ "type": "object" }),
            Value::Object(_) => tool["inputSchema"].clone(),
            // Readable, and then skipped with a warning like any schema that is not an object's.
            _ => json!({ "type": "null" }),
        };
        let name = tool["name"].as_str().unwrap_or_default();
        let annotations = tool["annotations"]["readOnlyHint"].as_bool().map(|hint| json!({ "readOnlyHint": hint }));
        *tool = json!({ "name": name, "description": tool["description"].as_str(), "inputSchema": schema, "annotations": annotations });
    }
}
