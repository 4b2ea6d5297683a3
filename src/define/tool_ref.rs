use std::sync::Arc;

use crewcore::base::problem::Located;
use crewcore::spec::{Code, ToolCode, ToolSpec};
use crewcore::values::toolset::Toolset;

use super::Faults;
use crate::Tool;

/// Whatever can be given as a tool: a `#[tool]` function, a [`Tool`], a built-in one, a command, a Python file, an
/// OpenAPI document, or the name of any of these.
#[derive(Debug, Clone)]
pub struct ToolRef(pub(super) ToolSpec, pub(super) Faults);

impl ToolRef {
    pub(crate) fn of(spec: impl Into<ToolSpec>) -> Self {
        Self(spec.into(), Faults::default())
    }

    pub(crate) fn of_toolset(name: impl Into<String>, toolset: impl Toolset + 'static) -> Self {
        Self::of(Code::new(name, Arc::new(ToolCode::new(Arc::new(toolset)))))
    }

    #[track_caller]
    pub(crate) fn declare(self, faults: &mut Faults) -> Located<ToolSpec> {
        let Self(spec, own_faults) = self;
        faults.0.extend(own_faults.0);
        Located::here(spec)
    }
}

impl From<Tool> for ToolRef {
    fn from(tool: Tool) -> Self {
        Self::of(tool.into_code())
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
        Self::of(Code::<ToolCode>::unbound(name))
    }
}
