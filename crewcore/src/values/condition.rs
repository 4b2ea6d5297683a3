//! What a task's `condition` may look at.

use serde_json::{Map, Value};

use super::output::TaskOutput;

/// What a task's condition decides on.
#[derive(Debug, Clone, serde::Serialize)]
pub struct ConditionContext<'a> {
    pub(crate) inputs: &'a Map<String, Value>,
    pub(crate) earlier: Vec<&'a TaskOutput>,
}

impl ConditionContext<'_> {
    /// The run's inputs.
    pub fn inputs(&self) -> &Map<String, Value> {
        self.inputs
    }

    /// The output of the earlier task called `name`.
    pub fn task(&self, name: &str) -> Option<&TaskOutput> {
        self.earlier.iter().find(|task| task.name == name).copied()
    }

    /// The output of the last earlier task that was not skipped.
    pub fn previous(&self) -> Option<&TaskOutput> {
        self.earlier.iter().rfind(|task| !task.skipped).copied()
    }
}
