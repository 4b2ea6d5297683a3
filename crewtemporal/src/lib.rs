//! The loop as a Temporal workflow.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.
//!
//! A `client` starts the `workflow`, which any `worker` may drive. Its `effects` become errands, which `dispatch` sends
//! as activities to the one worker that is the run's host. There a `desk` carries them out in process.

mod activities;
mod client;
mod desk;
mod dispatch;
mod effects;
mod follow;
mod identity;
mod memory;
mod turns;
mod wire;
mod worker;
mod workflow;

use crewcore::base::secrets::Secrets;
use crewcore::plan::Wiring;
use crewcore::spec::CrewSpec;
use futures::future::BoxFuture;
use serde_json::Value;

pub use client::{Client, Listed, Settings, Standing};
pub use desk::{Desk, Hosted};
pub use follow::Follower;
pub use identity::Identity;
pub use wire::{Ending, Order, Previous};
pub use worker::{replay, work};

/// A worker's own crew.
pub trait Workshop: Send + Sync + 'static {
    fn spec(&self) -> &CrewSpec;

    fn wiring(&self) -> &Wiring;

    fn identity(&self) -> &Identity;

    fn secrets(&self) -> &Secrets;

    fn check_answer(&self, task: &str, answer: &Value) -> Result<(), String>;

    /// Readies the models and servers of a run, and serves its desk until that is closed.
    fn host(&self, desk: Desk) -> BoxFuture<'static, ()>;

    /// Tells whoever runs the worker.
    fn warn(&self, message: String);
}
