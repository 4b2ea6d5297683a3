//! Where a model's requests go.

use crewcore::base::problem::{Located, Place};
use crewcore::plan::expand::Expander;
use crewcore::spec::{Address, LlmSpec};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::providers::{Format, Provider, is_hosted_by};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Where in a cloud a model is. Both are empty for other providers.
#[derive(Default)]
pub(crate) struct Site {
    pub region: String,
    pub project: String,
}

impl Site {
    pub fn of(provider: &Provider, spec: &Located<LlmSpec>, expander: &mut Expander<'_>) -> Option<Self> {
        let place = &spec.place;
        let has_own_url = spec.base_url.is_some() || expander.environment.first(provider.url_variables).is_some();
        let mut setting = |key: &str, given: &Option<String>, variables: &[&'static str], default: Option<&str>| {
            let Some(variable) = variables.first() else {
                let fault = format!("`{key}` has no effect on the provider `{}`", provider.name());
                expander.problems.extend(given.as_ref().map(|_| place.warning(fault, "remove it")));
                return Some(String::new());
            };
            let value = match given {
                Some(given) => Some(expander.plain(given, place)?),
                None => expander.environment.first(variables).map(|(_, value)| value).or(default.map(str::to_owned)),
            };
            // It becomes part of a host's name or of a path.
            let is_a_name = |value: &String| value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            let value = value.map(|value| value.trim().to_owned()).filter(|value| key == "project" || is_a_name(value));
            if value.is_none() {
                let fault = format!("the provider `{}` needs the name of a {key}", provider.name());
                expander.problems.push(place.error(fault, format!("set `{key}` or {variable}")));
            }
            value
        };
        let default_region = if provider.is_vertex() { Some("global") } else { has_own_url.then_some("us-east-1") };
        let is_in_url = spec.base_url.as_ref().is_some_and(|url| url.expose().contains("/projects/"));
        let region = setting("region", &spec.region, provider.region_variables, default_region);
        let project = setting("project", &spec.project, provider.project_variables, is_in_url.then_some(""));
        Some(Self { region: region?, project: project? })
    }
}

/// The provider's address, and the setting to name if it is wrong.
pub(crate) fn from_environment(
    provider: &Provider,
    site: &Site,
    expander: &mut Expander<'_>,
    place: &Place,
) -> Option<(&'static str, Url)> {
    let (setting, mut address) = match expander.environment.first(provider.url_variables) {
        Some((variable, address)) => (variable, address.trim().to_owned()),
        None if provider.default_url.is_empty() => {
            let fix = format!("set `base_url` or {}", provider.url_variables[0]);
            expander.problems.push(place.error(format!("the provider `{}` needs an address", provider.name()), fix));
            return None;
        }
        None if site.region.is_empty() => ("`base_url`", provider.default_url.to_owned()),
        // Vertex's global endpoint has no region in its name.
        None => ("`region`", provider.default_url.replace("REGION", &site.region).replace("//global-", "//")),
    };
    // Ollama's own variable is usually a bare host.
    if provider.format == Format::Ollama && !address.contains("://") {
        address = if address.contains(':') { format!("http://{address}") } else { format!("http://{address}:11434") };
    }
    expander.note_url(&address, &address);
    let url = Url::parse(&address).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    if url.is_none() {
        let fault = format!("{setting} is `{}`, which is not an http:// or https:// URL", Address::from(address));
        expander.problems.push(place.error(fault, "write one such as http://localhost:8000/v1"));
    }
    Some((setting, url?))
}

/// All that decides the address of a request.
pub(crate) struct Endpoint {
    pub provider: &'static Provider,
    pub format: Format,
    pub base: Url,
    pub site: Site,
    /// Azure's dated API, when it is used in place of `v1`.
    pub api_version: Option<String>,
}

