//! The job layer: starting, following and stopping jobs.

use std::sync::Arc;
use std::time::Duration;

use crewcore::base::json::{MAX_DEPTH, is_too_deep};
use crewcore::base::text::digest;
use crewcore::values::chat::{Chat, without_chat};
use crewcore::values::context::Depth;
use crewcore::values::event::Event;
use futures::StreamExt;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{Backend, Feed, Filter, Inputs, Job, JobStatus, Listing, Profile, Reason, Refusal, Result, Ticket};

/// Of all the requests that follow a job or wait for one.
const MAX_STREAMS: usize = 10_000;
const MAX_KEY_BYTES: usize = 256;
const MAX_METADATA_BYTES: usize = 64 << 10;

/// It is cheap to clone.
#[derive(Clone)]
pub struct Jobs {
    pub profile: Arc<Profile>,
    pub(crate) backend: Arc<dyn Backend>,
    streams: Arc<Semaphore>,
    stopping: CancellationToken,
    stopped: CancellationToken,
}

/// A request for a job.
#[derive(Default, Serialize)]
pub struct Order {
    /// The same key gives the same job.
    pub key: Option<String>,
    pub inputs: Inputs,
    pub metadata: Inputs,
    /// What a person said, which fills one of the inputs.
    pub message: Option<String>,
    /// Makes the job a turn of this session, which is made if there is none.
    pub session: Option<String>,
    /// Its messages count only if there is no session, or the session is new.
    pub chat: Chat,
    /// That of the run that asks.
    pub depth: u64,
}

impl Jobs {
    pub fn new(profile: Profile, backend: Arc<dyn Backend>) -> Self {
        let (stopping, stopped) = Default::default();
        Self { profile: Arc::new(profile), backend, streams: Arc::new(Semaphore::new(MAX_STREAMS)), stopping, stopped }
    }

    /// The job, and whether it is new.
    pub async fn start(&self, order: Order) -> Result<(Job, bool)> {
        let this = self.clone();
        to_its_end(async move { this.admit(order).await }).await
    }

    async fn admit(&self, mut order: Order) -> Result<(Job, bool)> {
        self.refuse_if_stopping()?;
        order.inputs.retain(|_, value| !value.is_null());
        let ticket = self.ticket_for(&order)?;
        let id = order.key.as_ref().map_or_else(|| uuid::Uuid::now_v7().to_string(), |key| self.id_of(key));
        if order.key.is_some()
            && let Some(job) = self.repeated(&id, &ticket).await?
        {
            return Ok((job, false));
        }
        self.profile.check_names(&order.inputs)?;
        let inputs = match &order.session {
            Some(session) => self.begin_turn(session, &id, &order).await?,
            None => self.inputs_of(order)?,
        };
        let shown = self.profile.secrets.scrub_inputs(without_chat(inputs.clone()));
        match self.backend.start(&id, &ticket, inputs).await {
            Ok(true) => {
                let (status, updated_at) = (JobStatus::Queued, ticket.created_at);
                Ok((Job { id, status, ticket, inputs: shown, output: Default::default(), updated_at }, true))
            }
            Ok(false) => Ok((self.repeated(&id, &ticket).await?.ok_or_else(|| Refusal::unknown("run", &id))?, false)),
            Err(refusal) => {
                if let Some(session) = &ticket.session {
                    self.abandon_turn(session, &id).await?;
                }
                Err(refusal)
            }
        }
    }

    fn ticket_for(&self, order: &Order) -> Result<Ticket> {
        let invalid = |fault: String| Err(Reason::Invalid.because(fault));
        for (what, key) in [("an idempotency key", &order.key), ("a session's id", &order.session)] {
            if key.as_ref().is_some_and(|key| !(1..=MAX_KEY_BYTES).contains(&key.len())) {
                return invalid(format!("{what} must have 1 to {MAX_KEY_BYTES} bytes"));
            }
        }
        if let Some((name, _)) = order.inputs.iter().chain(&order.metadata).find(|(_, value)| is_too_deep(value)) {
            return invalid(format!("`{name}` nests more than {MAX_DEPTH} levels deep"));
        }
        if json!(order.metadata).to_string().len() > MAX_METADATA_BYTES {
            return invalid(format!("`metadata` is past the limit of {} KiB", MAX_METADATA_BYTES >> 10));
        }
        if order.message.as_ref().is_some_and(|message| message.trim().is_empty()) {
            return invalid("the message has no text".to_owned());
        }
        let secrets = &self.profile.secrets;
        let mut request = json!(order);
        request.sort_all_objects();
        Ok(Ticket {
            digest: digest(&request.to_string()),
            created_at: Timestamp::now(),
            metadata: secrets.scrub_inputs(order.metadata.clone()),
            session: order.session.clone(),
            message: order.message.as_ref().map(|message| secrets.scrub(message).into_owned()),
            message_id: order.key.clone(),
            depth: Depth(order.depth).below(&self.profile.name).map_err(|fault| Reason::Invalid.because(fault))?.0,
        })
    }

    /// A UUID that follows from `key`, so that any server knows it without asking another.
    pub(crate) fn id_of(&self, key: &str) -> String {
        let halves = [0, 1].map(|half| digest(&json!([half, self.profile.scope, key]).to_string()));
        let number = u128::from_str_radix(&halves.concat(), 16).unwrap_or_default();
        uuid::Builder::from_custom_bytes(number.to_be_bytes()).into_uuid().to_string()
    }

    async fn repeated(&self, id: &str, ticket: &Ticket) -> Result<Option<Job>> {
        match self.get(id).await {
            Ok(job) if job.ticket.digest == ticket.digest => Ok(Some(job)),
            Ok(_) => {
                Err(Reason::Conflict
                    .because(format!("the idempotency key was used for another request, in the run {id}")))
            }
            Err(refusal) if refusal.reason == Reason::NotFound => Ok(None),
            Err(refusal) => Err(refusal),
        }
    }

