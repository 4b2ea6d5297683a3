//! An agent that speaks A2A 1.0 or 0.3 over JSON-RPC, as one tool.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::base::json;
use crewcore::base::text::excerpt;
use crewcore::prompts;
use crewcore::values::context::{DEPTH_KEY, Depth, RunContext};
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use crewhttp::{Clients, Fault};
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_DESCRIPTION_CHARS: usize = 2000;
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct RemoteAgent {
    client: Client,
    headers: HeaderMap,
    url: Url,
    /// Otherwise it speaks 0.3.
    speaks_1_0: bool,
    about: String,
}

impl RemoteAgent {
    /// Reads the card at `address`, or at its well-known place below that.
    pub async fn find(address: &Url, headers: &BTreeMap<String, String>, clients: &Clients) -> Result<Self, String> {
        let mut card_url = address.clone();
        if !address.path().ends_with(".json") {
            card_url.set_path(&format!("{}/.well-known/agent-card.json", address.path().trim_end_matches('/')));
        }
        let client = clients.for_url(address).map_err(|fault| fault.to_string())?;
        let headers = crewhttp::header_map(headers).map_err(|name| format!("the header `{name}` is not valid"))?;
        let card = json_of(client.get(card_url).headers(headers.clone())).await;
        let card = card.map_err(|reason| format!("its card cannot be read: {reason}; check its `endpoint`"))?;
        let (url, speaks_1_0) = interface_in(&card).ok_or("its card offers no JSON-RPC; check its `endpoint`")?;
        // The card is the other side's to write, and must not send our requests, or our keys, anywhere else.
        let Some(url) = address.join(url).ok().filter(|url| url.origin() == address.origin()) else {
            return Err(format!("its card leads to {}, on another host; make that its `endpoint`", excerpt(url, 200)));
        };
        let skills = items(&card["skills"]).map(|skill| &skill["description"]).filter(|it| **it != card["description"]);
        let about =
            Vec::from_iter([&card["name"], &card["description"]].into_iter().chain(skills).filter_map(Value::as_str));
        Ok(Self { client, headers, url, speaks_1_0, about: excerpt(&about.join("; "), MAX_DESCRIPTION_CHARS) })
    }

    async fn delegate(&self, arguments: &Value, depth: u64) -> Result<String, String> {
        let (role, part, no_waiting) = match self.speaks_1_0 {
            true => ("ROLE_USER", json!({ "text": arguments["message"] }), json!({ "returnImmediately": true })),
            false => ("user", json!({ "kind": "text", "text": arguments["message"] }), json!({ "blocking": false })),
        };
        let mut message = json!({ "messageId": uuid::Uuid::new_v4().to_string(), "role": role, "parts": [part] });
        if !self.speaks_1_0 {
            message["kind"] = "message".into();
        }
        if let Some(id) = arguments["task_id"].as_str().filter(|id| !id.is_empty()) {
            message["contextId"] =
                self.request(["GetTask", "tasks/get"], json!({ "id": id })).await?["contextId"].take();
            message["taskId"] = id.into();
        }
        // It is not waited for, so that we know the task's id and can cancel it.
        let params = json!({ "message": message, "configuration": no_waiting, "metadata": { DEPTH_KEY: depth } });
        let sent = self.request(["SendMessage", "message/send"], params).await?;
        let mut task = sent.get("task").or(sent.get("message")).unwrap_or(&sent).clone();
        if task.get("status").is_none() {
            return Ok(text_of(&task));
        }
        let mut unfinished = CancelOnDrop(Some((self.clone(), task["id"].clone())));
        let mut wait = FIRST_WAIT;
        while ["submitted", "working"].contains(&state_of(&task).as_str()) {
            tokio::time::sleep(wait).await;
            wait = (wait * 2).min(LONGEST_WAIT);
            task = self.request(["GetTask", "tasks/get"], json!({ "id": task["id"] })).await?;
        }
        unfinished.0 = None;
        outcome_of(&task)
    }

