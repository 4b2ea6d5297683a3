//! `ScrapeWebsiteTool`: a whole page, by way of `fetch`.

use std::time::Duration;

use async_trait::async_trait;
use crewcore::base::text::head;
use crewcore::plan::expand::is_on_this_machine;
use crewcore::spec::{Address, FetchSpec, ScrapeSpec};
use crewcore::values::seconds::Seconds;
use crewcore::values::tools::ToolResult;
use crewcore::values::tools::typed::{read, schema_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{CrewAiTool, no_parameters};
use crate::{Fetch, is_public};

const TIMEOUT: Seconds = Seconds(Duration::from_secs(15));

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The URL of the page.
    website_url: String,
}

pub(crate) struct Scrape {
    fetch: Fetch,
    website_url: Option<String>,
    max_length: usize,
}

impl Scrape {
    pub fn new(ScrapeSpec { website_url, fetch }: &ScrapeSpec) -> Result<Self, String> {
        // A page on this machine may be read if the crew's author, and not a model, has named it.
        let local = website_url.as_deref().and_then(|url| Url::parse(url).ok()).filter(is_on_this_machine);
        let local_port = local.and_then(|url| url.port_or_known_default());
        let allows_private = fetch.allow_private;
        let may_reach = move |address: std::net::SocketAddr| {
            allows_private
                || is_public(address.ip())
                || (address.ip().is_loopback() && Some(address.port()) == local_port)
        };
        Ok(Self {
            fetch: Fetch::with_rule(
                &FetchSpec { timeout: fetch.timeout.or(Some(TIMEOUT)), ..fetch.clone() },
                may_reach,
            )?,
            website_url: website_url.clone(),
            max_length: fetch.max_length.map_or(usize::MAX, |length| length.get() as usize),
        })
    }
}

#[async_trait]
impl CrewAiTool for Scrape {
    fn description(&self) -> String {
        match &self.website_url {
            Some(url) => format!("Reads the page at {}.", Address::from(url)),
            None => "Reads a web page, and returns its text.".to_owned(),
        }
    }

    fn parameters(&self) -> Value {
        if self.website_url.is_some() { no_parameters() } else { schema_of::<Arguments>() }
    }

    async fn run(&self, arguments: Value) -> Result<ToolResult, String> {
        let url = self
            .website_url
            .clone()
            .map_or_else(|| read(&arguments).map(|Arguments { website_url }| website_url), Ok)?;
        let (found_at, text) = self.fetch.whole_page(&url).await?;
        let text = head(&text, self.max_length);
        let result = ToolResult::success(format!("Contents of {found_at}:\n{text}"));
        // No argument tells the ledger of sources which page this is.
        Ok(if self.website_url.is_some() { result.with_json(json!({ "url": url, "markdown": text })) } else { result })
    }
}