    fn inputs_of(&self, Order { mut inputs, message, chat, .. }: Order) -> Result<Inputs> {
        if let Some(message) = message {
            inputs.insert(self.profile.message_input(&inputs)?, message.into());
        }
        self.profile.check(&inputs)?;
        chat.put_in(&mut inputs);
        Ok(inputs)
    }

    pub async fn get(&self, id: &str) -> Result<Job> {
        self.backend.get(id).await
    }

    pub async fn list(&self, filter: &Filter) -> Result<Listing> {
        self.backend.list(filter).await
    }

    /// The number of the job's last event so far.
    pub async fn last_event(&self, id: &str) -> Result<u64> {
        Ok(self.backend.position(id).await?.1)
    }

    /// The events after the one with this number, until the job next ends or pauses. `None` if it has ended, and there are none.
    pub async fn watch(&self, id: &str, after: u64) -> Result<Option<Feed>> {
        let (status, last) = self.backend.position(id).await?;
        if status.has_ended() && after >= last {
            return Ok(None);
        }
        self.feed(id, after.min(last), if status.is_settled() { last } else { last + 1 }).map(Some)
    }

    /// As [`Self::watch`], but with nothing to wait for once the job has settled.
    pub async fn watch_until_settled(&self, id: &str, after: u64) -> Result<Feed> {
        match self.backend.position(id).await? {
            (status, last) if status.is_settled() && after >= last => Ok(futures::stream::empty().boxed()),
            (status, last) => self.feed(id, after, if status.is_settled() { last } else { last + 1 }),
        }
    }

    /// It ends with the first `run_finished` whose number is `closing` or more. Those before were pauses.
    fn feed(&self, id: &str, after: u64, closing: u64) -> Result<Feed> {
        let busy = |_| Reason::Busy.because(format!("the server has its limit of {MAX_STREAMS} open streams"));
        let place = self.streams.clone().try_acquire_owned().map_err(busy)?;
        let feed = self.backend.follow(id, after).take_until(self.stopped.clone().cancelled_owned()).boxed();
        let next = move |open: Option<(Feed, _)>| async move {
            let (mut feed, place) = open?;
            let notice = feed.next().await?;
            let is_last = matches!(*notice.event, Event::RunFinished { .. }) && notice.number >= Some(closing);
            Some((notice, (!is_last).then_some((feed, place))))
        };
        Ok(futures::stream::unfold(Some((feed, place)), next).boxed())
    }

    /// The job once it has ended or paused, or else after `patience`.
    pub async fn wait(&self, id: &str, patience: Duration) -> Result<Job> {
        let (status, last) = self.backend.position(id).await?;
        if !status.is_settled() {
            let _ = tokio::time::timeout(patience, self.feed(id, last, last + 1)?.count()).await;
        }
        self.get(id).await
    }

    pub async fn cancel(&self, id: &str) -> Result<Job> {
        if !self.backend.position(id).await?.0.has_ended() {
            let (backend, id) = (self.backend.clone(), id.to_owned());
            to_its_end(async move { backend.cancel(&id).await }).await?;
        }
        match self.get(id).await? {
            job if matches!(job.status, JobStatus::Completed | JobStatus::Failed) => {
                Err(Reason::Conflict
                    .because(format!("the run {id} has {}, so it cannot be cancelled", job.status.name())))
            }
            job => Ok(job),
        }
    }

    /// Goes on with a job that failed or was cancelled. To one that is under way it does nothing.
    pub async fn resume(&self, id: &str) -> Result<()> {
        self.refuse_if_stopping()?;
        match self.get(id).await?.status {
            JobStatus::Completed => Err(Reason::Conflict.because(format!("the run {id} has completed"))),
            JobStatus::Paused => {
                Err(Reason::Conflict.because(format!("the run {id} is paused, and goes on when it is answered")))
            }
            _ => {
                let (backend, id) = (self.backend.clone(), id.to_owned());
                to_its_end(async move { backend.resume(&id).await }).await
            }
        }
    }

    /// Cancels the jobs that this process has in hand, as when its one client has gone.
    pub async fn cancel_all(&self) {
        futures::future::join_all(self.backend.in_hand().iter().map(|id| self.cancel(id))).await;
    }

    /// Takes no more jobs, interrupts those in hand, and ends every stream. It returns the ids of the unfinished.
    pub async fn stop(&self) -> Vec<String> {
        self.stopping.cancel();
        let in_hand = self.backend.in_hand();
        self.backend.stop().await;
        self.stopped.cancel();
        let mut unfinished = Vec::new();
        for id in in_hand {
            if !self.backend.position(&id).await.is_ok_and(|(status, _)| status.is_settled()) {
                unfinished.push(id);
            }
        }
        unfinished
    }

    pub(crate) fn refuse_if_stopping(&self) -> Result<()> {
        if self.stopping.is_cancelled() { Err(Refusal::unavailable("the server is stopping")) } else { Ok(()) }
    }
}

/// A client that hangs up must not leave a job stored and not begun.
pub(crate) async fn to_its_end<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(Refusal::unavailable)?
}

/// Cancels a job that only one caller wants, if that caller goes away while the job is under way.
pub struct CancelOnDrop(Option<(Jobs, String)>);

impl CancelOnDrop {
    pub fn new(jobs: &Jobs, id: &str) -> Self {
        Self(Some((jobs.clone(), id.to_owned())))
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let wanted = self.0.take().filter(|(jobs, _)| !jobs.stopping.is_cancelled());
        if let Some(((jobs, id), runtime)) = wanted.zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn(async move { jobs.cancel(&id).await });
        }
    }
}
