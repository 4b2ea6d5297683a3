//! The floor: the requests that crewkit makes, from a bare loop with no timeouts, retries, checks or events.

use anyhow::{Context, Result};
use crewbench::{Job, PERSONA, prompt};
use rmcp::model::CallToolRequestParams;
use rmcp::{Peer, RoleClient, ServiceExt};
use serde_json::{Value, json};

struct Floor<'a> {
    job: &'a Job,
    http: reqwest::Client,
    server: Option<&'a Peer<RoleClient>>,
    tools: Vec<Value>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let job = Job::given()?;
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
    let http = reqwest::Client::new();
    let floor = Floor { job: &job, http, server: server.as_ref().map(|(_, client)| client.peer()), tools };
    println!("{}", futures::future::try_join_all((0..job.crews).map(|_| floor.crew())).await?.join("\n"));
    if let Some((mut child, client)) = server {
        client.cancel().await?;
        child.wait().await?;
    }
    Ok(())
}

impl Floor<'_> {
    async fn crew(&self) -> Result<String> {
        let mut answers = Vec::new();
        for _ in 0..self.job.tasks {
            answers.push(self.task(prompt(&answers)).await?);
        }
        answers.pop().context("there is no task")
    }

    async fn task(&self, prompt: String) -> Result<String> {
        let messages = json!([{ "role": "system", "content": PERSONA }, { "role": "user", "content": prompt }]);
        let mut body = json!({
            "model": "scripted", "stream": true, "stream_options": { "include_usage": true },
            "tools": self.tools, "messages": messages,
        });
        let url = format!("{}/chat/completions", self.job.base_url);
        loop {
            let stream = self.http.post(&url).json(&body).send().await?.text().await?;
            let frame = stream.lines().find_map(|line| line.strip_prefix("data: ")).context("the reply is empty")?;
            let reply = serde_json::from_str::<Value>(frame)?["choices"][0]["delta"].take();
            let call = &reply["tool_calls"][0];
            let (Some(name), Some(arguments)) =
                (call["function"]["name"].as_str(), call["function"]["arguments"].as_str())
            else {
                return Ok(reply["content"].as_str().context("the reply has no text")?.to_owned());
            };
            let request = CallToolRequestParams::new(name.to_owned()).with_arguments(serde_json::from_str(arguments)?);
            let result = self.server.context("there is no server")?.call_tool(request).await?;
            let text = &result.content[0].as_text().context("the result has no text")?.text;
            let result = json!({ "role": "tool", "tool_call_id": call["id"], "content": text });
            body["messages"].as_array_mut().context("there are no messages")?.extend([reply, result]);
        }
    }
}
