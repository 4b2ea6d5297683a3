//! The work in rig: one model and one connection to the server, shared by all agents.

use anyhow::{Context, Result};
use crewbench::{Job, PERSONA, prompt};
use rig::prelude::*;
use rig::providers::openai::OpenAI;
use rig::tool::DynamicTool;
use rig::tool::rmcp::rmcp::ServiceExt;
use rig::tool::rmcp::tools_from_server;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let job = Job::given()?;
    let (mut server, mut tools) = (None, Vec::new());
    if let Some((child, pipes)) = job.start_server()? {
        let client = ().serve(pipes).await?;
        let listed = tools_from_server(client.list_all_tools().await?, client.peer());
        tools = listed.into_iter().map(DynamicTool::try_from).collect::<Result<_, _>>()?;
        server = Some((child, client));
    }
    let model = OpenAI::from_env()?.chat("scripted");
    let agent = || AgentBuilder::new(model.clone()).preamble(PERSONA).dynamic_tools(tools.clone()).build();
    let agents: Vec<_> = (0..job.tasks).map(|_| agent()).collect();
    let crew = async || {
        let mut answers = Vec::new();
        for agent in &agents {
            answers.push(agent.prompt(prompt(&answers)).max_turns(job.max_turns).await?.output().to_string());
        }
        answers.pop().context("there is no task")
    };
    println!("{}", futures::future::try_join_all((0..job.crews).map(|_| crew())).await?.join("\n"));
    if let Some((mut child, client)) = server {
        client.cancel().await?;
        child.wait().await?;
    }
    Ok(())
}
