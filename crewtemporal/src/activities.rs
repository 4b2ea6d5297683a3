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

use crate::desk::{Greeting, Letter};
use crate::memory::Page;
use crate::wire::{Open, Opened, Outcome, Reply};
use crate::{Client, Desk, Standing, Workshop};

/// A cancellation arrives with the answer to a heartbeat.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);

pub(crate) struct Hosts {
    pub workshop: Arc<dyn Workshop>,
    pub client: Client,
    /// This worker's own task queue.
    pub queue: String,
    /// By run. To drop an inbox is to close its desk.
    pub desks: Mutex<BTreeMap<String, (Opened, mpsc::UnboundedSender<Letter>)>>,
    pub tasks: Mutex<JoinSet<()>>,
}

impl Hosts {
    /// Closes the desk of each run that has ended without saying so, as one that was terminated does.
    pub async fn reap(&self) {
        while lock(&self.tasks).try_join_next().is_some() {}
        lock(&self.desks).retain(|_, (_, inbox)| !inbox.is_closed());
        let hosted: Vec<_> =
            lock(&self.desks).iter().map(|(run_id, (opened, _))| (run_id.clone(), opened.session.clone())).collect();
        for (run_id, session) in hosted {
            let is_over = |run: Option<crate::Listed>| {
                run.is_none_or(|run| !matches!(run.standing, Standing::Running | Standing::Paused))
            };
            if self.client.find(&run_id).await.is_ok_and(is_over) {
                lock(&self.desks).retain(|_, (opened, _)| opened.session != session);
            }
        }
    }

    async fn open(&self, run_id: String, Open { order, is_first }: Open) -> Greeting {
        if let Some((opened, _)) = lock(&self.desks).get(&run_id).filter(|(_, inbox)| !inbox.is_closed()) {
            return Ok((opened.clone(), Vec::new()));
        }
        let masks = self.workshop.secrets().marked(&order.nonce);
        let inputs = masks.reversed().scrub_inputs(order.inputs);
        unrestored(&inputs.clone().into(), &order.nonce).map_or(Ok(()), Err)?;
        let ((greeting, greeted), (letters, inbox)) = (oneshot::channel(), mpsc::unbounded_channel());
        let desk = Desk {
            run_id: run_id.clone(),
            inputs,
            is_first,
            queue: self.queue.clone(),
            nonce: order.nonce,
            masks,
            events: Arc::default(),
            greeting,
            inbox,
        };
        lock(&self.tasks).spawn(self.workshop.host(desk));
        let (opened, events) = greeted.await.map_err(|_| "the worker could not ready the run".to_owned())??;
        lock(&self.desks).insert(run_id, (opened.clone(), letters));
        Ok((opened, events))
    }

    async fn pass_on(&self, context: &ActivityContext, errand: Value) -> Result<Reply, ActivityError> {
        let (reply, replied) = oneshot::channel();
        if lock(&self.desks).get(&run_of(context)).is_none_or(|(_, inbox)| inbox.send((errand, reply)).is_err()) {
            return Ok(Reply { outcome: Outcome::Gone, events: Vec::new(), revision: 0 });
        }
        Ok(with_heartbeats(context, replied).await??)
    }
}

pub struct Activities(pub(crate) Arc<Hosts>);

#[activities]
impl Activities {
    /// A worker with another crew fails it, so that it is offered to the next.
    #[activity(name = "open")]
    pub async fn open(self: Arc<Self>, context: ActivityContext, open: Open) -> Result<Greeting, ActivityError> {
        if let Some(objection) = self.0.workshop.identity().objection(&open.order.identity) {
            self.0.workshop.warn(format!("the run {} is refused: {objection}", run_of(&context)));
            return Err(std::io::Error::other(objection).into());
        }
        with_heartbeats(&context, self.0.open(run_of(&context), open)).await
    }

    #[activity(name = "model")]
    pub async fn model(self: Arc<Self>, context: ActivityContext, errand: Value) -> Result<Reply, ActivityError> {
        self.0.pass_on(&context, errand).await
    }

    #[activity(name = "tool")]
    pub async fn tool(self: Arc<Self>, context: ActivityContext, errand: Value) -> Result<Reply, ActivityError> {
        self.0.pass_on(&context, errand).await
    }

    #[activity(name = "step")]
    pub async fn step(self: Arc<Self>, context: ActivityContext, errand: Value) -> Result<Reply, ActivityError> {
        self.0.pass_on(&context, errand).await
    }

    /// A page of what an earlier execution of this run remembers.
    #[activity(name = "recall")]
    pub async fn recall(
        self: Arc<Self>,
        context: ActivityContext,
        page: (String, usize),
    ) -> Result<Page, ActivityError> {
        Ok(self.0.client.memory(&run_of(&context), page.0, page.1).await?)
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
