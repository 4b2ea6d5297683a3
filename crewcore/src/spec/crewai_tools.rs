//! The options of CrewAI's five common tools, under the names of its constructors' arguments.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Address, FetchSpec};

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct SerperSpec {
    /// The most results. Default: 10.
    pub n_results: Option<NonZeroU32>,
    /// Default: `search`.
    pub search_type: SearchType,
    /// A country's code, such as `fr`.
    pub country: Option<String>,
    /// A place, such as `Paris, France`.
    pub location: Option<String>,
    /// A language's code, such as `fr`.
    pub locale: Option<String>,
    /// Default: `https://google.serper.dev`.
    pub base_url: Option<Address>,
}

impl SerperSpec {
    pub const KEY_VARIABLE: &str = "SERPER_API_KEY";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SearchType {
    #[default]
    Search,
    News,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct ScrapeSpec {
    /// The one page that it reads. Default: the model names one.
    pub website_url: Option<String>,
    #[serde(flatten)]
    pub fetch: FetchSpec,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct FileReadSpec {
    /// The file that it reads when the model names none.
    pub file_path: Option<String>,
    /// The folder that the model's paths stay in. Default: the project's.
    pub base_dir: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct FileWriterSpec {
    /// The folder that the model's paths stay in. Default: the project's.
    pub base_dir: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct DirectoryReadSpec {
    /// The one folder that it lists. Default: the model names one within the project's.
    pub directory: Option<String>,
}
