//! CrewAI's five common tools, with its names for them and for their arguments.

use std::num::NonZeroU32;
use std::path::Path;

use crewcore::spec::{Builtin, DirectoryReadSpec, FileReadSpec, FileWriterSpec, ScrapeSpec, SearchType, SerperSpec};

use super::Fetch;
use crate::ToolRef;

/// Web search through Serper, with the key in `SERPER_API_KEY`.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct SerperDevTool(SerperSpec);

impl SerperDevTool {
    /// The tool with its defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most results. Default, and in place of 0: 10.
    pub fn n_results(mut self, n_results: u32) -> Self {
        self.0.n_results = NonZeroU32::new(n_results);
        self
    }

    /// Searches the news, and not the web.
    pub fn news(mut self, news: bool) -> Self {
        self.0.search_type = if news { SearchType::News } else { SearchType::Search };
        self
    }

    /// A country's code, such as `fr`.
    pub fn country(mut self, country: impl Into<String>) -> Self {
        self.0.country = Some(country.into());
        self
    }

    /// A place, such as `Paris, France`.
    pub fn location(mut self, location: impl Into<String>) -> Self {
        self.0.location = Some(location.into());
        self
    }

    /// A language's code, such as `fr`.
    pub fn locale(mut self, locale: impl Into<String>) -> Self {
        self.0.locale = Some(locale.into());
        self
    }

    /// Default: `https://google.serper.dev`.
    pub fn base_url(mut self, base_url: impl Into<String>) -> Self {
        self.0.base_url = Some(base_url.into().into());
        self
    }
}

impl From<SerperDevTool> for ToolRef {
    fn from(tool: SerperDevTool) -> Self {
        Self::of(Builtin::Serper(tool.0))
    }
}

/// Reads a web page, under the guards of [`Fetch`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ScrapeWebsiteTool(ScrapeSpec);

impl ScrapeWebsiteTool {
    /// The tool with its defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The one page that it reads. Default: the model names one.
    pub fn website_url(mut self, website_url: impl Into<String>) -> Self {
        self.0.website_url = Some(website_url.into());
        self
    }

    /// The options and guards that it reads with.
    pub fn fetch(mut self, fetch: Fetch) -> Self {
        self.0.fetch = fetch.0;
        self
    }
}

impl From<ScrapeWebsiteTool> for ToolRef {
    fn from(tool: ScrapeWebsiteTool) -> Self {
        Self::of(Builtin::Scrape(tool.0))
    }
}

/// Reads a file.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct FileReadTool(FileReadSpec);

impl FileReadTool {
    /// The tool with its defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The file that it reads when the model names none.
    pub fn file_path(mut self, file_path: impl AsRef<Path>) -> Self {
        self.0.file_path = Some(file_path.as_ref().display().to_string());
        self
    }

    /// The folder that a model's paths stay in. Default: the crew's.
    pub fn base_dir(mut self, base_dir: impl AsRef<Path>) -> Self {
        self.0.base_dir = Some(base_dir.as_ref().display().to_string());
        self
    }
}

impl From<FileReadTool> for ToolRef {
    fn from(tool: FileReadTool) -> Self {
        Self::of(Builtin::FileRead(tool.0))
    }
}

/// Writes a file.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct FileWriterTool(FileWriterSpec);

impl FileWriterTool {
    /// The tool with its defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The folder that a model's paths stay in. Default: the crew's.
    pub fn base_dir(mut self, base_dir: impl AsRef<Path>) -> Self {
        self.0.base_dir = Some(base_dir.as_ref().display().to_string());
        self
    }
}

impl From<FileWriterTool> for ToolRef {
    fn from(tool: FileWriterTool) -> Self {
        Self::of(Builtin::FileWriter(tool.0))
    }
}

/// Lists every file below a folder.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct DirectoryReadTool(DirectoryReadSpec);

impl DirectoryReadTool {
    /// The tool with its defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The one folder that it lists. Default: the model names one within the crew's.
    pub fn directory(mut self, directory: impl AsRef<Path>) -> Self {
        self.0.directory = Some(directory.as_ref().display().to_string());
        self
    }
}

impl From<DirectoryReadTool> for ToolRef {
    fn from(tool: DirectoryReadTool) -> Self {
        Self::of(Builtin::DirectoryRead(tool.0))
    }
}
