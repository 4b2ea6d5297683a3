//! Knowledge, memory, skills and a task's input files.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.
//!
//! The files of `sources` are cut into `passages`, which the `index` keeps and searches. `memory` ranks the records of
//! one scope, wherever they are kept. Both take `vectors` from an embedder, if there is one.

mod attachments;
mod database;
mod index;
pub mod memory;
mod passages;
mod query;
mod skills;
mod sources;
mod vectors;

pub use attachments::read_input_file;
pub use index::{Changes, Index, Search, Skipped, Web};
pub use skills::Skills;
pub use sources::check_source;

/// An error is a cause, and then its fix on a line of its own.
pub type Result<T> = std::result::Result<T, String>;

/// Where a project keeps what it stores.
const STATE_FOLDER: &str = ".crew";
