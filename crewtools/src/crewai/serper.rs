//! `SerperDevTool`: a web search through serper.dev.

use std::time::Duration;

use async_trait::async_trait;
use crewcore::base::problem::Place;
use crewcore::base::text::excerpt;
use crewcore::base::vars::Environment;
use crewcore::plan::expand::Expander;
use crewcore::spec::{SearchType, SerperSpec};
use crewcore::values::tools::ToolResult;
use crewcore::values::tools::typed::{read, schema_of};
use crewhttp::{Clients, Fault};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::CrewAiTool;

const ADDRESS: &str = "https://google.serper.dev";
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 8 << 20;
const SECTIONS: [&str; 7] =
    ["searchParameters", "knowledgeGraph", "organic", "news", "peopleAlsoAsk", "relatedSearches", "credits"];

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// What to search for.
    search_query: String,
}

pub(crate) struct Serper {
    spec: SerperSpec,
    environment: Environment,
    clients: Clients,
}

impl Serper {
    pub fn new(spec: &SerperSpec, environment: &Environment) -> Self {
        Self { spec: spec.clone(), environment: environment.clone(), clients: Clients::default() }
    }

    fn url(&self) -> Result<Url, String> {
        let address = self.spec.base_url.clone().unwrap_or_else(|| ADDRESS.into());
        let url = Expander::new(&self.environment).url(&address, &Place::default());
        let mut url = url.ok_or("The search's `base_url` is not a URL.")?;
        let kind = if self.spec.search_type == SearchType::News { "news" } else { "search" };
        url.set_path(&format!("{}/{kind}", url.path().trim_end_matches('/')));
        Ok(url)
    }

    async fn search(&self, query: &str, count: u32) -> Result<Value, String> {
        const KEY: &str = SerperSpec::KEY_VARIABLE;
        let failed = |fault: Fault| format!("The search failed: {fault}.");
        let key =
            self.environment.get(KEY).ok_or_else(|| format!("The search cannot be made, because {KEY} is not set."))?;
        let mut body = json!({ "q": query, "num": count });
        for (name, setting) in
            [("gl", &self.spec.country), ("location", &self.spec.location), ("hl", &self.spec.locale)]
        {
            if let Some(value) = setting {
                body[name] = json!(value);
            }
        }
        let url = self.url()?;
        let request = self.clients.for_url(&url).map_err(failed)?.post(url).header("X-API-KEY", key.trim());
        let response = request.json(&body).timeout(TIMEOUT).send().await.map_err(|error| failed(error.into()))?;
        let status = response.status();
        let bytes = crewhttp::read_body(response, MAX_BYTES).await.map_err(failed)?;
        let results =
            serde_json::from_slice(&bytes).ok().filter(|results: &Value| status.is_success() && results.is_object());
        results.ok_or_else(|| {
            format!("The search failed with HTTP {status}: {}", excerpt(&String::from_utf8_lossy(&bytes), 300))
        })
    }
}

#[async_trait]
impl CrewAiTool for Serper {
    fn description(&self) -> String {
        let subject = if self.spec.search_type == SearchType::News { "the news" } else { "the web" };
        format!("Searches {subject}, and returns the title, link and snippet of each result.")
    }

    fn parameters(&self) -> Value {
        schema_of::<Arguments>()
    }

    async fn run(&self, arguments: Value) -> Result<ToolResult, String> {
        let Arguments { search_query } = read(&arguments)?;
        let count = self.spec.n_results.map_or(10, |count| count.get());
        let mut results = self.search(&search_query, count).await?;
        let mut kept = Map::new();
        for name in SECTIONS {
            let Some(mut section) = results.get_mut(name).map(Value::take) else { continue };
            if let Some(entries) = section.as_array_mut() {
                entries.truncate(count as usize);
                // A thumbnail may come inline, as kilobytes of Base64.
                for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
                    entry.retain(|_, field| !field.as_str().is_some_and(|text| text.starts_with("data:")));
                }
            }
            kept.insert(name.to_owned(), section);
        }
        Ok(ToolResult::success(Value::from(kept).to_string()))
    }
}