impl Endpoint {
    /// Whether it is this provider's, by its prefix or by its address.
    pub fn is(&self, provider: &str) -> bool {
        // The prefix `openai` stands for any compatible server.
        (provider != "openai" && self.provider.name() == provider) || is_hosted_by(&self.base, provider)
    }

    /// A base that already ends in part of the provider's path is not given it twice.
    pub fn url(&self, model: &str, is_streamed: bool) -> Url {
        let (known_endings, path) = self.path(model, is_streamed);
        let mut url = self.base.clone();
        let base = self.base.path().trim_end_matches('/');
        let base = known_endings.iter().fold(base, |base, ending| base.strip_suffix(ending).unwrap_or(base));
        url.set_path(&format!("{base}/{path}"));
        let query = match self.format {
            Format::Gemini => is_streamed.then_some(("alt", "sse")),
            _ => self.api_version.as_deref().map(|version| ("api-version", version)),
        };
        if let Some((name, value)) = query.filter(|(name, _)| !url.query_pairs().any(|(given, _)| given == *name)) {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    /// `None` if the provider has no embeddings that we can ask for.
    #[cfg(feature = "embeddings")]
    pub fn embeddings_url(&self, model: &str) -> Option<Url> {
        let mut url = self.url(model, false);
        let last = match self.format {
            Format::ChatCompletions if self.is("perplexity") => ("chat/completions", "v1/embeddings"),
            Format::ChatCompletions => ("chat/completions", "embeddings"),
            Format::Responses => ("responses", "embeddings"),
            Format::Gemini if self.provider.is_vertex() => ("generateContent", "embedContent"),
            Format::Gemini => ("generateContent", "batchEmbedContents"),
            Format::Ollama => ("chat", "embed"),
            Format::Anthropic | Format::Bedrock => return None,
        };
        url.set_path(&format!("{}{}", url.path().strip_suffix(last.0)?, last.1));
        Some(url)
    }

    /// The endings to take off the base, and the path to put on it.
    fn path(&self, model: &str, is_streamed: bool) -> (&'static [&'static str], String) {
        let either = |streamed: &'static str, whole: &'static str| if is_streamed { streamed } else { whole };
        let generate = either("streamGenerateContent", "generateContent");
        let name = segment(model.trim_start_matches("models/"));
        match self.format {
            Format::Gemini if self.provider.is_vertex() => self.on_vertex(&format!("google/models/{name}:{generate}")),
            Format::Anthropic if self.provider.is_vertex() => {
                let name = name.replace("%40", "@");
                self.on_vertex(&format!("anthropic/models/{name}:{}", either("streamRawPredict", "rawPredict")))
            }
            Format::Gemini => (&["/v1beta"], format!("v1beta/models/{name}:{generate}")),
            Format::Anthropic => (&["/messages", "/v1"], "v1/messages".to_owned()),
            Format::Bedrock => (&[], format!("model/{name}/{}", either("converse-stream", "converse"))),
            Format::Ollama => (&["/v1", "/chat", "/api"], "api/chat".to_owned()),
            Format::ChatCompletions | Format::Responses => {
                let is_chat = self.format == Format::ChatCompletions;
                let last = if is_chat { "chat/completions" } else { "responses" };
                if self.provider.name() != "azure" || self.base.path().contains("/deployments/") {
                    return (&["/chat/completions", "/responses"], last.to_owned());
                }
                let path = match self.api_version {
                    Some(_) if is_chat => format!("openai/deployments/{name}/{last}"),
                    Some(_) => format!("openai/{last}"),
                    None => format!("openai/v1/{last}"),
                };
                (&["/chat/completions", "/responses", "/v1", "/openai"], path)
            }
        }
    }

    fn on_vertex(&self, model: &str) -> (&'static [&'static str], String) {
        if self.base.path().contains("/projects/") {
            return (&[], format!("publishers/{model}"));
        }
        let Site { region, project } = &self.site;
        (&["/v1"], format!("v1/projects/{}/locations/{region}/publishers/{model}", segment(project)))
    }
}

fn segment(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}
