//! Where `output_file` may point.

use std::path::{Path, PathBuf};

use super::Wiring;
use crate::base::problem::{Located, Problem};
use crate::base::text::excerpt;
use crate::spec::{CrewSpec, NameLists, Secret, Wrapped};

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
    } else if has_new_hidden_part(template, filled) {
        "is made a hidden file by an input or an item"
    } else {
        return Ok(filled.into());
    };
    let fix = "use a file in or below the project's folder, or write an absolute path in full";
    Err(template.place.error(format!("`output_file` {fault}: `{}`", excerpt(filled, 100)), fix))
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '\\']).map(str::trim).filter(|part| !["", "."].contains(part))
}

/// A hidden file or folder, such as `.env` or `.git`, is written only if the author spelt it out.
fn has_new_hidden_part(template: &str, filled: &str) -> bool {
    let is_spelt_out = |part: &str| {
        let starts = |written: &str| {
            written.split_once('{').is_some_and(|(start, _)| start.len() > 1 && part.starts_with(start))
        };
        parts(template).any(|written| written == part || starts(written))
    };
    parts(filled).any(|part| part.starts_with('.') && !is_spelt_out(part))
}

/// As a file system that ignores case would see it.
pub(crate) fn normalized(path: &str) -> String {
    parts(path).map(|part| part.trim_end_matches('.').to_lowercase()).collect::<Vec<_>>().join("/")
}

/// The files that make up a project, or that it runs. No input or item may turn an `output_file` into one of them.
#[derive(Debug, Clone)]
pub(super) struct ProjectFiles {
    /// Those that the crew's settings name.
    named: Vec<String>,
}

#[rustfmt::skip]
const KNOWN_FILES: &[&str] = &[
    "crew.yaml", "crew.yml", "crew.json", "crew.jsonc", "crew.lock", "agents.y*ml", "tasks.y*ml", "config/agents.y*ml",
    "config/tasks.y*ml", "src/*config/agents.y*ml", "src/*config/tasks.y*ml", "agents/*.json", "agents/*.jsonc",
    "crew.py", "src/*crew.py", "src/*main.py", "src/main.rs", "build.rs", "cargo.toml", "cargo.lock", "pyproject.toml",
    "package.json",
];

impl ProjectFiles {
    pub fn of(spec: &CrewSpec, wiring: &Wiring) -> Self {
        let mut named = Vec::new();
        if spec.tasks.values().any(|task| task.output_file.as_ref().is_some_and(|path| path.contains('{'))) {
            let servers = wiring.sources.iter().filter_map(|source| Some(&source.server()?.endpoint));
            let guardrails = spec.tasks.values().flat_map(|task| &task.guardrails).filter_map(|rule| rule.command());
            for endpoint in servers.chain(guardrails.map(|command| &command.endpoint)) {
                let words = endpoint.command.as_deref().into_iter().chain(endpoint.args.iter().map(Secret::expose));
                let words = words.chain(endpoint.wraps.as_ref().and_then(Wrapped::file));
                let cwd = endpoint.cwd.as_deref().unwrap_or_default();
                named.extend(words.flat_map(|word| [normalized(word), normalized(&format!("{cwd}/{word}"))]));
            }
            named.extend(spec.mcp_config.iter().map(|path| normalized(path)));
            named.extend(spec.schema_files.iter().map(|path| normalized(path)));
        }
        Self { named }
    }

    pub fn check(&self, template: &Located<String>, filled: &Path) -> Result<(), Problem> {
        let shown = filled.display().to_string();
        let path = normalized(&shown);
        let is_own = |path: &str| {
            KNOWN_FILES.iter().any(|known| NameLists::matches(known, path))
                || self.named.iter().any(|named| named == path)
        };
        // The project's folder is not known here, so any end of an absolute path may be within it, unless the author
        // wrote the file's name out.
        let written = normalized(template);
        let ends = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        let is_name_written = parts(&written).last() == parts(&path).last();
        let mut ends = ends.filter(|_| filled.is_absolute() && !is_name_written);
        if path == written || !(is_own(&path) || ends.any(is_own)) {
            return Ok(());
        }
        let fault = format!(
            "`output_file` is made one of the project's own files by an input or an item: `{}`",
            excerpt(&shown, 100)
        );
        Err(template.place.error(fault, "write into a folder of its own, such as out/{item}"))
    }
}
