//! A scripted server of Chat Completions and Responses. It searches a request and does not parse it, so that it costs
//! next to nothing.
//!
//! In each conversation it asks for the files `0.txt`, `1.txt` and so on, and then says `answer N;`, where N is one more
//! than the last answer in the prompt. `PUT /script` sets how many, and `GET /tally` says what came since.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::{get, post, put};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Default, Deserialize)]
struct Script {
    calls: usize,
    delay_ms: u64,
    /// Those of each call, as JSON in which `$N` stands for its number.
    arguments: String,
    /// Part of the description of the tool to call. Each framework has its own name for it.
    tool: String,
}

/// Times are seconds since the epoch.
#[derive(Default, Clone, Serialize)]
struct Tally {
    requests: usize,
    bytes: usize,
    missing_results: usize,
    first_request: f64,
    last_request: f64,
    last_reply: f64,
}

#[derive(Default)]
struct Scene {
    script: Script,
    tally: Tally,
    tool_name: Option<String>,
}

type Shared = State<Arc<Mutex<Scene>>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let begin = async |scene: Shared, Json(script)| *scene.lock().unwrap() = Scene { script, ..Scene::default() };
    let app = Router::new()
        .route("/v1/chat/completions", post(complete))
        .route("/v1/responses", post(respond))
        .route("/script", put(begin))
        .route("/tally", get(async |scene: Shared| Json(scene.lock().unwrap().tally.clone())))
        .layer(DefaultBodyLimit::disable())
        .with_state(Arc::default());
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    println!("http://{}", socket.local_addr()?);
    Ok(axum::serve(socket.listen(65_535)?.tap_io(|stream| stream.set_nodelay(true).unwrap()), app).await?)
}

/// `result_mark` stands once in each result of a call.
async fn next_message(scene: Shared, body: &[u8], result_mark: &[u8]) -> Value {
    let (message, delay) = scene.lock().unwrap().hear(body, result_mark);
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    scene.lock().unwrap().tally.last_reply = now();
    message
}

async fn respond(scene: Shared, body: Bytes) -> impl IntoResponse {
    let message = next_message(scene, &body, br#""function_call_output""#).await;
    let item = match message["tool_calls"].get(0) {
        Some(call) => json!({
            "type": "function_call", "call_id": call["id"],
            "name": call["function"]["name"], "arguments": call["function"]["arguments"],
        }),
        None => json!({ "type": "message", "content": [{ "type": "output_text", "text": message["content"] }] }),
    };
    let usage = json!({ "input_tokens": 10, "output_tokens": 5, "total_tokens": 15 });
    let done = json!({ "type": "response.output_item.done", "item": item });
    let completed = json!({ "type": "response.completed", "response": { "output": [item], "usage": usage } });
    ([(CONTENT_TYPE, "text/event-stream")], format!("data: {done}\n\ndata: {completed}\n\n"))
}

async fn complete(scene: Shared, body: Bytes) -> impl IntoResponse {
    let message = next_message(scene, &body, br#""tool_call_id""#).await;
    let is_streamed = memmem::find(&body, br#""stream":true"#).is_some();
    let (object, key) = if is_streamed { ("chat.completion.chunk", "delta") } else { ("chat.completion", "message") };
    let finish_reason = if message["tool_calls"].is_null() { "stop" } else { "tool_calls" };
    let reply = json!({
        "id": "scripted", "object": object, "created": 1, "model": "scripted",
        "choices": [{ "index": 0, key: message, "finish_reason": finish_reason }],
        "usage": { "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 },
    });
    match is_streamed {
        true => ([(CONTENT_TYPE, "text/event-stream")], format!("data: {reply}\n\ndata: [DONE]\n\n")),
        false => ([(CONTENT_TYPE, "application/json")], reply.to_string()),
    }
}

impl Scene {
    fn hear(&mut self, body: &[u8], result_mark: &[u8]) -> (Value, Duration) {
        let Self { script, tally, tool_name } = self;
        (tally.requests, tally.bytes, tally.last_request) = (tally.requests + 1, tally.bytes + body.len(), now());
        if tally.requests == 1 {
            tally.first_request = tally.last_request;
        }
        let done = memmem::find_iter(body, result_mark).count();
        let has_result = |number| memmem::rfind(body, format!("contents of {number};").as_bytes()).is_some();
        tally.missing_results += usize::from(done > 0 && !has_result(done - 1));
        let message = if done < script.calls {
            let name = tool_name.get_or_insert_with(|| name_of(&script.tool, body).unwrap_or_default());
            let arguments = script.arguments.replace("$N", &done.to_string());
            let function = json!({ "name": name, "arguments": arguments });
            let call = json!({ "index": 0, "id": format!("call_{done}"), "type": "function", "function": function });
            json!({ "role": "assistant", "content": null, "tool_calls": [call] })
        } else {
            json!({ "role": "assistant", "content": format!("answer {};", last_answer(body) + 1) })
        };
        (message, Duration::from_millis(script.delay_ms))
    }
}

fn name_of(description: &str, body: &[u8]) -> Option<String> {
    let request: Value = serde_json::from_slice(body).ok()?;
    let mut tools = request["tools"].as_array()?.iter().map(|tool| tool.get("function").unwrap_or(tool));
    let tool = tools.find(|tool| tool["description"].as_str().is_some_and(|text| text.contains(description)))?;
    Some(tool["name"].as_str()?.to_owned())
}

fn last_answer(body: &[u8]) -> usize {
    let number_at = |at: usize| str::from_utf8(body[at..].split(|byte| *byte == b';').next()?).ok()?.parse().ok();
    memmem::find_iter(body, b"answer ").filter_map(|at| number_at(at + "answer ".len())).max().unwrap_or(0)
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}
