//! The providers that a model's prefix can name.

use crewcore::base::problem::{Place, Problem};
use crewcore::base::text::suggest;
use crewcore::base::vars::Environment;
use crewcore::spec::LlmSpec;
use url::Url;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Format {
    ChatCompletions,
    Responses,
    Anthropic,
    Gemini,
    Bedrock,
    Ollama,
}

pub(crate) struct Provider {
    /// The first is its name in messages and in the catalogue.
    pub prefixes: &'static [&'static str],
    /// `api` may choose Responses in place of Chat Completions, and Claude on Vertex has Anthropic's.
    pub format: Format,
    pub key_variables: &'static [&'static str],
    pub url_variables: &'static [&'static str],
    /// Empty when every user has their own. `REGION` in it stands for the region.
    pub default_url: &'static str,
    pub region_variables: &'static [&'static str],
    pub project_variables: &'static [&'static str],
    /// Whether its prefix, beside a `base_url`, may instead be part of a gateway's name for a model.
    may_name_a_route: bool,
}

impl Provider {
    pub fn name(&self) -> &'static str {
        self.prefixes[0]
    }

    pub fn is_vertex(&self) -> bool {
        self.name() == "vertex_ai"
    }

    /// The provider whose own hosted endpoint `url` is.
    pub fn at(url: &Url) -> Option<&'static Self> {
        let host = url.host_str().filter(|host| host.contains('.'))?;
        // OpenAI has regional hosts too, such as `eu.api.openai.com`.
        let host = if host.ends_with(".api.openai.com") { "api.openai.com" } else { host };
        let path_at_host = |provider: &Self| provider.default_url.strip_prefix("https://")?.strip_prefix(host);
        PROVIDERS
            .iter()
            .find(|provider| path_at_host(provider).is_some_and(|path| path.is_empty() || path.starts_with('/')))
    }

    /// Only a cloud, and a provider's own hosted endpoint, are known to need a key.
    pub fn needs_key_at(&self, url: &Url) -> bool {
        let is_a_cloud = self.name() == "azure" || !self.region_variables.is_empty();
        is_a_cloud || (url.scheme() == "https" && is_hosted_by(url, self.name()))
    }

    fn named(prefix: &str) -> Option<&'static Self> {
        let prefix = prefix.trim().to_lowercase();
        PROVIDERS.iter().find(|known| known.prefixes.contains(&prefix.as_str()))
    }

    /// Whether anything but the prefix shows that this provider is meant.
    fn is_meant(&self, spec: &LlmSpec, url: &Url, environment: &Environment) -> bool {
        let is_at_a_cloud =
            url.host_str().is_some_and(|host| host.ends_with(".amazonaws.com") || host.ends_with(".googleapis.com"));
        // A gateway's address ends in `/v1`, and a region's variable may be set for another program.
        let site_variables = [self.region_variables, self.project_variables].concat();
        let has_a_site =
            environment.first(&site_variables).is_some() && !url.path().trim_end_matches('/').ends_with("/v1");
        is_hosted_by(url, self.name())
            || (is_at_a_cloud && !self.region_variables.is_empty())
            || environment.first(self.key_variables).is_some()
            || has_a_site
            || spec.region.is_some()
            || spec.project.is_some()
    }
}

/// Whether `url` is the own hosted endpoint of the provider with this name.
pub(crate) fn is_hosted_by(url: &Url, provider: &str) -> bool {
    Provider::at(url).is_some_and(|found| found.name() == provider)
}

const fn compatible(
    prefixes: &'static [&'static str],
    key_variables: &'static [&'static str],
    url_variables: &'static [&'static str],
    default_url: &'static str,
) -> Provider {
    Provider {
        prefixes,
        format: Format::ChatCompletions,
        key_variables,
        url_variables,
        default_url,
        region_variables: &[],
        project_variables: &[],
        may_name_a_route: false,
    }
}

const fn speaking(format: Format, provider: Provider) -> Provider {
    Provider { format, ..provider }
}

/// Projects that were written before we knew a prefix send it to their gateways, and must keep working.
const fn also_a_route(provider: Provider) -> Provider {
    Provider { may_name_a_route: true, ..provider }
}

