//! What differs between this machine and Temporal: where jobs and sessions are kept, and who runs them.

use std::sync::Arc;

use async_trait::async_trait;
use crewcore::step::QueuedAnswer;
use crewcore::values::event::Event;
use futures::stream::BoxStream;
use serde_json::Value;

use crate::{Inputs, Job, JobStatus, Result, Ticket};

/// An event of a job.
#[derive(Clone)]
pub struct Notice {
    /// It rises, also over a resume. An event that is only live has none.
    pub number: Option<u64>,
    pub event: Arc<Event>,
}

impl Notice {
    /// Whether an event of this kind is only for those who are listening when it happens.
    pub fn is_only_live(event: &Event) -> bool {
        matches!(
            event,
            Event::Text { .. }
                | Event::TextWithdrawn { .. }
                | Event::ToolProgress { .. }
                | Event::ModelLoading { .. }
                | Event::Indexing { .. }
        )
    }
}

/// It ends early if its events cannot be read.
pub type Feed = BoxStream<'static, Notice>;

#[derive(Clone, Default)]
pub struct Filter {
    pub status: Option<JobStatus>,
    pub session: Option<String>,
    /// The id of the last job of the page before.
    pub before: Option<String>,
    pub limit: usize,
    /// Whether `total` is wanted, which may mean looking at every job.
    pub counts: bool,
}

pub struct Listing {
    /// The latest first.
    pub jobs: Vec<Job>,
    /// The `before` of the next page, if there is one.
    pub next: Option<String>,
    pub total: usize,
}

#[async_trait]
pub trait Backend: Send + Sync {
    /// Keeps the job before it returns. False if there is one with this id already.
    async fn start(&self, id: &str, ticket: &Ticket, inputs: Inputs) -> Result<bool>;

    async fn get(&self, id: &str) -> Result<Job>;

    async fn list(&self, filter: &Filter) -> Result<Listing>;

    /// How the job stands, and the number of its last event.
    async fn position(&self, id: &str) -> Result<(JobStatus, u64)>;

    /// The events after the one with this number, without end.
    fn follow(&self, id: &str, after: u64) -> Feed;

    /// Has the job go on with these. False if one of their questions has been answered meanwhile.
    async fn answer(&self, id: &str, answers: Vec<QueuedAnswer>) -> Result<bool>;

    /// Returns once the job has stopped.
    async fn cancel(&self, id: &str) -> Result<()>;

    /// Goes on with a job that failed, was cancelled, or lost its process.
    async fn resume(&self, id: &str) -> Result<()>;

    /// The ids of the jobs that this process has in hand.
    fn in_hand(&self) -> Vec<String>;

    /// Interrupts those, and leaves them to be resumed.
    async fn stop(&self);

    /// A session and its version.
    async fn load_session(&self, id: &str) -> Result<Option<(u64, Value)>>;

    /// False unless the session has this version, which is 0 for one that does not exist.
    async fn replace_session(&self, id: &str, version: u64, session: Value) -> Result<bool>;

    async fn delete_session(&self, id: &str) -> Result<()>;
}
