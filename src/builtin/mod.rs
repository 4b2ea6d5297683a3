//! The built-in tools, with options. Their names alone, `"fetch"` and `"files"`, give them with their defaults.
//!
//! ```
//! use crewkit::builtin::{Fetch, Files};
//!
//! let researcher = crewkit::Agent::new("Researcher", "Find out", "Curious.")
//!     .tool(Fetch::new().user_agent("my-crew/1.0"))
//!     .tool(Files::new("notes").write(true));
//! ```

mod crewai;

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use crewcore::spec::{Builtin, FetchSpec, FilesSpec};
use crewcore::values::seconds::Seconds;

pub use crewai::{DirectoryReadTool, FileReadTool, FileWriterTool, ScrapeWebsiteTool, SerperDevTool};

use crate::ToolRef;

/// The tool `fetch`, which reads a web page as Markdown.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Fetch(FetchSpec);

impl Fetch {
    /// It reaches only public addresses, and obeys robots.txt.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also allows loopback, private and link-local addresses. Remember that a model picks the URL.
    pub fn allow_private(self, allow_private: bool) -> Self {
        Self(FetchSpec { allow_private, ..self.0 })
    }

    /// Fetches pages that a site's robots.txt disallows.
    pub fn ignore_robots_txt(self, ignore_robots_txt: bool) -> Self {
        Self(FetchSpec { ignore_robots_txt, ..self.0 })
    }

    /// The User-Agent header. Its first word is the name that is looked for in robots.txt.
    pub fn user_agent(self, user_agent: impl Into<String>) -> Self {
        Self(FetchSpec { user_agent: Some(user_agent.into()), ..self.0 })
    }

    /// How long one page may take, redirects included. Default: 30 seconds.
    pub fn timeout(self, limit: Duration) -> Self {
        Self(FetchSpec { timeout: Some(Seconds(limit)), ..self.0 })
    }

    /// The characters of a page that a call returns unless it asks otherwise. Default, and in place of 0: 5,000.
    pub fn max_length(self, characters: u32) -> Self {
        Self(FetchSpec { max_length: NonZeroU32::new(characters), ..self.0 })
    }
}

/// The tools `read_file`, `list_directory` and `search_files`, confined to one folder.
#[derive(Debug, Clone)]
#[must_use]
pub struct Files(FilesSpec);

impl Files {
    /// A relative `folder` starts at the crew's.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self(FilesSpec { dir: Some(folder.as_ref().display().to_string()), write: false })
    }

    /// Also offers `write_file`.
    pub fn write(self, write: bool) -> Self {
        Self(FilesSpec { write, ..self.0 })
    }
}

impl From<Fetch> for ToolRef {
    fn from(fetch: Fetch) -> Self {
        Self::of(Builtin::Fetch(fetch.0))
    }
}

impl From<Files> for ToolRef {
    fn from(files: Files) -> Self {
        Self::of(Builtin::Files(files.0))
    }
}
