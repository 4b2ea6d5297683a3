//! How a request shows who sends it: with a key or a ready token, or through a cloud's chain of credentials.

#[cfg(feature = "aws")]
mod aws;
#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "gcp")]
mod gcp;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::base::problem::Place;
use crewcore::plan::expand::Expander;
use reqwest::Request;
use reqwest::header::HeaderMap;

use crate::address::Endpoint;
use crate::providers::{Format, Provider};

const ENTRA_TOKEN_VARIABLES: &[&str] = &["AZURE_OPENAI_AD_TOKEN", "AZURE_AD_TOKEN"];

/// The variables that a chain reads, from the environment and from the project's `.env`.
pub(crate) type Variables = BTreeMap<String, String>;

/// A cloud's own way of finding credentials. Its tokens expire, so it is asked at each request, and caches them.
#[async_trait]
pub(crate) trait Chain: Send + Sync {
    async fn authorize(&self, request: &mut Request) -> Result<(), BoxError>;
}

pub(crate) struct Credentials {
    /// The user's own, with any key.
    pub headers: HeaderMap,
    /// What to name when they are refused.
    pub setting: &'static str,
    /// Present when there is no key, and the cloud's chain is to be used.
    pub chain_variables: Option<Variables>,
}

struct Cloud {
    feature: &'static str,
    is_built: bool,
    variable_prefix: &'static str,
    credentials: &'static str,
}

fn cloud_of(provider: &Provider) -> Option<Cloud> {
    let (feature, is_built, variable_prefix, credentials) = match provider.name() {
        "bedrock" => ("aws", cfg!(feature = "aws"), "AWS_", "your AWS credentials"),
        "vertex_ai" => ("gcp", cfg!(feature = "gcp"), "GOOGLE_", "your Google Cloud credentials"),
        "azure" => ("azure", cfg!(feature = "azure"), "AZURE_", "your Entra credentials"),
        _ => return None,
    };
    Some(Cloud { feature, is_built, variable_prefix, credentials })
}

impl Credentials {
    pub fn new(
        endpoint: &Endpoint,
        model: &str,
        given_key: Option<String>,
        mut headers: BTreeMap<String, String>,
        expander: &mut Expander<'_>,
        place: &Place,
    ) -> Option<Self> {
        let provider = endpoint.provider;
        let environment = expander.environment;
        let entra_token = || environment.first(ENTRA_TOKEN_VARIABLES).filter(|_| provider.name() == "azure");
        let found = given_key.map(|key| ("`api_key`", key)).or_else(|| environment.first(provider.key_variables));
        let (mut setting, key) = found.or_else(entra_token).unwrap_or((provider.key_variables[0], String::new()));
        expander.secrets.add(setting.trim_matches('`'), &key);
        let (key_header, scheme) = match endpoint.format {
            _ if provider.is_vertex() || ENTRA_TOKEN_VARIABLES.contains(&setting) => ("authorization", "Bearer "),
            Format::Anthropic => ("x-api-key", ""),
            Format::Gemini => ("x-goog-api-key", ""),
            _ if provider.name() == "azure" => ("api-key", ""),
            _ => ("authorization", "Bearer "),
        };
        if !key.trim().is_empty() {
            headers.entry(key_header.to_owned()).or_insert_with(|| format!("{scheme}{}", key.trim()));
        }
        let has_key = headers.contains_key(key_header) || headers.contains_key("authorization");
        let mut chain_variables = None;
        match cloud_of(provider) {
            _ if has_key || !provider.needs_key_at(&endpoint.base) => {}
            Some(cloud) if cloud.is_built => {
                setting = cloud.credentials;
                chain_variables = Some(variables(cloud.variable_prefix, expander));
            }
            cloud => {
                let chain = cloud.map(|cloud| {
                    format!(", or build with the feature `{}` to use {}", cloud.feature, cloud.credentials)
                });
                let fix = format!("set {setting} in the environment or in .env{}", chain.unwrap_or_default());
                expander.problems.push(place.error(format!("the model `{model}` needs an API key"), fix));
                return None;
            }
        }
        if endpoint.format == Format::Anthropic && !provider.is_vertex() {
            headers.entry("anthropic-version".to_owned()).or_insert_with(|| "2023-06-01".to_owned());
        }
        let unsendable =
            || place.error(format!("{setting} holds a line break or a control character"), "copy the key again");
        let headers = crewhttp::header_map(&headers).map_err(|_| expander.problems.push(unsendable())).ok()?;
        Some(Self { headers, setting, chain_variables })
    }
}

fn variables(prefix: &str, expander: &mut Expander<'_>) -> Variables {
    let environment = expander.environment;
    let in_process = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let names = in_process.chain(environment.dotenv().map(|(name, _)| name.to_owned()));
    let ours = names.filter(|name| name.starts_with(prefix));
    let variables: Variables = ours.filter_map(|name| environment.get(&name).map(|value| (name, value))).collect();
    for (name, value) in variables.iter().filter(|(name, _)| name.contains("SECRET") || name.ends_with("TOKEN")) {
        expander.secrets.add(name, value);
    }
    variables
}

#[allow(unused_variables, reason = "each cloud is behind a feature")]
pub(crate) async fn open_chain(
    endpoint: &Endpoint,
    variables: &Variables,
    client: &reqwest::Client,
) -> Result<Arc<dyn Chain>, BoxError> {
    match endpoint.provider.name() {
        #[cfg(feature = "aws")]
        "bedrock" => Ok(Arc::new(aws::Aws::new(&endpoint.site.region, variables, client))),
        #[cfg(feature = "gcp")]
        "vertex_ai" => Ok(Arc::new(gcp::Gcp::new(variables).await?)),
        #[cfg(feature = "azure")]
        "azure" => Ok(Arc::new(azure::Entra::new(variables)?)),
        other => Err(format!("this build has no chain of credentials for `{other}`").into()),
    }
}

#[cfg(any(feature = "gcp", feature = "azure"))]
fn add_bearer(request: &mut Request, token: &str) -> Result<(), BoxError> {
    let mut value = reqwest::header::HeaderValue::try_from(format!("Bearer {token}"))?;
    value.set_sensitive(true);
    request.headers_mut().insert(reqwest::header::AUTHORIZATION, value);
    Ok(())
}
