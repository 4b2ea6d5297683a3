//! The back end that runs jobs in this process, and keeps them in `jobs.db` beside the journal.
//!
//! The `database` does all reading and writing on one thread, with the statements in `records`. Each job in hand is
//! one task of `work`, whose events reach their readers through `feeds`.

mod database;
mod feeds;
mod records;
mod work;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use crewcore::base::secrets::{Secrets, without_nonces};
use crewcore::lock;
use crewcore::step::QueuedAnswer;
use crewcore::values::chat::without_chat;
use crewcore::values::journal::{Journal, RunLog};
use crewcore::values::output::{CrewOutput, Status};
use crewcore::values::report::Listener;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::database::{Access, Database};
use self::feeds::Feeds;
use self::records::{Record, Records};
use crate::{Backend, Feed, Filter, Inputs, Job, JobStatus, Listing, Reason, Refusal, Result, Ticket};

/// What runs the crew.
#[async_trait]
pub trait Runner: Send + Sync {
    /// An output with no `run_id` is that of an attempt which never began.
    async fn run(&self, attempt: Attempt) -> CrewOutput;

    /// What the journal has of a run.
    async fn read(&self, id: &str) -> Option<CrewOutput>;

    /// Notes in the journal that a run which is not running was cancelled.
    async fn note_cancelled(&self, output: &CrewOutput) -> Result<(), String>;
}

pub struct Attempt {
    pub id: String,
    /// If so, the journal cannot have the run.
    pub is_first: bool,
    pub inputs: Inputs,
    pub answers: Vec<QueuedAnswer>,
    pub depth: u64,
    pub listener: Listener,
    pub cancellation: CancellationToken,
    pub interruption: CancellationToken,
}

pub struct Settings<'a> {
    /// Where `jobs.db` is, and the runs. Without them nothing outlives the process.
    pub storage: Option<(&'a Path, Arc<dyn Journal>)>,
    pub scope: String,
    pub secrets: Secrets,
    pub concurrency: usize,
    /// How many new jobs may wait for their turn.
    pub queue: usize,
}

#[derive(Clone)]
pub struct Local(Arc<Shared>);

struct Shared {
    runner: Box<dyn Runner>,
    journal: Option<Arc<dyn Journal>>,
    database: Database,
    feeds: Feeds,
    secrets: Secrets,
    /// The name that this process claims in the journal. Another process tells by that claim whether this one lives.
    owner: String,
    claim: Mutex<Option<Box<dyn RunLog>>>,
    slots: Semaphore,
    /// For the new jobs that run or wait.
    places: Arc<Semaphore>,
    queue: usize,
    in_hand: Mutex<HashMap<String, Arc<work::Handle>>>,
    tasks: TaskTracker,
    interruption: CancellationToken,
}

impl Local {
    pub async fn open(runner: Box<dyn Runner>, settings: Settings<'_>) -> Result<Self> {
        let Settings { storage, scope, secrets, concurrency, queue } = settings;
        let (folder, journal) = storage.unzip();
        let owner = format!("server {}", uuid::Uuid::new_v4());
        let claim = match &journal {
            Some(journal) => Some(journal.claim(&owner).await.map_err(Refusal::unavailable)?),
            None => None,
        };
        let permits = |count: usize| Semaphore::new(count.min(Semaphore::MAX_PERMITS));
        Ok(Self(Arc::new(Shared {
            runner,
            journal,
            database: Database::open(folder, scope)?,
            feeds: Feeds::default(),
            secrets,
            owner,
            claim: Mutex::new(claim),
            slots: permits(concurrency),
            places: Arc::new(permits(concurrency.saturating_add(queue))),
            queue,
            in_hand: Mutex::default(),
            tasks: TaskTracker::new(),
            interruption: CancellationToken::new(),
        })))
    }

    /// Takes up the jobs whose process has gone, the oldest first. It returns how many.
    pub async fn recover(&self) -> Result<usize> {
        let mut count = 0;
        for owner in self.read(|records| records.owners_of_unsettled()).await? {
            count += self.adopt(owner, None).await?;
        }
        Ok(count)
    }

