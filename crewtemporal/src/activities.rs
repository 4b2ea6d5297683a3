//! The activities of one worker, and the runs that it hosts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::secrets::unrestored;
use crewcore::lock;
use serde_json::Value;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::checkpoint::Page;
use crate::host_session::{Delivery, OpenResult};
use crate::wire::{HostInfo, Open, Outcome, Reply};
use crate::{Client, RunStatus, Session, WorkerCrew, crew_for};

/// A cancellation arrives with the answer to a heartbeat.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);

pub(crate) struct Hosts {
    pub crew: Arc<dyn WorkerCrew>,
    pub client: Client,
    /// This worker's own task queue.
    pub queue: String,
    /// By run. To drop an inbox is to close its session.
    pub sessions: Mutex<BTreeMap<String, (HostInfo, mpsc::UnboundedSender<Delivery>)>>,
    pub tasks: Mutex<JoinSet<()>>,
}

impl Hosts {
    /// Closes the session of each run that has ended without saying so, as one that was terminated does.
    pub async fn reap(&self) {
        while lock(&self.tasks).try_join_next().is_some() {}
        lock(&self.sessions).retain(|_, (_, inbox)| !inbox.is_closed());
        let hosted: Vec<_> =
            lock(&self.sessions).iter().map(|(run_id, (opened, _))| (run_id.clone(), opened.session.clone())).collect();
        for (run_id, session) in hosted {
            let is_over = |run: Option<crate::ListedRun>| {
                run.is_none_or(|run| !matches!(run.status, RunStatus::Running | RunStatus::Paused))
            };
            if self.client.find(&run_id).await.is_ok_and(is_over) {
                lock(&self.sessions).retain(|_, (opened, _)| opened.session != session);
            }
        }
    }

    async fn open(&self, run_id: String, Open { input, is_first }: Open) -> OpenResult {
        if let Some((opened, _)) = lock(&self.sessions).get(&run_id).filter(|(_, inbox)| !inbox.is_closed()) {
            return Ok((opened.clone(), Vec::new()));
        }
        let crew = crew_for(&self.crew, &input.identity);
        let masks = crew.secrets().marked(&input.nonce);
        let unmasks = crew.secrets().unmasks(&input.nonce);
        let inputs = unmasks.scrub_inputs(input.inputs);
        unrestored(&inputs.clone().into(), &input.nonce).map_or(Ok(()), Err)?;
        let (opened_sender, opened) = oneshot::channel();
        let (deliveries, inbox) = mpsc::unbounded_channel();
        let session = Session {
            run_id: run_id.clone(),
            inputs,
            is_first,
            queue: self.queue.clone(),
            nonce: input.nonce,
            masks,
            unmasks,
            events: Arc::default(),
            opened_sender,
            inbox,
        };
        lock(&self.tasks).spawn(crew.host(session));
        let (opened, events) = opened.await.map_err(|_| "the worker could not ready the run".to_owned())??;
        lock(&self.sessions).insert(run_id, (opened.clone(), deliveries));
        Ok((opened, events))
    }

    async fn pass_on(&self, context: &ActivityContext, step: Value) -> Result<Reply, ActivityError> {
        let (reply, replied) = oneshot::channel();
        if lock(&self.sessions).get(&run_of(context)).is_none_or(|(_, inbox)| inbox.send((step, reply)).is_err()) {
            return Ok(Reply { outcome: Outcome::Gone, events: Vec::new(), revision: 0, sampled: Vec::new() });
        }
        Ok(with_heartbeats(context, replied).await??)
    }
}

pub struct Activities(pub(crate) Arc<Hosts>);

#[activities]
impl Activities {
    /// A worker with another crew fails it, so that it is offered to the next.
    #[activity(name = "open")]
    pub async fn open(self: Arc<Self>, context: ActivityContext, open: Open) -> Result<OpenResult, ActivityError> {
        if let Some(objection) = crew_for(&self.0.crew, &open.input.identity).identity().objection(&open.input.identity)
        {
            self.0.crew.warn(&run_of(&context), format!("the run {} is refused: {objection}", run_of(&context)));
            return Err(std::io::Error::other(objection).into());
        }
        with_heartbeats(&context, self.0.open(run_of(&context), open)).await
    }

    #[activity(name = "model")]
    pub async fn model(self: Arc<Self>, context: ActivityContext, step: Value) -> Result<Reply, ActivityError> {
        self.0.pass_on(&context, step).await
    }

    #[activity(name = "tool")]
    pub async fn tool(self: Arc<Self>, context: ActivityContext, step: Value) -> Result<Reply, ActivityError> {
        self.0.pass_on(&context, step).await
    }

    #[activity(name = "step")]
    pub async fn step(self: Arc<Self>, context: ActivityContext, step: Value) -> Result<Reply, ActivityError> {
        self.0.pass_on(&context, step).await
    }

    /// A page of the checkpoint of an earlier execution of this run.
    #[activity(name = "recall")]
    pub async fn recall(
        self: Arc<Self>,
        context: ActivityContext,
        page: (String, usize),
    ) -> Result<Page, ActivityError> {
        Ok(self.0.client.checkpoint_page(&run_of(&context), page.0, page.1).await?)
    }
}

fn run_of(context: &ActivityContext) -> String {
    context.info().workflow_id.clone().unwrap_or_default()
}

async fn with_heartbeats<T>(context: &ActivityContext, work: impl Future<Output = T>) -> Result<T, ActivityError> {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            biased;
            outcome = &mut work => return Ok(outcome),
            () = context.cancelled() => return Err(ActivityError::cancelled()),
            () = tokio::time::sleep(HEARTBEAT) => context.record_heartbeat(()).await?,
        }
    }
}
