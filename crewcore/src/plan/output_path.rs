//! Where `output_file` may point.

use std::path::PathBuf;

use crate::base::problem::{Located, Problem};
use crate::base::text::excerpt;

/// The path that `template` became, unless it or an input in it leads out of its folder.
pub(super) fn checked(template: &Located<String>, filled: &str) -> Result<PathBuf, Problem> {
    // Both kinds of separator count everywhere, so that a crew is as safe on one system as on another.
    let is_rooted = |path: &str| path.starts_with(['/', '\\', '~']) || path.get(1..2) == Some(":");
    let fault = if filled.split(['/', '\\']).any(|part| part.trim() == "..") {
        "leads out of its folder with `..`"
    } else if is_rooted(filled) && !is_rooted(template) {
        "is made absolute by an input"
    } else if filled.starts_with(['~', '$']) {
        "starts with `~` or `$`, which are not expanded"
    } else if filled.is_empty() || filled.ends_with(['/', '\\']) || filled.contains(char::is_control) {
        "is not the name of a file"
    } else {
        return Ok(filled.into());
    };
    let fix = "use a file in or below the project's folder, or write an absolute path in full";
    Err(template.place.error(format!("`output_file` {fault}: `{}`", excerpt(filled, 100)), fix))
}
