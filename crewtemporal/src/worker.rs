//! A worker: it drives any run on the crew's task queue, and hosts those that it is given on a queue of its own.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use crewcore::base::text::causes;
use crewcore::lock;
use temporalio_client::WorkflowHistory;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::activities::{Activities, HEARTBEAT, Hosts};
use crate::workflow::CrewRun;
use crate::{Client, Workshop};

/// How long the calls in hand may take to finish once the worker is told to stop.
const GRACE: Duration = Duration::from_secs(30);
const REAPING_INTERVAL: Duration = Duration::from_secs(15);
/// Errands mostly wait, and one that finds no slot is taken for lost.
const ERRAND_SLOTS: usize = 10_000;
const OTHER_SLOTS: usize = 100;

/// Works until `stop` completes. The future is not `Send`.
pub async fn work(client: Client, workshop: Arc<dyn Workshop>, stop: impl Future) -> Result<(), String> {
    let shared_queue = client.queue_of(&workshop.identity().crew);
    let queue = format!("{shared_queue}@{}", uuid::Uuid::new_v4());
    let (desks, tasks) = Default::default();
    let hosts =
        Arc::new(Hosts { workshop: workshop.clone(), client: client.clone(), queue: queue.clone(), desks, tasks });
    let options = |queue: String| {
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(ERRAND_SLOTS))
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
    let shared = options(shared_queue)
        .register_workflow_with_factory(move || CrewRun::new(workshop.clone()))
        .map_err(explained)?;
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(explained)?;
    let mut driver = Worker::new(&runtime, client.inner.clone(), shared.build()).map_err(explained)?;
    let mut host = Worker::new(&runtime, client.inner, options(queue).build()).map_err(explained)?;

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
        outcome = futures::future::try_join(driver.run(), host.run()) => outcome.map(drop).map_err(explained),
        never = stopping => never,
        never = reaping => never,
    };
    lock(&hosts.desks).clear();
    let mut tasks = std::mem::take(&mut *lock(&hosts.tasks));
    while tasks.join_next().await.is_some() {}
    outcome
}

/// Fails if today's loop would not have made this history.
pub async fn replay(workshop: Arc<dyn Workshop>, history: &[u8]) -> Result<(), String> {
    let options = WorkflowReplayerOptions::new()
        .register_workflow_with_factory(move || CrewRun::new(workshop.clone()))
        .map_err(explained)?;
    let history = WorkflowHistory::from_json(history).map_err(explained)?;
    WorkflowReplayer::new(options.build())
        .map_err(explained)?
        .replay_workflow(history)
        .await
        .map(drop)
        .map_err(explained)
}

pub(crate) fn explained(error: impl Error + 'static) -> String {
    causes(&error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
