//! What the name after `local/` means.

use std::path::{Path, PathBuf};

use crewcore::base::problem::{Place, Problem};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// A folder as Hugging Face lays one out, or a GGUF file.
    OnDisk(PathBuf),
    /// `OWNER/NAME`, or one GGUF file of it.
    Repository { name: String, file: Option<String> },
}

impl Source {
    pub fn parse(name: &str, dir: &Path, place: &Place) -> Result<Self, Problem> {
        if let Some(path) = dir.join(name).canonicalize().ok().filter(|_| !name.is_empty()) {
            return Ok(Self::OnDisk(path));
        }
        let parts: Vec<_> = name.split('/').collect();
        match parts.as_slice() {
            [_, _] if is_plain(name) && !is_gguf(name) => Ok(Self::Repository { name: name.to_owned(), file: None }),
            [owner, repository, file @ ..] if is_plain(name) && is_gguf(name) && !file.is_empty() => {
                Ok(Self::Repository { name: format!("{owner}/{repository}"), file: Some(file.join("/")) })
            }
            _ => Err(place.error(
                format!("the model `{name}` is no folder, GGUF file or repository"),
                "write local/OWNER/NAME, or a path from the project's folder",
            )),
        }
    }
}

pub(super) fn is_gguf(name: &str) -> bool {
    name.to_lowercase().ends_with(".gguf")
}

/// Whether `path` is safe as part of both a URL and a path in the cache.
pub(super) fn is_plain(path: &str) -> bool {
    let is_plain_part = |part: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    path.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && is_plain_part(part))
}
