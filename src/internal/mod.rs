//! What the macros and the `crew` command need. It is no part of crewkit's API, and changes without notice.

#[cfg(feature = "journal")]
pub mod batches;
#[cfg(feature = "eval")]
pub mod eval;
#[cfg(feature = "knowledge")]
pub mod knowledge;
pub mod macros;
pub mod project;
#[cfg(feature = "journal")]
pub mod runs;
#[cfg(feature = "serve")]
pub mod service;
pub mod survey;
#[cfg(feature = "temporal")]
pub mod temporal;
