//! The requests that crewkit makes, with no timeouts, retries, checks or events.

use anyhow::{Context, Result};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};
use tokio::process::Child;

use crate::{Job, PERSONA};

pub struct Floor {
    url: String,
    http: reqwest::Client,
    server: Option<(Child, RunningService<RoleClient, ()>)>,
    tools: Vec<Value>,
}

impl Floor {
    pub async fn open(job: &Job) -> Result<Self> {
        let (mut server, mut tools) = (None, Vec::new());
        if let Some((child, pipes)) = job.start_server()? {
            let client = ().serve(pipes).await?;
            for tool in client.list_all_tools().await? {
                let function =
                    json!({ "name": tool.name, "description": tool.description, "parameters": tool.input_schema });
                tools.push(json!({ "type": "function", "function": function }));
            }
            server = Some((child, client));
        }
        Ok(Self { url: format!("{}/chat/completions", job.base_url), http: reqwest::Client::new(), server, tools })
    }

    pub fn request(&self, prompt: &str) -> Value {
        let messages = json!([{ "role": "system", "content": PERSONA }, { "role": "user", "content": prompt }]);
        json!({
            "model": "scripted", "stream": true, "stream_options": { "include_usage": true },
            "tools": self.tools, "messages": messages,
        })
    }

    /// The model's reply.
    pub async fn ask(&self, request: &Value) -> Result<Value> {
        let stream = self.http.post(&self.url).json(request).send().await?.text().await?;
        let frame = stream.lines().find_map(|line| line.strip_prefix("data: ")).context("the reply is empty")?;
        Ok(serde_json::from_str::<Value>(frame)?["choices"][0]["delta"].take())
    }

    /// The result of the call in `reply`, as a message.
    pub async fn call(&self, reply: &Value) -> Result<Value> {
        let call = &reply["tool_calls"][0];
        let text = |key: &str| call["function"][key].as_str().context("the reply has no call");
        let request = CallToolRequestParams::new(text("name")?.to_owned())
            .with_arguments(serde_json::from_str(text("arguments")?)?);
        let (_, client) = self.server.as_ref().context("there is no server")?;
        let result = client.call_tool(request).await?;
        let text = &result.content[0].as_text().context("the result has no text")?.text;
        Ok(json!({ "role": "tool", "tool_call_id": call["id"], "content": text }))
    }

    pub async fn close(self) -> Result<()> {
        if let Some((mut child, client)) = self.server {
            client.cancel().await?;
            child.wait().await?;
        }
        Ok(())
    }
}

pub fn add_messages(request: &mut Value, messages: impl IntoIterator<Item = Value>) -> Result<()> {
    request["messages"].as_array_mut().context("there are no messages")?.extend(messages);
    Ok(())
}
