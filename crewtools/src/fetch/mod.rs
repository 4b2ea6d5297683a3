//! `fetch`: a web page as text that a model can read.

mod address;
mod download;
mod robots;
mod text;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use crewcore::spec::FetchSpec;
use crewcore::values::context::RunContext;
use crewcore::values::tools::typed::{read, schema_of};
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use crewcore::{BoxError, lock};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

pub use address::is_public;
use download::Downloader;

use crate::paging;

const DEFAULT_LENGTH: usize = 5000;
const KEPT_PAGES: usize = 32;
const KEPT_BYTES: usize = 64 * 1024 * 1024;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The URL to fetch.
    url: String,
    /// The most characters to return.
    #[serde(default, deserialize_with = "paging::count")]
    max_length: usize,
    /// The character to start at, to read on in a page that was cut.
    #[serde(default, deserialize_with = "paging::count")]
    start_index: usize,
    /// Return the page's HTML as it is.
    #[serde(default)]
    raw: bool,
}

struct Page {
    asked_for: (Url, bool),
    found_at: Url,
    text: String,
}

pub struct Fetch {
    downloader: Downloader,
    timeout: Duration,
    max_length: usize,
    /// The newest first, so that reading on downloads nothing.
    recent: Mutex<VecDeque<Arc<Page>>>,
}

impl Fetch {
    pub fn new(spec: &FetchSpec) -> Result<Self, String> {
        let allows_private = spec.allow_private;
        Self::with_rule(spec, move |address| allows_private || is_public(address.ip()))
    }

    /// `may_reach` is asked about every address, before any connection is made to it.
    pub fn with_rule(
        spec: &FetchSpec,
        may_reach: impl Fn(SocketAddr) -> bool + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let timeout = spec.timeout.map_or(Duration::from_secs(30), |limit| limit.0);
        let max_length = spec.max_length.map_or(DEFAULT_LENGTH, |length| length.get() as usize);
        Ok(Self {
            downloader: Downloader::new(spec, Box::new(may_reach))?,
            timeout,
            max_length,
            recent: Mutex::default(),
        })
    }

    async fn fetch(&self, arguments: Arguments) -> Result<String, String> {
        let asked_for = (download::web_url(&arguments.url)?, arguments.raw);
        let kept =
            lock(&self.recent).iter().find(|page| arguments.start_index > 0 && page.asked_for == asked_for).cloned();
        let page = match kept {
            Some(page) => page,
            None => self.load_in_time(asked_for).await?,
        };
        let part = paging::part(&page.text, arguments.start_index, arguments.max_length)?;
        Ok(format!("Contents of {}:\n{part}", page.found_at))
    }

    /// Where the page was found, and all its text.
    pub async fn whole_page(&self, url: &str) -> Result<(Url, String), String> {
        let page = self.load_in_time((download::web_url(url)?, false)).await?;
        Ok((page.found_at.clone(), page.text.clone()))
    }

    async fn load_in_time(&self, asked_for: (Url, bool)) -> Result<Arc<Page>, String> {
        let loaded = tokio::time::timeout(self.timeout, self.load(asked_for)).await;
        loaded.map_err(|_| format!("The page was not read within {:?}.", self.timeout))?
    }

    async fn load(&self, (url, raw): (Url, bool)) -> Result<Arc<Page>, String> {
        let download = self.downloader.page(url.clone()).await?;
        let page = Arc::new(Page {
            asked_for: (url, raw),
            found_at: download.url.clone(),
            text: text::of(download, raw).await?,
        });
        let mut recent = lock(&self.recent);
        recent.truncate(KEPT_PAGES - 1);
        let mut bytes = page.text.len();
        recent.retain(|older| {
            bytes += older.text.len();
            bytes <= KEPT_BYTES && older.asked_for != page.asked_for
        });
        recent.push_front(page.clone());
        Ok(page)
    }
}

#[async_trait]
impl Toolset for Fetch {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        let description = "Fetches a URL from the internet, and returns its main content as Markdown.";
        let mut parameters = schema_of::<Arguments>();
        parameters["properties"]["max_length"]["default"] = self.max_length.into();
        Ok(vec![
            ToolDefinition::new("fetch", description, parameters)
                .with_annotations(crewcore::values::tools::read_only()),
        ])
    }

    async fn call(&self, name: &str, mut arguments: Value, _: &RunContext) -> ToolResult {
        if name != "fetch" {
            return ToolResult::error(format!("There is no tool named `{name}`."));
        }
        if let Some(fields) = arguments.as_object_mut() {
            fields.entry("max_length").or_insert(self.max_length.into());
        }
        async { self.fetch(read(&arguments)?).await }.await.map_or_else(ToolResult::error, ToolResult::success)
    }
}
