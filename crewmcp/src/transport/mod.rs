//! The three ways in which messages travel. They are ours so that each passes through the inbox and within limits.

mod events;
mod orphans;
mod remote;
mod sse;
mod stdio;
mod streamable;

pub(crate) use remote::{Remote, RemoteError};
pub(crate) use sse::Sse;
pub(crate) use stdio::Stdio;
pub(crate) use streamable::streamable_http;

/// A message as it goes on the wire.
fn written(message: &rmcp::model::ClientJsonRpcMessage) -> Vec<u8> {
    crewcore::base::json::bytes_with_plain_integers(serde_json::to_vec(message).unwrap_or_default())
}
