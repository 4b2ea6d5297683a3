//! The floor: a bare loop of the requests that crewkit makes.

use anyhow::{Context, Result};
use crewbench::floor::{Floor, add_messages};
use crewbench::{Job, prompt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let job = Job::given()?;
    let floor = Floor::open(&job).await?;
    println!("{}", futures::future::try_join_all((0..job.crews).map(|_| crew(&floor, job.tasks))).await?.join("\n"));
    floor.close().await
}

async fn crew(floor: &Floor, tasks: usize) -> Result<String> {
    let mut answers = Vec::new();
    for _ in 0..tasks {
        answers.push(task(floor, &prompt(&answers)).await?);
    }
    answers.pop().context("there is no task")
}

async fn task(floor: &Floor, prompt: &str) -> Result<String> {
    let mut request = floor.request(prompt);
    loop {
        let reply = floor.ask(&request).await?;
        if let Some(answer) = reply["content"].as_str() {
            return Ok(answer.to_owned());
        }
        let result = floor.call(&reply).await?;
        add_messages(&mut request, [reply, result])?;
    }
}
