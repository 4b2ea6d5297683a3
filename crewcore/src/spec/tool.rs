use std::borrow::Cow;
use std::num::NonZeroU32;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;

use super::{
    Address, Code, DirectoryReadSpec, FileReadSpec, FileWriterSpec, ScrapeSpec, SearchType, SerperSpec, ServerSpec,
    ToolCode,
};
use crate::base::problem::Located;
use crate::values::seconds::Seconds;

/// One entry of `tools`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ToolSpec {
    pub code: Code<ToolCode>,
    /// Set for a built-in tool, whose code is made from these options when the crew is built.
    pub builtin: Option<Builtin>,
    /// Set for a command, a Python file or an OpenAPI document, which has no code.
    pub wrapped: Option<Box<Located<ServerSpec>>>,
}

impl ToolSpec {
    pub fn of_wrapped(name: impl Into<String>, server: Located<ServerSpec>) -> Self {
        Self { code: Code::unbound(name), builtin: None, wrapped: Some(Box::new(server)) }
    }

    /// Whether its name is written as CrewAI's are: `custom:maps`, `package:Class` or `VisionTool`.
    pub fn is_named_like_python(&self) -> bool {
        let name = &self.code.name;
        name.contains(':') || (name.ends_with("Tool") && name.starts_with(char::is_uppercase))
    }

    pub fn is_only_a_name(&self) -> bool {
        self.code.value.is_none() && self.builtin.is_none() && self.wrapped.is_none()
    }
}

impl From<Code<ToolCode>> for ToolSpec {
    fn from(code: Code<ToolCode>) -> Self {
        Self { code, builtin: None, wrapped: None }
    }
}

impl From<Builtin> for ToolSpec {
    fn from(builtin: Builtin) -> Self {
        // An agent may have several of one kind, each for its own page, file or folder.
        let name = match builtin.subject() {
            Some(subject) => format!("{}({subject})", builtin.name()),
            None => builtin.name().to_owned(),
        };
        Self { code: Code::unbound(name), builtin: Some(builtin), wrapped: None }
    }
}

impl JsonSchema for ToolSpec {
    fn schema_name() -> Cow<'static, str> {
        "ToolSpec".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Builtin>()] })
    }
}

/// A built-in tool, with options.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Builtin {
    /// Reads web pages.
    Fetch(FetchSpec),
    /// Reads, lists and searches the files in one folder.
    Files(FilesSpec),
    /// CrewAI's web search, through Serper. It needs `SERPER_API_KEY`.
    #[serde(rename = "SerperDevTool")]
    Serper(SerperSpec),
    /// CrewAI's reader of web pages.
    #[serde(rename = "ScrapeWebsiteTool")]
    Scrape(ScrapeSpec),
    /// CrewAI's reader of files.
    #[serde(rename = "FileReadTool")]
    FileRead(FileReadSpec),
    /// CrewAI's writer of files.
    #[serde(rename = "FileWriterTool")]
    FileWriter(FileWriterSpec),
    /// CrewAI's lister of folders.
    #[serde(rename = "DirectoryReadTool")]
    DirectoryRead(DirectoryReadSpec),
}

impl Builtin {
    pub const NAMES: [&str; 7] =
        ["fetch", "files", "SerperDevTool", "ScrapeWebsiteTool", "FileReadTool", "FileWriterTool", "DirectoryReadTool"];

    /// The built-in tool called `name`, with its defaults. CrewAI's also go by the names that a model sees.
    pub fn named(name: &str) -> Option<Self> {
        let all = [
            Self::Fetch(FetchSpec::default()),
            Self::Files(FilesSpec::default()),
            Self::Serper(SerperSpec::default()),
            Self::Scrape(ScrapeSpec::default()),
            Self::FileRead(FileReadSpec::default()),
            Self::FileWriter(FileWriterSpec::default()),
            Self::DirectoryRead(DirectoryReadSpec::default()),
        ];
        let name = name.strip_prefix("crewai_tools:").unwrap_or(name);
        all.into_iter().find(|tool| tool.name() == name || tool.crewai_name() == Some(name))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Fetch(_) => "fetch",
            Self::Files(_) => "files",
            Self::Serper(_) => "SerperDevTool",
            Self::Scrape(_) => "ScrapeWebsiteTool",
            Self::FileRead(_) => "FileReadTool",
            Self::FileWriter(_) => "FileWriterTool",
            Self::DirectoryRead(_) => "DirectoryReadTool",
        }
    }

    /// For one of CrewAI's, the name that a model sees.
    pub fn crewai_name(&self) -> Option<&'static str> {
        match self {
            Self::Fetch(_) | Self::Files(_) => None,
            Self::Serper(_) => Some("search_the_internet_with_serper"),
            Self::Scrape(_) => Some("read_website_content"),
            Self::FileRead(_) => Some("read_a_files_content"),
            Self::FileWriter(_) => Some("file_writer_tool"),
            Self::DirectoryRead(_) => Some("list_files_in_directory"),
        }
    }

    /// What it is fixed on, as it may be shown.
    fn subject(&self) -> Option<String> {
        match self {
            Self::Serper(spec) => {
                let news = (spec.search_type == SearchType::News).then_some("news");
                let parts = [news, spec.country.as_deref(), spec.location.as_deref(), spec.locale.as_deref()];
                Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", ")).filter(|parts| !parts.is_empty())
            }
            Self::Scrape(spec) => spec.website_url.as_ref().map(|url| Address::from(url).to_string()),
            Self::FileRead(spec) => spec.file_path.clone().or(spec.base_dir.clone()),
            Self::FileWriter(spec) => spec.base_dir.clone(),
            Self::DirectoryRead(spec) => spec.directory.clone(),
            Self::Fetch(_) | Self::Files(_) => None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct FetchSpec {
    /// Allow loopback, private and link-local addresses.
    pub allow_private: bool,
    /// Fetch pages that a site's robots.txt disallows.
    pub ignore_robots_txt: bool,
    /// The User-Agent header.
    pub user_agent: Option<String>,
    /// Seconds for one page, redirects included. Default: 30.
    pub timeout: Option<Seconds>,
    /// The characters of a page that a call returns unless it asks otherwise. Default: 5,000.
    pub max_length: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct FilesSpec {
    /// The folder, from the project's. Default: the project's own.
    pub dir: Option<String>,
    /// Also offer `write_file`.
    pub write: bool,
}
