use std::sync::Arc;

use crewcore::spec::{Code, ToolCode, ToolSpec};
use crewcore::values::toolset::Toolset;

use crate::Tool;

/// Whatever can be given as a tool: a `#[tool]` function, a [`Tool`], a built-in one, or the name of either kind.
#[derive(Debug, Clone)]
pub struct ToolRef(pub(crate) ToolSpec);

impl ToolRef {
    pub(crate) fn of_toolset(name: impl Into<String>, toolset: impl Toolset + 'static) -> Self {
        Self(Code::new(name, Arc::new(ToolCode::new(Arc::new(toolset)))).into())
    }
}

impl From<Tool> for ToolRef {
    fn from(tool: Tool) -> Self {
        Self(tool.into_code().into())
    }
}

impl From<&Tool> for ToolRef {
    fn from(tool: &Tool) -> Self {
        tool.clone().into()
    }
}

/// A `#[tool]` function is a function that makes a tool.
impl<F: FnOnce() -> Tool> From<F> for ToolRef {
    fn from(make: F) -> Self {
        make().into()
    }
}

impl From<&str> for ToolRef {
    fn from(name: &str) -> Self {
        Self(Code::unbound(name).into())
    }
}
