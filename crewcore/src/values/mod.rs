//! What passes through a run, and the traits that users implement. `crewkit` exports most of these types.

pub mod condition;
pub mod context;
pub mod edition;
pub mod elicitation;
pub mod embedder;
pub mod event;
pub mod failure;
pub mod host;
pub mod journal;
pub mod knowledge;
pub mod lockfile;
pub mod model;
pub mod output;
pub mod person;
pub mod question;
pub mod reading;
pub mod report;
pub mod scope;
pub mod seconds;
pub mod source;
pub mod spans;
pub mod tools;
pub mod toolset;
pub mod usage;
pub mod verdict;
