//! The models, servers, code and people of one run, in this process. Nothing here knows of storing or resuming.

mod budget;
mod guardrails;
mod host;
#[cfg_attr(not(feature = "knowledge"), path = "no_knowledge.rs")]
pub(crate) mod knowledge;
mod models;
mod narration;
mod person;
mod resources;
mod retry;
mod run;
mod toolbox;

pub(crate) use budget::Budget;
#[cfg(feature = "eval")]
pub(crate) use guardrails::run_command;
pub(crate) use host::CallHost;
pub(crate) use models::llm_of;
#[cfg(feature = "temporal")]
pub(crate) use person::ask_person;
pub(crate) use resources::{Resources, expand_all, needs_of_every_run};
pub(crate) use run::LiveRun;
pub(crate) use toolbox::{Toolbox, expand_servers, missing_state};
