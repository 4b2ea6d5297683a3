//! Evaluations: what a `suite` of cases expects, whether a run meets a `check`, and the `report`. It runs no crew.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.

pub mod check;
mod comparison;
pub mod keys;
mod marking;
pub mod pages;
pub mod report;
pub mod statistics;
pub mod suite;
mod summary;

pub use comparison::{Change, Comparison};
pub use marking::Finished;
