//! MCP: transports, connections, the adapter that owns them for one kickoff, OAuth, and serving.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.
//!
//! From the outside in: a [`Hub`] lives as long as a runtime, and an [`Adapter`] as long as a kickoff. The adapter
//! keeps one connection for each server. A connection starts a session when one is needed, and again if it ends. A
//! session is rmcp's client on one of our transports. What a server sends in the middle of a request goes through the
//! router to whoever made that request. A command, a Python file or an OpenAPI document is `wrapped` in a server of our
//! own, so that all of this holds for it too.

mod adapter;
mod asks;
mod auth;
mod connection;
mod content;
mod deadline;
mod handshake;
mod hub;
mod inbox;
mod lists;
mod process;
mod request_error;
mod responder;
mod router;
mod serve;
mod server_tools;
mod session;
mod transport;
mod wrapped;

pub use adapter::Adapter;
pub use auth::{Browser, sign_in, sign_out};
pub use hub::Hub;
pub use process::{Finished, run_to_end};
pub use serve::{Asker, Progress, ToolServer};

/// The largest message from a server, and the most that all the pages of a list may hold.
pub const MAX_MESSAGE_BYTES: usize = 128 * 1024 * 1024;
