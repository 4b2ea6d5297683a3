//! A model provider on loopback that follows a script. It serves as any other HTTP server too.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::response::Response;
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::loopback::{Request, serve};

/// One HTTP response.
#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    chunks: Vec<Vec<u8>>,
    hangs: bool,
    delay: Option<Duration>,
    pace: Option<Duration>,
}

impl Reply {
    pub fn raw(status: u16, media_type: &str, chunks: impl IntoIterator<Item = String>) -> Self {
        let chunks = chunks.into_iter().map(String::into_bytes).collect();
        Self {
            status,
            headers: vec![("content-type", media_type.to_owned())],
            chunks,
            hangs: false,
            delay: None,
            pace: None,
        }
    }

    pub fn bytes(media_type: &str, body: Vec<u8>) -> Self {
        Self { chunks: vec![body], ..Self::raw(200, media_type, []) }
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::raw(status, "application/json", [body.to_string()])
    }

    /// An event stream with each value as one event's data.
    pub fn events(frames: impl IntoIterator<Item = Value>) -> Self {
        let event =
            |frame: Value| format!("data: {}\n\n", frame.as_str().map_or_else(|| frame.to_string(), str::to_owned));
        Self::raw(200, "text/event-stream", frames.into_iter().map(event))
    }

    /// Amazon's binary stream of events, each given by its type. One whose type ends in `Exception` is an error.
    pub fn amazon_events<'a>(events: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let header = |name: &str, value: &str| {
            [&[name.len() as u8], name.as_bytes(), &[7], &(value.len() as u16).to_be_bytes(), value.as_bytes()].concat()
        };
        let checked = |bytes: Vec<u8>| [&bytes[..], &crc32fast::hash(&bytes).to_be_bytes()].concat();
        let message = |(name, payload): (&str, Value)| {
            let kind = if name.ends_with("Exception") { "exception" } else { "event" };
            let headers = [header(":message-type", kind), header(&format!(":{kind}-type"), name)].concat();
            let payload = payload.to_string().into_bytes();
            let lengths =
                [16 + headers.len() + payload.len(), headers.len()].map(|length| (length as u32).to_be_bytes());
            checked([checked(lengths.concat()), headers, payload].concat())
        };
        Self::bytes("application/vnd.amazon.eventstream", events.into_iter().flat_map(message).collect())
    }

    /// A Chat Completions stream that used 10 tokens of prompt and wrote 5.
    pub fn deltas(deltas: impl IntoIterator<Item = Value>, finish_reason: Option<&str>) -> Self {
        let ending = [
            json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish_reason }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 } }),
            json!("[DONE]"),
        ];
        Self::events(
            deltas.into_iter().map(|delta| json!({ "choices": [{ "index": 0, "delta": delta }] })).chain(ending),
        )
    }

    pub fn say(text: &str) -> Self {
        Self::deltas(text.split_inclusive(' ').map(|word| json!({ "content": word })), Some("stop"))
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::calls([(tool, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let delta = |(index, (name, arguments)): (usize, (&str, Value))| {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            json!({ "tool_calls": [{ "index": index, "id": format!("id{index}"), "type": "function", "function": function }] })
        };
        Self::deltas(calls.into_iter().enumerate().map(delta), Some("tool_calls"))
    }

    pub fn refusal(status: u16, reason: &str) -> Self {
        Self::json(status, json!({ "error": { "message": reason } }))
    }

    /// A stream that never ends.
    pub fn hang() -> Self {
        Self { hangs: true, ..Self::events([]) }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay: Some(delay), ..self }
    }

    /// With a pause before each chunk.
    pub fn paced(self, pause: Duration) -> Self {
        Self { pace: Some(pause), ..self }
    }

    pub fn byte_by_byte(self) -> Self {
        Self { chunks: self.chunks.concat().into_iter().map(|byte| vec![byte]).collect(), ..self }
    }

    fn into_response(self) -> Response {
        let sent = stream::iter(self.chunks).then(move |chunk| async move {
            if let Some(pause) = self.pace {
                tokio::time::sleep(pause).await;
            }
            // Without it, chunks that are ready together leave in one write.
            tokio::task::yield_now().await;
            Ok::<_, Infallible>(chunk)
        });
        let body = Body::from_stream(sent.chain(stream::pending().take(usize::from(self.hangs))));
        let response =
            self.headers.into_iter().fold(Response::builder(), |response, (name, value)| response.header(name, value));
        response.status(self.status).body(body).unwrap()
    }
}

pub struct MockModel {
    pub origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl MockModel {
    /// Gives `replies` in order, and then refuses.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(replies.into_iter().collect::<VecDeque<_>>());
        Self::answering(move |_| {
            replies.lock().unwrap().pop_front().unwrap_or_else(|| Reply::refusal(400, "the script has ended"))
        })
    }

    pub fn answering(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let (answer, requests) = (Arc::new(answer), Arc::<Mutex<Vec<_>>>::default());
        let seen = requests.clone();
        let origin = serve(Router::new().fallback(move |request: axum::extract::Request| async move {
            let request = Request::read(request).await;
            let reply = answer(&request);
            seen.lock().unwrap().push(request);
            if let Some(delay) = reply.delay {
                tokio::time::sleep(delay).await;
            }
            reply.into_response()
        }));
        Self { origin, requests }
    }

    /// The variables that make it the model of a crew that names none.
    pub fn variables(&self) -> [(&'static str, String); 2] {
        [("MODEL", "openai/mock".to_owned()), ("OPENAI_BASE_URL", format!("{}/v1", self.origin))]
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn request(&self, index: usize) -> Request {
        self.requests.lock().unwrap()[index].clone()
    }

    pub fn last(&self) -> Request {
        self.requests.lock().unwrap().last().expect("the model had no request").clone()
    }
}
