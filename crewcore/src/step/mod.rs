//! What is durable about a run, apart from where it is stored.
//!
//! The loop does no I/O, reads no clock and spawns nothing. Each thing that it needs is a [`Request`] at a
//! [`StepPath`], which is the same on every run of the same plan. [`Steps`] holds the one set of rules that decides
//! whether a request is read back from the [`StepLog`] or carried out. A [`Backend`] only says where a step is stored
//! and who carries it out, and in the end that is always the [`Live`] code of some process.

pub mod authored_prompt;
mod backend;
mod decision;
mod live;
mod log;
mod meter;
mod path;
mod pauses;
mod request;
pub mod requests;
mod rules;

pub use backend::{Backend, Performed};
pub use decision::{Answer, Decision, InvalidArguments, QueuedAnswer, subject_of};
pub use live::{Hook, Live, LiveKnowledge};
pub use log::{Kind, LogState, Record, Spending, StepLog};
pub use meter::{Draw, Meter, Spent};
pub use path::{Segment, StepPath};
pub use pauses::Pauses;
pub use request::{Objection, Request, Retry, SideEffect, Step};
pub use rules::Steps;
