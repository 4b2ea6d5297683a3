//! Whoever a run can put questions to.

use async_trait::async_trait;

use crate::values::context::RunContext;
use crate::values::elicitation::{Elicitation, ElicitationReply};
use crate::values::model::ToolCall;
use crate::values::question::{Approval, Question, Review};

/// Answers a run's questions: at a terminal, in a web page or by a rule. Implement the methods that you need.
///
/// No time limit runs while an answer is awaited.
#[async_trait]
#[allow(unused_variables)]
pub trait Person: Send + Sync {
    /// Who they are, for the record of each decision that they make.
    fn name(&self) -> Option<String> {
        None
    }

    /// A tool that `require_approval` names is about to be called. By default nobody answers, and it is not run.
    ///
    /// Edited arguments that do not fit the tool's schema are a warning. After three such, the question is unanswered.
    async fn approve(&self, context: &RunContext, call: &ToolCall) -> Approval {
        Approval::Unanswered
    }

    /// A task with `human_input` has an answer. By default nobody answers, and the run stops there.
    async fn review(&self, context: &RunContext, answer: &str) -> Review {
        Review::Unanswered
    }

    /// A flow asks for feedback on an output. Empty text chooses the default. By default nobody answers.
    async fn feedback(&self, context: &RunContext, question: &Question) -> Option<String> {
        None
    }

    /// An MCP server wants something of the user, in the middle of a tool call. By default it is declined.
    async fn elicit(&self, context: &RunContext, request: &Elicitation) -> ElicitationReply {
        ElicitationReply::Decline
    }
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
