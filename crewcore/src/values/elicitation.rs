//! What an MCP server asks of the user during a call.

use serde_json::{Map, Value};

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
