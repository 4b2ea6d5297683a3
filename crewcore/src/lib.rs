//! What a crew is and how it runs: no HTTP, no MCP, no terminal and no async runtime.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.
//!
//! Its modules are layers, and each imports only those before it: [`base`], [`values`], [`spec`], [`load`],
//! [`prompts`], [`plan`], [`step`] and [`run`].

pub mod base;
pub mod load;
pub mod plan;
pub mod prompts;
pub mod run;
pub mod spec;
pub mod step;
pub mod values;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose data stays sound even if a holder panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Any error.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
