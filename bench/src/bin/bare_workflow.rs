//! The floor on Temporal: a workflow of one task, with an activity for each model request and each tool call.
//!
//! This process is both the worker and the caller. The worker keeps each conversation, so that an activity carries only
//! the new messages.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use crewbench::floor::{Floor, add_messages};
use crewbench::{Job, prompt};
use serde_json::Value;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, WorkflowStartOptions};
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, Runtime, Worker, WorkerOptions, WorkflowContext, WorkflowResult};

struct Activities {
    floor: Floor,
    /// By workflow.
    requests: Mutex<HashMap<Option<String>, Value>>,
}

#[activities]
impl Activities {
    #[activity]
    async fn model(self: Arc<Self>, context: ActivityContext, messages: Vec<Value>) -> Result<Value, ActivityError> {
        let workflow = context.info().workflow_id.clone();
        let earlier = self.requests.lock().unwrap().remove(&workflow);
        let mut request = earlier.unwrap_or_else(|| self.floor.request(&prompt(&[])));
        add_messages(&mut request, messages)?;
        let reply = self.floor.ask(&request).await?;
        self.requests.lock().unwrap().insert(workflow, request);
        Ok(reply)
    }

    #[activity]
    async fn tool(self: Arc<Self>, _: ActivityContext, reply: Value) -> Result<Value, ActivityError> {
        Ok(self.floor.call(&reply).await?)
    }
}

#[workflow]
#[derive(Default)]
struct Task;

#[workflow_methods]
impl Task {
    #[run]
    async fn run(context: &mut WorkflowContext<Self>) -> WorkflowResult<String> {
        let options = || ActivityOptions::with_start_to_close_timeout(Duration::from_secs(60)).build();
        let mut messages = Vec::new();
        loop {
            let reply = context.execute_activity(Activities::model, messages, options()).await?;
            if let Some(answer) = reply["content"].as_str() {
                return Ok(answer.to_owned());
            }
            let result = context.execute_activity(Activities::tool, reply.clone(), options()).await?;
            messages = vec![reply, result];
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let job = Job::given()?;
    let address = format!("http://{}", std::env::args().nth(2).context("pass Temporal's address after the job")?);
    let connection = Connection::connect(ConnectionOptions::new(address.parse::<reqwest::Url>()?).build()).await?;
    let client = Client::new(connection, ClientOptions::new("default").build())?;
    let queue = format!("bare-{}", std::process::id());
    let activities = Activities { floor: Floor::open(&job).await?, requests: Mutex::default() };
    let options = WorkerOptions::new(&queue).register_activities(activities).register_workflow::<Task>()?;
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let mut worker = Worker::new(&runtime, client.clone(), options.build())?;

    let run = async |number: usize| -> Result<String> {
        let options = WorkflowStartOptions::new(&queue, format!("{queue}-{number}")).build();
        Ok(client.start_workflow(Task::run, (), options).await?.get_result(Default::default()).await?)
    };
    tokio::select! {
        stopped = worker.run() => stopped?,
        answers = futures::future::try_join_all((0..job.crews).map(run)) => println!("{}", answers?.join("\n")),
    }
    // An orderly stop would wait for the worker's polls to end.
    std::process::exit(0)
}
