#![doc = include_str!("tour.md")]
#![warn(missing_docs, missing_debug_implementations)]
// To prove that a flow's run is `Send`, the compiler follows it down through a crew's whole loop.
#![recursion_limit = "256"]

// So that the macros' paths hold in this crate's own examples too.
extern crate self as crewkit;

mod adapter;
mod blocking;
#[cfg(feature = "tools")]
pub mod builtin;
#[cfg_attr(not(feature = "flow"), path = "checked_flow/absent.rs")]
mod checked_flow;
#[cfg(feature = "eval")]
#[allow(missing_docs, missing_debug_implementations)] // It shows through `internal`.
mod columns;
mod companion;
mod crew;
#[cfg(feature = "crewai")]
mod crewai;
mod define;
mod error;
#[cfg(feature = "eval")]
pub mod eval;
#[cfg(feature = "flow")]
pub mod flow;
mod folder;
mod hooks;
mod inputs;
#[doc(hidden)]
#[allow(missing_docs, missing_debug_implementations)]
pub mod internal;
#[allow(missing_docs, missing_debug_implementations)] // Some of it shows through `internal`.
#[cfg_attr(not(feature = "journal"), allow(dead_code, unused_imports))] // And some is there only for that.
mod journal;
mod kickoff;
mod live;
mod macros;
mod model_settings;
mod offline_check;
mod output_file;
mod pacer;
mod pinning;
mod pins;
mod project;
mod runs;
mod runtime;
mod schema;
mod serve;
#[cfg(feature = "serve")]
mod service;
#[cfg(feature = "temporal")]
mod temporal;
pub mod testing;
mod tool;
mod tools;

/// Lets [`Model`], [`Toolset`], [`Hooks`], [`Person`] and [`Journal`] be implemented with `async fn`.
pub use async_trait::async_trait;
pub use crewcore::BoxError;
pub use crewcore::base::problem::{ConfigError, Problem};
pub use crewcore::spec::{Api, OnReject, Process};
pub use crewcore::values::chat::ChatMessage;
pub use crewcore::values::condition::ConditionContext;
pub use crewcore::values::context::{RunContext, State};
pub use crewcore::values::elicitation::{Elicitation, ElicitationReply};
pub use crewcore::values::event::Event;
pub use crewcore::values::failure::Failure;
pub use crewcore::values::journal::{Journal, RunEnds, RunLog};
pub use crewcore::values::model::{
    Message, Model, ModelError, ModelErrorKind, ModelReply, ModelRequest, TextStream, ToolCall, ToolMessage,
};
pub use crewcore::values::output::{CrewOutput, MethodOutput, ParseError, Status, TaskOutput, ToolCallRecord};
pub use crewcore::values::person::{Person, SignIn};
pub use crewcore::values::question::{Approval, Question, QuestionKind, Review};
pub use crewcore::values::question::{DecisionKind, DecisionRecord};
pub use crewcore::values::scope::TaskBrief;
pub use crewcore::values::source::{SourceRecord, SourceStatus};
pub use crewcore::values::tools::{FilterContext, Image, ToolDefinition, ToolResult};
pub use crewcore::values::toolset::Toolset;
pub use crewcore::values::usage::Usage;
#[doc(no_inline)]
pub use {schemars, serde, serde_json};

pub use adapter::{McpAdapter, McpAdapterBuilder};
pub use crew::Crew;
pub use define::{
    Agent, CommandTool, CrewBuilder, GuardrailCommand, Limits, Llm, McpServer, McpServerHttp, McpServerSse,
    McpServerStdio, NameOf, OAuth, OpenApiTools, PythonTools, RemoteAgent, Task, ToolFilter, ToolRef,
};
#[cfg(feature = "knowledge")]
pub use define::{KnowledgeConfig, KnowledgeSource, Memory};
pub use error::{Error, Result};
#[cfg(feature = "flow")]
pub use flow::Flow;
pub use hooks::{HookResult, Hooks};
pub use inputs::{Inputs, Labels};
pub use journal::Resume;
pub use kickoff::{Ask, Batch, Events, Kickoff};
pub use macros::{crew, tool, typed};
pub use model_settings::ModelSettings;
pub use pinning::{LockedServer, LockedTools};
#[cfg(feature = "journal")]
pub use runs::SqliteJournal;
pub use runs::{Run, RunFilter, RunSummary, Runs};
pub use runtime::{Runtime, RuntimeBuilder};
pub use serve::{HttpServer, ToolServer};
#[cfg(feature = "serve")]
pub use service::{Service, ServiceBody, ServiceBuilder};
#[cfg(feature = "temporal")]
pub use temporal::{Temporal, TemporalBuilder};
pub use tool::Tool;
pub use tools::Tools;

/// What most programs need: `use crewkit::prelude::*`.
pub mod prelude {
    #[doc(no_inline)]
    pub use serde_json::{Value, json};

    #[doc(no_inline)]
    pub use crate::macros::{crew, tool, typed};

    #[doc(no_inline)]
    pub use crate::{
        Agent, Crew, CrewOutput, Event, HookResult, Hooks, Inputs, Limits, Llm, McpAdapter, McpServer, McpServerHttp,
        McpServerSse, McpServerStdio, Process, RunContext, Runtime, State, Task, Tool, ToolFilter, async_trait,
    };
}

/// Makes the Rust in each of these pages of the manual a test.
#[cfg(doctest)]
macro_rules! pages {
    ($($name:ident: $path:literal,)*) => { $(#[doc = include_str!(concat!("../docs/", $path, ".md"))] mod $name {})* };
}

#[cfg(all(doctest, feature = "eval", feature = "flow", feature = "knowledge", feature = "serve"))]
mod manual {
    pages! {
        runs: "guides/runs",
        orchestration: "guides/orchestration",
        checks: "guides/checks",
        budgets: "guides/budgets",
        flows: "guides/flows",
        flows_in_rust: "guides/flows-in-rust",
        mcp: "guides/mcp",
        own_tools: "guides/own-tools",
        tools: "guides/tools",
        oauth: "guides/oauth",
        mcp_security: "guides/mcp-security",
        secrets: "guides/secrets",
        recipes: "guides/recipes",
        research: "guides/research",
        knowledge: "guides/knowledge",
        documents: "guides/documents",
        memory: "guides/memory",
        skills: "guides/skills",
        models: "guides/models",
        clouds: "guides/clouds",
        embedded_model: "guides/embedded-model",
        batches: "guides/batches",
        trials: "guides/trials",
        evaluation: "guides/evaluation",
        replay: "guides/replay",
        tracing: "guides/tracing",
        journal: "guides/journal",
        serving: "guides/serving",
        chat: "guides/chat",
        runs_in_rust: "guides/runs-in-rust",
        projects: "reference/projects",
        protocols: "reference/protocols",
    }

    #[cfg(feature = "temporal")]
    pages! {
        temporal: "guides/temporal",
    }
}
