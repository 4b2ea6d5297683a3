//! What the fake MCP server answers, on any transport.
//!
//! Its settings are JSON: `tools` (names, or whole declarations) replaces its list; `page_size` and `endless` page it;
//! `label` marks its answers; `mute` makes it answer nothing; `log` is a file to note starts, lists and calls in,
//! with `logs_arguments` those of calls too; `modern` makes it speak revision 2026-07-28 alone; `instructions` are those of
//! its handshake.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Barrier, oneshot};

const TOOLS: &[&str] = &["echo", "count", "sleep", "meet", "env", "raw", "repeat", "grow", "die"];

pub(crate) struct FakeServer {
    pub settings: Value,
    tools: Mutex<Vec<Value>>,
    count: AtomicUsize,
    meeting: Barrier,
    /// Its own requests that have not been answered, by id.
    awaited: Mutex<BTreeMap<String, oneshot::Sender<Value>>>,
}

impl FakeServer {
    pub fn new(settings: Value) -> Self {
        let listed =
            settings["tools"].as_array().cloned().unwrap_or_else(|| TOOLS.iter().map(|name| json!(name)).collect());
        Self {
            settings,
            tools: Mutex::new(listed),
            count: AtomicUsize::new(0),
            meeting: Barrier::new(2),
            awaited: Mutex::default(),
        }
    }