    /// Takes up the unsettled jobs of `owner`, or only one of them, unless that process lives.
    async fn adopt(&self, owner: String, only: Option<String>) -> Result<usize> {
        let Some(journal) = self.0.journal.as_ref().filter(|_| owner != self.0.owner) else { return Ok(0) };
        let Ok(_claim) = journal.claim(&owner).await else { return Ok(0) };
        let heir = self.0.owner.clone();
        let ids = self.write(move |records| records.hand_over(&owner, &heir, only.as_deref())).await?;
        ids.iter().for_each(|id| self.take_in_hand(id, None));
        Ok(ids.len())
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(Records<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.0.database.with(Access::Read, work).await
    }

    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(Records<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.0.database.with(Access::Write, work).await
    }

    /// For what a client is told has been taken. It outlives a power cut.
    async fn promise<T: Send + 'static>(
        &self,
        work: impl FnOnce(Records<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.0.database.with(Access::Sync, work).await
    }

    async fn record(&self, id: &str) -> Result<Record> {
        let wanted = id.to_owned();
        self.read(move |records| records.get(&wanted)).await?.ok_or_else(|| Refusal::unknown("run", id))
    }

    /// What turns a job's secrets into stand-ins that only this job can turn back.
    fn masks(&self, id: &str) -> Secrets {
        self.0.secrets.marked(&nonce_of(id))
    }

    async fn job(&self, mut record: Record) -> Result<Job> {
        let is_as_stored = record.status == JobStatus::Completed || record.last_event == 0;
        let in_journal = if is_as_stored { None } else { self.0.runner.read(&record.id).await };
        let mut output = record.output.take().unwrap_or_default();
        match in_journal {
            Some(later) if !record.status.is_settled() => output = later,
            Some(later) if has_gone_on_elsewhere(record.status, &output, &later) => {
                self.end(&record.id, record.status, None, later.clone()).await?;
                (record.status, output) = (later.status.into(), later);
            }
            _ => {}
        }
        for QueuedAnswer { question_id, answer, earlier } in &record.answers[record.answers_given..] {
            if output.decisions.iter().filter(|decision| decision.question_id == *question_id).count() == *earlier {
                output.questions.retain(|question| question.id != *question_id);
                output.decisions.extend(answer.decision.clone());
            }
        }
        let inputs = without_chat(record.inputs);
        let plain = without_nonces(&json!(inputs).to_string()).and_then(|text| serde_json::from_str(&text).ok());
        let Record { id, status, ticket, updated_at, .. } = record;
        Ok(Job { id, status, ticket, inputs: plain.unwrap_or(inputs), output, updated_at })
    }
}

fn nonce_of(id: &str) -> String {
    id.replace('-', "")
}

/// Whether `crew resume` has taken a settled job further.
fn has_gone_on_elsewhere(status: JobStatus, stored: &CrewOutput, in_journal: &CrewOutput) -> bool {
    match in_journal.status {
        Status::Completed => true,
        Status::Failed | Status::Cancelled => status == JobStatus::Paused,
        Status::Paused => status == JobStatus::Paused && in_journal.decisions.len() > stored.decisions.len(),
        _ => false,
    }
}

#[async_trait]
impl Backend for Local {
    async fn start(&self, id: &str, ticket: &Ticket, inputs: Inputs) -> Result<bool> {
        let full = |_| Reason::Busy.because(format!("the queue is full, with {} jobs; try again later", self.0.queue));
        let place = self.0.places.clone().try_acquire_owned().map_err(full)?;
        let (job, ticket, owner) = (id.to_owned(), ticket.clone(), self.0.owner.clone());
        let inputs = self.masks(id).scrub_inputs(inputs);
        let is_new = self.promise(move |records| records.add(&job, &owner, &ticket, &inputs)).await?;
        if is_new {
            self.take_in_hand(id, Some(place));
        }
        Ok(is_new)
    }

    async fn get(&self, id: &str) -> Result<Job> {
        self.job(self.record(id).await?).await
    }

