use std::time::Duration;

use crewcore::base::problem::Located;
use crewcore::spec::{Api, LlmSpec, NameOrModel, Price};

use super::Faults;
use crate::RuntimeBuilder;

/// A model with settings. A plain name, or a [`Model`](crate::Model) of your own, converts into one.
///
/// As in YAML, `${VAR}` in a setting is read from the environment at kickoff, and `$${` is a literal `${`.
///
/// ```
/// let llm = crewkit::Llm::new("openai/deepseek-flash")
///     .base_url("https://api.deepseek.com/v1")
///     .api_key("${DEEPSEEK_API_KEY}")
///     .temperature(0.7);
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Llm {
    spec: LlmSpec,
    faults: Faults,
}

impl Llm {
    /// The model called `provider/name`.
    pub fn new(model: impl Into<String>) -> Self {
        Self { spec: LlmSpec::named(model), faults: Faults::default() }
    }

    /// The provider, for a name that has no prefix.
    pub fn provider(mut self, provider: impl Into<String>) -> Self {
        self.spec.provider = Some(provider.into());
        self
    }

    /// Where the provider's API is.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.spec.base_url = Some(url.into().into());
        self
    }

    /// The key. Default: the provider's usual variable.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.spec.api_key = Some(key.into().into());
        self
    }

    /// The key as it is, for one that comes from a database or a user: a `${` in it names no variable.
    pub fn literal_api_key(self, key: impl AsRef<str>) -> Self {
        self.api_key(crewcore::base::vars::literal(key.as_ref()))
    }

    /// Azure's `api-version`.
    pub fn api_version(mut self, version: impl Into<String>) -> Self {
        self.spec.api_version = Some(version.into());
        self
    }

    /// The region of Bedrock, or the location of Vertex. Default: the cloud's usual variable.
    pub fn region(mut self, region: impl Into<String>) -> Self {
        self.spec.region = Some(region.into());
        self
    }

    /// The Google Cloud project of Vertex. Default: `GOOGLE_CLOUD_PROJECT`.
    pub fn project(mut self, project: impl Into<String>) -> Self {
        self.spec.project = Some(project.into());
        self
    }

    /// Which of OpenAI's two APIs to speak. Default: Responses at OpenAI's own address, else Chat Completions.
    pub fn api(mut self, api: Api) -> Self {
        self.spec.api = Some(api);
        self
    }

    /// How hard a reasoning model thinks, such as `none`, `low` or `high`. Default: the model's own.
    pub fn reasoning_effort(mut self, effort: impl Into<String>) -> Self {
        self.spec.reasoning_effort = Some(effort.into());
        self
    }

    /// Whether the reply is asked for in pieces. Default: true.
    pub fn stream(mut self, in_pieces: bool) -> Self {
        self.spec.stream = Some(in_pieces);
        self
    }

    /// Merges a field into the body of every request. A null removes it.
    pub fn extra_body(mut self, field: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.spec.extra_body.insert(field.into(), value.into());
        self
    }

    /// Adds an HTTP header to every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.spec.headers.insert(name.into(), value.into().into());
        self
    }

    /// Sampling temperature.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.spec.temperature = Some(temperature);
        self
    }

    /// Nucleus sampling.
    pub fn top_p(mut self, top_p: f64) -> Self {
        self.spec.top_p = Some(top_p);
        self
    }

    /// The longest reply, in tokens.
    #[track_caller]
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.spec.max_tokens = self.faults.count("max_tokens", tokens);
        self
    }

    /// Whether it is shown the images that tools return. Default: as the catalogue says, else judged by its name.
    pub fn vision(mut self, can_see: bool) -> Self {
        self.spec.vision = Some(can_see);
        self
    }

    /// The tokens that it can read at once, so that a conversation is shortened before it is refused.
    #[track_caller]
    pub fn context_window(mut self, tokens: u32) -> Self {
        self.spec.context_window = self.faults.count("context_window", tokens);
        self
    }

    /// What a million tokens cost to read, to write and, if that differs, to read from the provider's cache.
    pub fn price(mut self, input: f64, output: f64, cached_input: Option<f64>) -> Self {
        self.spec.price = Some(Price { input, output, cached_input, cache_write: None });
        self
    }

    /// What a million tokens cost to write to the provider's cache. It adds to an earlier [`price`](Self::price).
    #[track_caller]
    pub fn cache_write_price(mut self, price: f64) -> Self {
        match &mut self.spec.price {
            Some(prices) => prices.cache_write = Some(price),
            None => self.faults.0.push(
                Located::here(()).place.error("`cache_write_price` has no `price` to add to", "call `price` first"),
            ),
        }
        self
    }

    /// Adds a model that takes over when those before it stay down.
    pub fn fallback(mut self, llm: impl Into<Self>) -> Self {
        let llm = llm.into();
        self.faults.0.extend(llm.faults.0);
        self.spec.fallback.push(llm.spec);
        self
    }

    /// How long one request may take. Default: ten minutes.
    #[track_caller]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.spec.timeout = self.faults.time("timeout", limit);
        self
    }

    /// How often a request is sent again after a passing fault. Default: 4, and 7 at a rate limit.
    pub fn max_retries(mut self, retries: u32) -> Self {
        self.spec.max_retries = Some(retries);
        self
    }

    #[track_caller]
    pub(crate) fn declare(self, faults: &mut Faults) -> Located<LlmSpec> {
        faults.0.extend(self.faults.0);
        Located::here(self.spec)
    }
}

/// From a name, or from a [`Model`](crate::Model).
impl<T: NameOrModel> From<T> for Llm {
    fn from(model: T) -> Self {
        Self { spec: model.into_spec(), faults: Faults::default() }
    }
}

impl RuntimeBuilder {
    /// The model of every crew that names none. Default: the `MODEL` variable.
    #[track_caller]
    pub fn llm(mut self, llm: impl Into<Llm>) -> Self {
        let mut faults = Faults::default();
        self.llm = Some(llm.into().declare(&mut faults));
        self.faults.extend(faults.0);
        self
    }
}
