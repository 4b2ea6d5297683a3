//! What a crew is and how it runs: no HTTP, no MCP, no terminal and no async runtime.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.
//!
//! Data goes one way: [`load`] or a builder makes a [`spec::CrewSpec`]; [`plan`] checks it and fills in the
//! inputs; [`run`] drives the plan through [`effects::Effects`]; [`report`] folds the events into the output.

pub mod authored;
pub mod context;
pub mod edition;
pub mod effects;
pub mod event;
pub mod failure;
pub mod guard;
pub mod host;
pub mod journal;
pub mod json;
pub mod ledger;
pub mod load;
pub mod lockfile;
pub mod meter;
pub mod model;
pub mod output;
pub mod person;
pub mod plan;
pub mod problem;
pub mod prompts;
mod ranking;
pub mod report;
pub mod run;
pub mod secrets;
pub mod spans;
pub mod spec;
pub mod text;
pub mod thinking;
pub mod tools;
pub mod vars;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose data stays sound even if a holder panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Any error.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
