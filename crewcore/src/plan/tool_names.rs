//! The names that a model sees: distinct, stable, and in the alphabet that every provider accepts.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use crate::base::text::head;
use crate::prompts::{ASK_COWORKER, DELEGATE, READ_MORE, TOOL_SEARCH};

const MAX_LENGTH: usize = 64;

/// Hands out names for one agent's tools.
pub struct ToolNames {
    taken: BTreeSet<String>,
}

impl Default for ToolNames {
    fn default() -> Self {
        Self { taken: BTreeSet::from([READ_MORE, TOOL_SEARCH, DELEGATE, ASK_COWORKER].map(str::to_owned)) }
    }
}

impl ToolNames {
    /// `prefix_tool` where that is valid and free. Otherwise a hash of the originals keeps the name distinct.
    pub fn assign(&mut self, prefix: &str, tool: &str) -> String {
        let safe_prefix = sanitize(prefix);
        let safe_tool = sanitize(tool);
        let plain = compose(&safe_prefix, &safe_tool, "");
        let is_faithful = safe_tool == tool && plain.ends_with(tool);
        let hashed = (0u32..).map(|attempt| {
            let digest = Sha256::digest(format!("{prefix}\0{tool}\0{attempt}"));
            compose(&safe_prefix, &safe_tool, &format!("_{}", &format!("{digest:x}")[..8]))
        });
        let mut candidates = is_faithful.then_some(plain).into_iter().chain(hashed);
        candidates.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }
}

fn sanitize(name: &str) -> String {
    let parts = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

/// Fits the parts into the limit, cutting the prefix before the tool's own name.
fn compose(prefix: &str, tool: &str, suffix: &str) -> String {
    let room = MAX_LENGTH - suffix.len();
    let prefix = head(prefix, room.saturating_sub(tool.len() + 1));
    let name = [prefix, tool].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_");
    let lead = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "t_" };
    format!("{}{suffix}", head(&format!("{lead}{name}"), room))
}