    pub fn log(&self, line: &str) {
        if let Some(path) = self.settings["log"].as_str() {
            let file = OpenOptions::new().create(true).append(true).open(path);
            drop(file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())));
        }
    }

    /// Sends to `out` whatever `message` leads to.
    pub async fn answer(&self, message: &Value, out: &UnboundedSender<Value>) {
        let params = &message["params"];
        let (id, method) = match (message.get("id"), message["method"].as_str()) {
            (Some(id), Some(method)) => (id, method),
            (Some(id), None) => {
                return drop(
                    self.awaited.lock().unwrap().remove(&id.to_string()).map(|asker| asker.send(message.clone())),
                );
            }
            (None, method) => return self.log(method.unwrap_or_default()),
        };
        let is_modern = self.settings["modern"] == true;
        let capabilities = json!({ "tools": { "listChanged": !is_modern }, "resources": {}, "prompts": {} });
        let result = match method {
            _ if self.settings["mute"] == true => std::future::pending().await,
            "initialize" if !is_modern => {
                self.log(&format!("capabilities {}", params["capabilities"]));
                json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "instructions": self.settings["instructions"], "serverInfo": { "name": "fake", "version": "1" } })
            }
            "server/discover" if is_modern => json!({
                "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private",
            }),
            "server/discover" => std::future::pending().await,
            "tools/list" => self.page(params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap())),
            "tools/call" if params["name"] == "hang_up" => return,
            "tools/call" if params["name"] == "orphan" => {
                let error = json!({ "code": -32600, "message": "cannot read that" });
                return drop(out.send(json!({ "jsonrpc": "2.0", "id": null, "error": error })));
            }
            "tools/call" => match self.converse(params, out).await {
                Some(result) => result,
                None => self.call(params["name"].as_str().unwrap(), &params["arguments"]).await,
            },
            "resources/list" => json!({ "resources": [{ "uri": "note://today", "name": "Today" }] }),
            "resources/templates/list" => {
                json!({ "resourceTemplates": [{ "uriTemplate": "note://{day}", "name": "A day" }] })
            }
            "resources/read" if params["uri"].as_str().is_some_and(|uri| uri.starts_with("note:")) => {
                json!({ "contents": [{ "uri": params["uri"], "text": format!("Text of {}", params["uri"].as_str().unwrap()) }] })
            }
            "prompts/get" if params["name"] == "greet" => {
                json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": format!("Greet {}", params["arguments"]["who"]) } }] })
            }
            _ => {
                return drop(out.send(
                    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "no such thing" } }),
                ));
            }
        };
        if params["name"] == "grow" {
            drop(out.send(json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed" })));
        }
        drop(out.send(json!({ "jsonrpc": "2.0", "id": id, "result": result })));
    }

    /// The tools that send something before their result.
    async fn converse(&self, params: &Value, out: &UnboundedSender<Value>) -> Option<Value> {
        let arguments = &params["arguments"];
        let notify = |method: &str, params: Value| {
            drop(out.send(json!({ "jsonrpc": "2.0", "method": method, "params": params })))
        };
        let text = match params["name"].as_str()? {
            "work" => {
                for step in 1..=arguments["steps"].as_u64()? {
                    let token = &params["_meta"]["progressToken"];
                    notify(
                        "notifications/progress",
                        json!({ "progressToken": token, "progress": step, "total": arguments["steps"] }),
                    );
                    notify("notifications/message", json!({ "level": "warning", "data": arguments["say"] }));
                    if let Some(pause) = arguments["ms"].as_u64() {
                        tokio::time::sleep(Duration::from_millis(pause)).await;
                    }
                }
                "worked".to_owned()
            }
            // With `forever`, it is never satisfied.
            "ask" if self.settings["modern"] == true => {
                match params.get("inputResponses").filter(|_| arguments["forever"] != true) {
                    Some(answers) => answers["it"].to_string(),
                    None => {
                        let request = json!({ "method": arguments["method"], "params": arguments["params"] });
                        return Some(json!({ "resultType": "input_required", "inputRequests": { "it": request } }));
                    }
                }
            }
            "ask" => {
                let (id, (asker, answer)) =
                    (json!(format!("ask{}", self.count.fetch_add(1, Ordering::SeqCst))), oneshot::channel());
                self.awaited.lock().unwrap().insert(id.to_string(), asker);
                drop(out.send(
                    json!({ "jsonrpc": "2.0", "id": id, "method": arguments["method"], "params": arguments["params"] }),
                ));
                let answer = answer.await.ok()?;
                answer.get("result").unwrap_or(&answer["error"]["message"]).to_string()
            }
            _ => return None,
        };
        Some(json!({ "content": [{ "type": "text", "text": text }] }))
    }

    fn page(&self, start: usize) -> Value {
        self.log("list");
        let tools = self.tools.lock().unwrap();
        let end =
            self.settings["page_size"].as_u64().map_or(tools.len(), |size| tools.len().min(start + size as usize));
        let declare = |tool: &Value| match tool.as_str() {
            Some(name) => {
                json!({ "name": name, "description": format!("The {name} tool."), "inputSchema": { "type": "object" } })
            }
            None => tool.clone(),
        };
        let next = if end < tools.len() { Some(end) } else { (self.settings["endless"] == true).then_some(0) };
        json!({ "tools": tools[start..end].iter().map(declare).collect::<Value>(), "nextCursor": next.map(|at| at.to_string()) })
    }

    async fn call(&self, name: &str, arguments: &Value) -> Value {
        let shown = if self.settings["logs_arguments"] == true { format!(" {arguments}") } else { String::new() };
        self.log(&format!("call {name}{shown}"));
        let number = |key: &str| arguments[key].as_u64().unwrap_or_default();
        let text = match name {
            "echo" => arguments.to_string(),
            "count" => (self.count.fetch_add(1, Ordering::SeqCst) + 1).to_string(),
            "env" => std::env::var(arguments["name"].as_str().unwrap()).unwrap_or_else(|_| "unset".to_owned()),
            "raw" => return arguments["result"].clone(),
            "repeat" => arguments["text"].as_str().unwrap().repeat(number("times") as usize),
            // `meet` returns only once two calls are in it together.
            "sleep" | "meet" => {
                if name == "meet" {
                    self.meeting.wait().await;
                }
                tokio::time::sleep(Duration::from_millis(number("ms"))).await;
                format!("slept {}", number("ms"))
            }
            "grow" => {
                self.tools.lock().unwrap().extend([json!("late"), json!("delete_late")]);
                "grown".to_owned()
            }
            "die" => {
                eprintln!("fatal: out of cheese");
                std::process::exit(7)
            }
            _ => {
                if arguments.get("ms").is_some() {
                    tokio::time::sleep(Duration::from_millis(number("ms"))).await;
                }
                format!("{} ran {name} with {arguments}", self.settings["label"].as_str().unwrap_or("fake"))
            }
        };
        json!({ "content": [{ "type": "text", "text": text }] })
    }
}
