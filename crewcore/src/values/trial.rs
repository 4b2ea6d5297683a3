//! How a run is kept from changing things.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The default is a real run. A journal stores this, so that a trial is still one when it is resumed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    /// Only calls that are safe to repeat are sent.
    pub is_dry: bool,
    /// It is one of an evaluation, and so starts with an empty memory, and needs each of its servers.
    pub is_evaluated: bool,
    /// They hold over the crew's.
    pub stubs: Map<String, Value>,
}

impl Trial {
    /// Only a real run writes output files, and saves to memory.
    pub fn is_real(&self) -> bool {
        !self.is_dry && !self.is_evaluated
    }
}
