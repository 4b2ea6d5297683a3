//! A worker: it drives any run on the crew's task queue, and hosts those that it is given on a queue of its own.

use std::sync::Arc;
use std::time::Duration;

use crewcore::lock;
use temporalio_client::WorkflowHistory;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::activities::{Activities, HEARTBEAT, Hosts};
use crate::chat_session::ChatSession;
use crate::workflow::CrewRun;
use crate::{Client, Error, WorkerCrew};

/// How long the calls in hand may take to finish once the worker is told to stop.
const GRACE: Duration = Duration::from_secs(30);
const REAPING_INTERVAL: Duration = Duration::from_secs(15);
/// Steps mostly wait, and one that finds no slot is taken for lost.
const STEP_SLOTS: usize = 10_000;
const OTHER_SLOTS: usize = 100;

/// Works until `stop` completes. The future is not `Send`.
pub async fn work(client: Client, crew: Arc<dyn WorkerCrew>, stop: impl Future) -> Result<(), Error> {
    let shared_queue = client.queue_of(&crew.identity().crew);
    let queue = format!("{shared_queue}@{}", uuid::Uuid::new_v4());
    let hosts = Arc::new(Hosts {
        crew: crew.clone(),
        client: client.clone(),
        queue: queue.clone(),
        sessions: Default::default(),
        tasks: Default::default(),
    });
    let options = |queue: String| {
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(STEP_SLOTS))
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(OTHER_SLOTS))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(OTHER_SLOTS))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(OTHER_SLOTS));
        WorkerOptions::new(queue)
            .register_activities(Activities(hosts.clone()))
            .tuner(tuner.build())
            .max_heartbeat_throttle_interval(HEARTBEAT * 2)
            .sticky_queue_schedule_to_start_timeout(Duration::from_secs(5))
            .graceful_shutdown_period(GRACE)
    };
    let shared =
        options(shared_queue).register_workflow_with_factory(move || CrewRun::new(crew.clone())).map_err(Error::sdk)?;
    let shared = shared.register_workflow::<ChatSession>().map_err(Error::sdk)?;
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(Error::sdk)?;
    let mut driver = Worker::new(&runtime, client.inner.clone(), shared.build()).map_err(Error::sdk)?;
    let mut host = Worker::new(&runtime, client.inner, options(queue).build()).map_err(Error::sdk)?;

    let shutdowns = (driver.shutdown_handle(), host.shutdown_handle());
    let stopping = async {
        stop.await;
        shutdowns.0();
        shutdowns.1();
        std::future::pending().await
    };
    let reaping = async {
        loop {
            tokio::time::sleep(REAPING_INTERVAL).await;
            hosts.reap().await;
        }
    };
    let outcome = tokio::select! {
        outcome = futures::future::try_join(driver.run(), host.run()) => outcome.map(drop).map_err(Error::sdk),
        never = stopping => never,
        never = reaping => never,
    };
    lock(&hosts.sessions).clear();
    let mut tasks = std::mem::take(&mut *lock(&hosts.tasks));
    while tasks.join_next().await.is_some() {}
    outcome
}

/// Fails if today's loop would not have made this history.
pub async fn replay(crew: Arc<dyn WorkerCrew>, history: &[u8]) -> Result<(), Error> {
    let options = WorkflowReplayerOptions::new()
        .register_workflow_with_factory(move || CrewRun::new(crew.clone()))
        .map_err(Error::sdk)?
        .register_workflow::<ChatSession>()
        .map_err(Error::sdk)?;
    let history = WorkflowHistory::from_json(history).map_err(Error::sdk)?;
    WorkflowReplayer::new(options.build())
        .map_err(Error::sdk)?
        .replay_workflow(history)
        .await
        .map(drop)
        .map_err(Error::sdk)
}
