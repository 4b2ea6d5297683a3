//! A model's settings, resolved against the environment.

use std::time::Duration;

use crewcore::base::problem::{Located, Place};
use crewcore::base::secrets::Secrets;
use crewcore::plan::expand::Expander;
use crewcore::spec::{Api, LlmSpec};
use serde_json::{Map, Value};
use url::Url;

use crate::address::{self, Endpoint, Site};
use crate::catalogue::{self, Entry};
use crate::credentials::Credentials;
use crate::families;
use crate::providers::{Format, Provider, is_hosted_by, route};

/// Ollama cuts a prompt that outgrows its small default window without a word, so it is always told one.
const OLLAMA_WINDOW: u32 = 16_384;

/// It holds the key, so it has no `Debug`.
pub(crate) struct Settings {
    pub model: String,
    pub endpoint: Endpoint,
    pub credentials: Credentials,
    /// Empty for a model that the catalogue does not know.
    pub published: Entry,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_tokens: Option<u32>,
    pub reasoning_effort: Option<String>,
    pub is_streamed: bool,
    pub extra_body: Map<String, Value>,
    pub has_vision: bool,
    pub context_window: Option<u32>,
    pub timeout: Duration,
    /// The setting to name when the address is wrong.
    pub url_setting: &'static str,
    pub secrets: Secrets,
}

impl Settings {
    pub fn new(spec: &Located<LlmSpec>, expander: &mut Expander<'_>) -> Option<Self> {
        let place = &spec.place;
        // Everything is expanded before anything is given up on, so that all missing variables are named together.
        let model = expander.plain(spec.model.trim(), place);
        let given_url = spec.base_url.as_ref().map(|address| expander.url(address, place));
        let given_key = spec.api_key.as_ref().map(|key| expander.secret("api_key", key, place));
        let api_version = spec.api_version.as_ref().map(|version| expander.plain(version, place));
        let reasoning_effort = spec.reasoning_effort.as_ref().map(|effort| expander.plain(effort, place));
        let extra_body = expander.fields(&spec.extra_body, place);
        let headers = expander.headers(&spec.headers, place)?;
        let model = model?;
        let given_url = if let Some(url) = given_url { Some(url?) } else { None };
        let given_key = if let Some(key) = given_key { Some(key?) } else { None };

        let routed = route(spec, &model, given_url.as_ref(), expander.environment, place);
        let (provider, name) = routed.map_err(|problem| expander.problems.push(problem)).ok()?;
        let site = Site::of(provider, spec, expander)?;
        let (url_setting, base) = match given_url {
            Some(url) => ("`base_url`", url),
            None => address::from_environment(provider, &site, expander, place)?,
        };
        let api_version = match (api_version, provider.name()) {
            (Some(version), "azure") => Some(version?.trim().to_owned()),
            (None, "azure") => expander.environment.get("AZURE_API_VERSION"),
            (Some(_), _) => {
                expander.problems.push(place.warning("`api_version` has no effect outside Azure", "remove it"));
                None
            }
            (None, _) => None,
        };
        let format = format_of(provider, name, &base, spec.api, expander, place);
        let maker = Provider::at(&base).unwrap_or(provider);
        let published = catalogue::find(maker.name(), name).unwrap_or_default();
        if let Some(notice) = published.notice_of_end() {
            expander.problems.push(place.warning(format!("the model `{model}` {notice}"), "choose a newer one"));
        }
        let endpoint = Endpoint { provider, format, base, site, api_version };
        let credentials = Credentials::new(&endpoint, &model, given_key, headers, expander, place)?;
        let default_window = if format == Format::Ollama { Some(OLLAMA_WINDOW) } else { published.context_window };
        let all_can_see = matches!(format, Format::Anthropic | Format::Gemini);
        Some(Self {
            model: name.to_owned(),
            endpoint,
            credentials,
            published,
            temperature: spec.temperature,
            top_p: spec.top_p,
            max_tokens: spec.max_tokens.map(Into::into),
            reasoning_effort: Some(reasoning_effort.unwrap_or(Some(String::new()))?.trim().to_lowercase())
                .filter(|effort| !effort.is_empty()),
            is_streamed: spec.stream.unwrap_or(true),
            extra_body: extra_body?,
            has_vision: spec.vision.or(published.has_vision).unwrap_or_else(|| all_can_see || families::can_see(name)),
            context_window: spec.context_window.map(Into::into).or(default_window),
            timeout: spec.timeout.map_or(Duration::from_secs(600), |seconds| seconds.0),
            url_setting,
            secrets: expander.secrets.clone(),
        })
    }

    /// The provider's first prefix and the model's name.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.endpoint.provider.name(), self.model)
    }

    /// How messages name the model.
    pub fn label(&self) -> String {
        format!("the model `{}`", self.full_name())
    }
}

fn format_of(
    provider: &Provider,
    model: &str,
    base: &Url,
    api: Option<Api>,
    expander: &mut Expander<'_>,
    place: &Place,
) -> Format {
    if provider.format != Format::ChatCompletions {
        let fault = format!("`api` has no effect on the provider `{}`, which has a format of its own", provider.name());
        expander.problems.extend(api.map(|_| place.warning(fault, "remove it")));
        return if provider.is_vertex() && families::is_claude(model) { Format::Anthropic } else { provider.format };
    }
    let is_at_openai = is_hosted_by(base, "openai");
    let names_chat = base.path().trim_end_matches('/').ends_with("/chat/completions");
    match api {
        Some(Api::Responses) => Format::Responses,
        None if is_at_openai && !names_chat => Format::Responses,
        _ => Format::ChatCompletions,
    }
}