    /// `methods` are its names in 1.0 and in 0.3.
    async fn request(&self, methods: [&str; 2], params: Value) -> Result<Value, String> {
        let (method, version) = if self.speaks_1_0 { (methods[0], "1.0") } else { (methods[1], "0.3") };
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let request = self.client.post(self.url.clone()).headers(self.headers.clone()).header("A2A-Version", version);
        let mut reply = json_of(request.json(&body)).await?;
        match reply.get_mut("result") {
            Some(result) if result.is_object() => Ok(result.take()),
            _ => {
                Err(format!("the agent refused: {}", reply["error"]["message"].as_str().unwrap_or("it gave no result")))
            }
        }
    }
}

/// A call that timed out or was cancelled must not leave the other side at work.
struct CancelOnDrop(Option<(RemoteAgent, Value)>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(((agent, id), runtime)) = self.0.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn(async move { agent.request(["CancelTask", "tasks/cancel"], json!({ "id": id })).await });
        }
    }
}

async fn json_of(request: RequestBuilder) -> Result<Value, String> {
    let response = request.send().await.map_err(|error| Fault::from(error).to_string())?;
    let status = response.status();
    let body = crewhttp::read_body(response, MAX_REPLY_BYTES).await.map_err(|fault| fault.to_string())?;
    match json::parse(&String::from_utf8_lossy(&body)) {
        Ok(reply) if status.is_success() && reply.is_object() => Ok(reply),
        _ if status.is_success() => Err("the reply is no JSON object".to_owned()),
        _ => Err(format!("the reply was HTTP {status}")),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The URL for JSON-RPC, and whether it speaks 1.0.
fn interface_in(card: &Value) -> Option<(&str, bool)> {
    let is_1_0 = |it: &Value| it["protocolVersion"].as_str().is_some_and(|version| version.starts_with("1."));
    let listed = items(&card["supportedInterfaces"]).filter(|it| it["protocolBinding"] == "JSONRPC");
    let preferred = Some(card).filter(|card| card.get("preferredTransport").is_none_or(|it| it == "JSONRPC"));
    let additional = items(&card["additionalInterfaces"]).filter(|it| it["transport"] == "JSONRPC");
    let mut all =
        listed.map(|it| (it, is_1_0(it))).chain(preferred.into_iter().chain(additional).map(|it| (it, false)));
    all.find_map(|(interface, is_1_0)| Some((interface["url"].as_str()?, is_1_0)))
}

/// As 0.3 spells it.
fn state_of(task: &Value) -> String {
    task["status"]["state"]
        .as_str()
        .unwrap_or_default()
        .trim_start_matches("TASK_STATE_")
        .to_lowercase()
        .replace('_', "-")
}

/// Of a message or an artifact. Its data is taken only if it has no text, which mostly says the same.
fn text_of(holder: &Value) -> String {
    let texts = Vec::from_iter(items(&holder["parts"]).filter_map(|part| part["text"].as_str()));
    let data = || items(&holder["parts"]).filter_map(|part| part.get("data")).map(json::to_text).collect::<Vec<_>>();
    if texts.is_empty() { data().join("\n") } else { texts.concat() }
}

fn outcome_of(task: &Value) -> Result<String, String> {
    let said = text_of(&task["status"]["message"]);
    match state_of(task).as_str() {
        "completed" => {
            let last_reply = items(&task["history"])
                .filter(|it| ["agent", "ROLE_AGENT"].iter().any(|role| it["role"] == *role))
                .last();
            let artifacts = Vec::from_iter(items(&task["artifacts"]).map(text_of)).join("\n\n");
            let answers = [artifacts, said, last_reply.map(text_of).unwrap_or_default()];
            Ok(answers.into_iter().find(|answer| !answer.trim().is_empty()).unwrap_or_default())
        }
        "input-required" => Ok(prompts::remote_agent_asks(task["id"].as_str().unwrap_or_default(), &said)),
        state => Err(format!("the agent did not finish; its task is `{}`: {said}", excerpt(state, 40))),
    }
}

#[async_trait]
impl Toolset for RemoteAgent {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        Ok(vec![prompts::remote_agent_tool(&self.about)])
    }

    async fn call(&self, _: &str, mut arguments: Value, context: &RunContext) -> ToolResult {
        if let Err(fault) = super::check_arguments(&mut arguments, &prompts::remote_agent_tool("")) {
            return ToolResult::error(fault);
        }
        let depth = context.state::<Depth>().map_or(0, |depth| depth.0);
        self.delegate(&arguments, depth).await.map_or_else(ToolResult::error, ToolResult::success)
    }
}