    async fn list(&self, filter: &Filter) -> Result<Listing> {
        let wanted = filter.clone();
        let listed = self.read(move |records| records.list(&wanted)).await?;
        let (mut records, total) = listed.ok_or_else(|| Reason::Invalid.because("the cursor names no run"))?;
        let has_more = records.len() > filter.limit;
        records.truncate(filter.limit);
        let next = records.last().filter(|_| has_more).map(|last| last.id.clone());
        let mut jobs = Vec::new();
        for record in records {
            jobs.extend(Some(self.job(record).await?).filter(|job| filter.status.is_none_or(|it| it == job.status)));
        }
        Ok(Listing { jobs, next, total })
    }

    async fn position(&self, id: &str) -> Result<(JobStatus, u64)> {
        let wanted = id.to_owned();
        self.read(move |records| records.position(&wanted)).await?.ok_or_else(|| Refusal::unknown("run", id))
    }

    fn follow(&self, id: &str, after: u64) -> Feed {
        feeds::follow(self.clone(), id, after)
    }

    async fn answer(&self, id: &str, mut answers: Vec<QueuedAnswer>) -> Result<bool> {
        let masks = self.masks(id);
        answers.iter_mut().filter_map(|it| it.answer.outcome.as_mut()).for_each(|outcome| masks.scrub_json(outcome));
        let (job, owner) = (id.to_owned(), self.0.owner.clone());
        let before = self.promise(move |records| records.add_answers(&job, &owner, answers)).await?;
        if before == Some(JobStatus::Paused) {
            self.take_in_hand(id, None);
        }
        Ok(before.is_some())
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        // It may pause just before it hears of this, and then has to be cancelled as a paused one.
        if let Some(handle) = self.handle_of(id) {
            handle.cancel().await;
        }
        let record = self.record(id).await?;
        if record.status.has_ended() {
            return Ok(());
        }
        if record.status == JobStatus::Paused {
            self.cancel_at_rest(id, record.status, record.output.unwrap_or_default()).await?;
            // An answer may have come first, and then it is running again.
            return self.cancel(id).await;
        }
        self.adopt(record.owner, Some(id.to_owned())).await?;
        let elsewhere = || Reason::Conflict.because(format!("another process has the run {id}, so cancel it there"));
        self.handle_of(id).ok_or_else(elsewhere)?.cancel().await;
        Ok(())
    }

    async fn resume(&self, id: &str) -> Result<()> {
        if self.0.journal.is_none() {
            return Err(Reason::Conflict.because("the server keeps no journal, so no run can be resumed"));
        }
        let record = self.record(id).await?;
        let (job, owner) = (id.to_owned(), self.0.owner.clone());
        if !record.status.is_settled() {
            self.adopt(record.owner, Some(job)).await?;
        } else if self.promise(move |records| records.requeue(&job, &owner, record.status)).await? {
            self.take_in_hand(id, None);
        }
        Ok(())
    }

    fn in_hand(&self) -> Vec<String> {
        let mut ids = Vec::from_iter(lock(&self.0.in_hand).keys().cloned());
        ids.sort();
        ids
    }

    async fn stop(&self) {
        self.0.interruption.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        lock(&self.0.claim).take();
    }

    async fn load_session(&self, id: &str) -> Result<Option<(u64, Value)>> {
        let id = id.to_owned();
        self.read(move |records| records.session(&id)).await
    }

    async fn replace_session(&self, id: &str, version: u64, session: Value) -> Result<bool> {
        let id = id.to_owned();
        self.write(move |records| records.replace_session(&id, version, &session)).await
    }

    async fn delete_session(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        self.promise(move |records| records.delete_session(&id)).await
    }
}

/// Removes the jobs of these runs from the `jobs.db` in `folder`, if there is one.
pub async fn remove_jobs(folder: &Path, run_ids: Vec<String>) -> Result<()> {
    if !folder.join(database::FILE).exists() {
        return Ok(());
    }
    let database = Database::open(Some(folder), String::new())?;
    for ids in run_ids.chunks(1000).map(<[_]>::to_vec) {
        database.with(Access::Write, move |records| ids.iter().try_for_each(|id| records.remove(id))).await?;
    }
    Ok(())
}
