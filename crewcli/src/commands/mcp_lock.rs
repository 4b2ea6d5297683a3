//! `crew mcp lock`.

use std::path::Path;

use crewkit::LockedServer;
use crewkit::internal::project;

use crate::exit::{Exit, Outcome};
use crate::screen;

pub async fn lock(dir: &Path) -> Outcome {
    let crew = project::for_pinning(dir)?;
    crew.warnings().iter().for_each(screen::problem);
    let pinned = crew.lock_tools().await?;
    pinned.warnings.iter().for_each(screen::warn);
    let line = |LockedServer { name, tool_count, changes, .. }| {
        format!("{name}: {}{}\n", screen::counted(tool_count, "tool"), changes.unwrap_or_default())
    };
    let lines: String = pinned.servers.into_iter().map(line).collect();
    screen::print(&format!("{lines}Wrote crew.lock. Read it before you commit it: a model obeys what it says."))?;
    Ok(Exit::Done)
}
