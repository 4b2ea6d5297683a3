//! HTTP as models and MCP servers both need it: pooled clients, bounded bodies, and errors that hold no URL.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.

mod bearer;
mod body;
mod clients;
pub mod sse;

pub use bearer::has_bearer;
pub use body::{Fault, Obstacle, media_type, read_body, reason_in, refusal_reason, retry_after};
pub use clients::{Clients, Traceparent, USER_AGENT, header_map};
