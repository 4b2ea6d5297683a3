//! What crewkit's own tests stand on: a mock model provider, a fake MCP server, and projects in temporary folders.
//!
//! Both speak their protocols by hand, so that they can misbehave and share no bug with the code under test.

mod authority;
pub mod desk;
pub mod documents;
mod fake_server;
mod loopback;
mod mock_model;
mod project;
mod remote_server;
mod served;
mod stdio_server;
mod temporal;

pub use loopback::{Request, browse, closed_port, serve};
pub use mock_model::{MockModel, Reply};
pub use project::{Project, Ran, assert_has, assert_lacks, eventually, example, is_running, peak_megabytes};
pub use remote_server::RemoteServer;
pub use served::{Client, Served};
pub use stdio_server::serve_stdio;
pub use temporal::{Running, TemporalServer};
