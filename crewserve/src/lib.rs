//! A crew as a service.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.
//!
//! [`Jobs`] is the one job layer, with its `sessions`. Each protocol in [`http`] is a thin mapping onto it. Beneath it is
//! a [`Backend`]: the `local` one, or Temporal.

mod answers;
mod backend;
pub mod http;
mod job;
mod jobs;
pub mod local;
mod profile;
mod refusal;
mod reply;
mod sessions;

pub use answers::Verdict;
pub use backend::{Backend, Feed, Filter, Listing, Notice};
pub use job::{Job, JobStatus, Ticket};
pub use jobs::{CancelOnDrop, Jobs, Order};
pub use profile::Profile;
pub use refusal::{Reason, Refusal, Result};
pub use sessions::Session;

type Inputs = serde_json::Map<String, serde_json::Value>;