#[rustfmt::skip]
static PROVIDERS: &[Provider] = &[
    compatible(&["openai"], &["OPENAI_API_KEY"], &["OPENAI_BASE_URL", "OPENAI_API_BASE"], "https://api.openai.com/v1"),
    compatible(&["deepseek"], &["DEEPSEEK_API_KEY"], &["DEEPSEEK_BASE_URL"], "https://api.deepseek.com/v1"),
    compatible(&["openrouter"], &["OPENROUTER_API_KEY"], &["OPENROUTER_BASE_URL"], "https://openrouter.ai/api/v1"),
    compatible(&["groq"], &["GROQ_API_KEY"], &["GROQ_BASE_URL"], "https://api.groq.com/openai/v1"),
    compatible(&["cerebras"], &["CEREBRAS_API_KEY"], &["CEREBRAS_BASE_URL"], "https://api.cerebras.ai/v1"),
    compatible(&["dashscope"], &["DASHSCOPE_API_KEY"], &["DASHSCOPE_BASE_URL"], "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
    compatible(&["deepinfra"], &["DEEPINFRA_API_KEY"], &["DEEPINFRA_BASE_URL"], "https://api.deepinfra.com/v1/openai"),
    compatible(&["hosted_vllm"], &["VLLM_API_KEY"], &["VLLM_BASE_URL"], "http://localhost:8000/v1"),
    compatible(&["azure", "azure_openai"], &["AZURE_API_KEY", "AZURE_OPENAI_API_KEY"], &["AZURE_ENDPOINT", "AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"], ""),
    speaking(Format::Anthropic, compatible(&["anthropic", "claude"], &["ANTHROPIC_API_KEY"], &["ANTHROPIC_BASE_URL"], "https://api.anthropic.com")),
    speaking(Format::Gemini, compatible(&["gemini", "google"], &["GOOGLE_API_KEY", "GEMINI_API_KEY"], &["GOOGLE_GEMINI_BASE_URL"], "https://generativelanguage.googleapis.com")),
    speaking(Format::Ollama, compatible(&["ollama", "ollama_chat"], &["OLLAMA_API_KEY"], &["OLLAMA_HOST"], "http://localhost:11434")),
    also_a_route(compatible(&["mistral"], &["MISTRAL_API_KEY"], &["MISTRAL_BASE_URL", "MISTRAL_API_BASE"], "https://api.mistral.ai/v1")),
    also_a_route(compatible(&["xai"], &["XAI_API_KEY"], &["XAI_BASE_URL", "XAI_API_BASE"], "https://api.x.ai/v1")),
    also_a_route(compatible(&["together_ai"], &["TOGETHER_API_KEY", "TOGETHERAI_API_KEY"], &["TOGETHER_BASE_URL", "TOGETHER_AI_BASE_URL"], "https://api.together.xyz/v1")),
    also_a_route(compatible(&["nvidia_nim"], &["NVIDIA_NIM_API_KEY"], &["NVIDIA_NIM_BASE_URL", "NVIDIA_NIM_API_BASE"], "https://integrate.api.nvidia.com/v1")),
    also_a_route(compatible(&["huggingface"], &["HF_TOKEN", "HUGGINGFACE_API_KEY"], &["HUGGINGFACE_BASE_URL"], "https://router.huggingface.co/v1")),
    also_a_route(compatible(&["perplexity"], &["PERPLEXITY_API_KEY", "PERPLEXITYAI_API_KEY"], &["PERPLEXITY_BASE_URL"], "https://api.perplexity.ai")),
    also_a_route(Provider {
        format: Format::Bedrock,
        region_variables: &["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_REGION_NAME"],
        ..compatible(&["bedrock", "aws"], &["AWS_BEARER_TOKEN_BEDROCK"], &["AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "BEDROCK_BASE_URL"], "https://bedrock-runtime.REGION.amazonaws.com")
    }),
    also_a_route(Provider {
        format: Format::Gemini,
        region_variables: &["GOOGLE_CLOUD_LOCATION", "VERTEXAI_LOCATION"],
        project_variables: &["GOOGLE_CLOUD_PROJECT", "VERTEXAI_PROJECT"],
        ..compatible(&["vertex_ai", "vertex"], &["GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"], &["GOOGLE_VERTEX_BASE_URL"], "https://REGION-aiplatform.googleapis.com")
    }),
];

/// The provider that `spec` means, and the model's name there. `model` and `url` are those of `spec`, expanded.
pub(crate) fn route<'a>(
    spec: &LlmSpec,
    model: &'a str,
    url: Option<&Url>,
    environment: &Environment,
    place: &Place,
) -> Result<(&'static Provider, &'a str), Problem> {
    let (provider, name) = by_name(spec, model, place)?;
    let is_for_a_gateway = spec.provider.is_none()
        && provider.may_name_a_route
        && url.is_some_and(|url| !provider.is_meant(spec, url, environment));
    // Google's own SDK, and so CrewAI, reaches Vertex by this switch.
    let switch = environment.get("GOOGLE_GENAI_USE_VERTEXAI").unwrap_or_default().trim().to_lowercase();
    let has_key = spec.api_key.is_some() || environment.first(provider.key_variables).is_some();
    let is_on_vertex =
        provider.name() == "gemini" && !has_key && url.is_none() && ["true", "1"].contains(&switch.as_str());
    let (prefix, name) = match (is_for_a_gateway, is_on_vertex) {
        (true, _) => ("openai", model),
        (_, true) => ("vertex_ai", name),
        _ => (provider.name(), name),
    };
    Ok((Provider::named(prefix).unwrap_or(provider), name))
}

fn by_name<'a>(spec: &LlmSpec, model: &'a str, place: &Place) -> Result<(&'static Provider, &'a str), Problem> {
    let (prefix, name) = match (spec.provider.as_deref(), model.split_once('/')) {
        (Some(provider), Some((prefix, name))) if prefix.eq_ignore_ascii_case(provider) => (provider, name),
        (Some(provider), _) => (provider, model),
        // A compatible server's own names may hold a slash, as in `Qwen/Qwen3-8B`.
        (None, Some((prefix, _))) if spec.base_url.is_some() && Provider::named(prefix).is_none() => ("openai", model),
        (None, Some(("bedrock", name))) => ("bedrock", name.trim_start_matches("converse/")),
        (None, Some(parts)) => parts,
        (None, None) if model.starts_with("claude-") => ("anthropic", model),
        (None, None) if model.starts_with("gemini-") || model.starts_with("gemma-") => ("gemini", model),
        (None, None) => ("openai", model),
    };
    if name.trim().is_empty() {
        return Err(place.error(format!("`{model}` names no model"), "write one such as openai/gpt-6-luna"));
    }
    Provider::named(prefix).map(|provider| (provider, name.trim())).ok_or_else(|| {
        let otherwise = "for an OpenAI-compatible server write `openai/NAME` and set `base_url`";
        let fix = suggest(prefix, ["local"].into_iter().chain(PROVIDERS.iter().map(Provider::name)), otherwise);
        place.error(format!("there is no model provider named `{prefix}`"), fix)
    })
}

/// What is wrong with the name of a model, if anything. It reads no variable.
pub fn check_provider(spec: &LlmSpec, place: &Place) -> Option<Problem> {
    by_name(spec, &spec.model, place)
        .err()
        .filter(|_| !spec.model.contains("${") && local_name(spec, &spec.model).is_none())
}

/// The repository or path, if `model` means the embedded model. A bare path does, unless it is sent to a server.
pub fn local_name<'a>(spec: &LlmSpec, model: &'a str) -> Option<&'a str> {
    let (prefix, rest) = model.split_once('/').unwrap_or_default();
    let prefixed = prefix.eq_ignore_ascii_case("local").then_some(rest);
    let is_a_path = || {
        // A folder may have the name of a provider that we came to know later.
        let is_a_provider = Provider::named(prefix).is_some_and(|provider| !provider.may_name_a_route);
        model.starts_with('.')
            || std::path::Path::new(model).is_absolute()
            || (model.to_lowercase().ends_with(".gguf") && !is_a_provider)
    };
    match spec.provider.as_deref() {
        Some(provider) => provider.trim().eq_ignore_ascii_case("local").then(|| prefixed.unwrap_or(model)),
        None => prefixed.or_else(|| (spec.base_url.is_none() && is_a_path()).then_some(model)),
    }
}
