//! The loop as a Temporal workflow.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.
//!
//! A `client` starts the `workflow`, which any `worker` may drive. Its `backend` sends each step as an activity to the
//! one worker that is the run's `host`, where a `session` carries it out. A `checkpoint` hands the steps of one
//! execution to the next. The rules for reading them back are crewcore's.

mod activities;
mod backend;
mod chat_session;
mod checkpoint;
mod client;
mod error;
mod event_reader;
mod follow;
mod host_client;
mod host_session;
mod identity;
mod request_deltas;
mod wire;
mod worker;
mod workflow;

use std::sync::Arc;

use crewcore::base::secrets::Secrets;
use crewcore::plan::{Plan, Wiring};
use crewcore::spec::CrewSpec;
use crewcore::step::StepPath;
use crewcore::values::failure::Failure;
use crewcore::values::report::Report;
use futures::future::{BoxFuture, LocalBoxFuture};

pub use backend::WorkflowBackend;
pub use client::{Client, ListedRun, RunStatus, Settings, Start};
pub use error::Error;
pub use event_reader::EventReader;
pub use follow::Follower;
pub use host_session::{HostedRun, Session};
pub use identity::Identity;
pub use wire::{Ending, Previous, RunInput};
pub use worker::{replay, work};

/// A worker's own crew.
pub trait WorkerCrew: Send + Sync + 'static {
    fn spec(&self) -> &CrewSpec;

    /// The names of its tasks, or of a flow's methods.
    fn parts(&self) -> Vec<String>;

    /// That of the crew whose step this is.
    fn wiring_at(&self, path: &StepPath) -> &Wiring;

    fn identity(&self) -> &Identity;

    /// The crew that an earlier release made of the same files.
    fn earlier_reading(&self) -> Option<Arc<dyn WorkerCrew>>;

    fn secrets(&self) -> &Secrets;

    /// Drives its loop.
    fn run<'a>(
        &'a self,
        backend: &'a WorkflowBackend<'_>,
        report: &'a Arc<Report>,
        plan: &'a Plan,
    ) -> LocalBoxFuture<'a, Result<(), Failure>>;

    /// Readies the models and servers of a run, and serves its session until that is closed.
    fn host(&self, session: Session) -> BoxFuture<'static, ()>;

    /// Tells whoever runs the worker.
    fn warn(&self, run_id: &str, message: String);
}

/// The reading of a worker's project that a run was begun with, or else today's.
fn crew_for(crew: &Arc<dyn WorkerCrew>, run: &Identity) -> Arc<dyn WorkerCrew> {
    let fits = |crew: &Arc<dyn WorkerCrew>| crew.identity().objection(run).is_none();
    std::iter::successors(Some(crew.clone()), |crew| crew.earlier_reading()).find(fits).unwrap_or_else(|| crew.clone())
}
