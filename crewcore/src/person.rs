//! Whoever a run can put questions to.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::context::RunContext;
use crate::model::ToolCall;

/// Answers a run's questions: at a terminal, in a web page or by a rule. Implement the methods that you need.
///
/// No time limit runs while an answer is awaited.
#[async_trait]
#[allow(unused_variables)]
pub trait Person: Send + Sync {
    /// A tool that `require_approval` names is about to be called. By default nobody answers, and it is not run.
    async fn approve(&self, context: &RunContext, call: &ToolCall) -> Approval {
        Approval::Unanswered
    }

    /// A task with `human_input` has an answer. By default nobody answers, and the run stops there.
    async fn review(&self, context: &RunContext, answer: &str) -> Review {
        Review::Unanswered
    }

    /// An MCP server wants something of the user, in the middle of a tool call. By default it is declined.
    async fn elicit(&self, context: &RunContext, request: &Elicitation) -> ElicitationReply {
        ElicitationReply::Decline
    }
}

/// A person's decision on a tool call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Approval {
    /// Run it.
    Approve,
    /// Run it with these arguments instead.
    Edit(Map<String, Value>),
    /// Do not run it, and tell the model this.
    #[serde(rename = "Refuse")] // As journals have it.
    Deny(String),
    /// Nobody decided.
    Unanswered,
}

/// A person's decision on an answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Review {
    /// It will do.
    #[serde(rename = "Accept")] // As journals have it.
    Approve,
    /// Send it back with this feedback.
    Revise(String),
    /// Nobody decided.
    Unanswered,
}

/// What an MCP server wants of the user: a form filled in, or a page visited. All of it is the server's own text.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Elicitation {
    /// The server's name.
    pub server: String,
    /// Why it asks.
    pub message: String,
    /// The JSON Schema of the form: an object of plain fields. Null if there is a page instead.
    pub schema: Value,
    /// The page. Show its address, and let the user decide whether to open it.
    pub url: Option<String>,
}

/// A page at which a person can sign in to an MCP server.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SignIn {
    /// The server's name.
    pub server: String,
    /// The page, to be opened in a browser on this machine.
    pub url: String,
}

pub fn sign_in(server: &str, url: &str) -> SignIn {
    SignIn { server: server.to_owned(), url: url.to_owned() }
}

/// The request with these `params`, as MCP writes them.
pub fn elicitation(server: &str, params: &Value) -> Elicitation {
    Elicitation {
        server: server.to_owned(),
        message: params["message"].as_str().unwrap_or_default().to_owned(),
        schema: params["requestedSchema"].clone(),
        url: params["url"].as_str().map(str::to_owned),
    }
}

/// The user's reply to an [`Elicitation`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum ElicitationReply {
    /// Yes, with the form's fields. One that is left out takes its default.
    Accept(Map<String, Value>),
    /// No.
    Decline,
    /// The question was dismissed.
    Cancel,
}
