//! What a tool filter that is a function is told.

/// Who a filter is deciding for.
#[derive(Debug, Clone)]
pub struct FilterContext {
    pub(crate) agent_name: String,
    pub(crate) agent_role: String,
    pub(crate) server_name: String,
}

impl FilterContext {
    /// The agent's name.
    pub fn agent_name(&self) -> &str {
        &self.agent_name
    }

    /// The agent's role as it was written. Inputs are not filled in, so none can widen what an agent may do.
    pub fn agent_role(&self) -> &str {
        &self.agent_role
    }

    /// The name of the server that offers the tool.
    pub fn server_name(&self) -> &str {
        &self.server_name
    }
}
