//! One file for each verb.

pub mod batch;
pub mod chat;
pub mod check;
pub mod completions;
mod dependency;
pub mod eval;
mod eval_add;
mod flow_plan;
mod graph;
pub mod knowledge;
pub mod mcp_call;
pub mod mcp_list;
pub mod mcp_lock;
pub mod mcp_login;
pub mod mcp_serve;
pub mod memory;
pub mod new;
pub mod resume;
pub mod run;
pub mod runs;
pub mod schema;
pub mod serve;
pub mod show;
#[cfg_attr(not(feature = "temporal"), path = "no_temporal.rs")]
pub mod temporal;
