//! What an MCP server can reach of the run that is calling it.

use async_trait::async_trait;

use crate::values::elicitation::{Elicitation, ElicitationReply};
use crate::values::model::{ModelReply, ModelRequest};

#[async_trait]
pub trait Host: Send + Sync {
    fn progress(&self, progress: f64, total: Option<f64>, message: Option<&str>);

    fn log(&self, server: &str, level: &str, message: &str);

    fn warn(&self, message: &str);

    async fn elicit(&self, request: Elicitation) -> ElicitationReply;

    /// One request to the calling agent's model. Returns the model's name beside its reply.
    async fn sample(&self, request: ModelRequest) -> Result<(String, ModelReply), String>;
}

impl std::fmt::Debug for dyn Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Host")
    }
}
