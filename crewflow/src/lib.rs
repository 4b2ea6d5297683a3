//! What a flow is and how it runs: crews, agents and tools in a graph, in CrewAI's format `crewai.flow/v1`.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.
//!
//! A file is read by [`load`] into a [`spec`], which is [`check`]ed and then [`run`] through crewcore's steps. Like
//! crewcore's loop, a run does no I/O, reads no clock and spawns nothing.

pub mod chat;
pub mod check;
pub mod crews;
mod data;
pub mod expression;
pub mod graph;
pub mod keys;
pub mod limits;
pub mod load;
pub mod resume;
pub mod run;
pub mod spec;
pub mod state;
