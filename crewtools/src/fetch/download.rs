//! Following a URL to its content, with the address rule and robots.txt applied at every step.

use std::net::SocketAddr;

use crewcore::base::text::{excerpt, root_cause};
use crewcore::spec::FetchSpec;
use crewhttp::Fault;
use mime::Mime;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Client, Response};
use url::{Host, Url};

use super::robots::Robots;

const MAX_BYTES: usize = 32 * 1024 * 1024;
pub(super) const MAX_REDIRECTS: usize = 10;

type Rule = dyn Fn(SocketAddr) -> bool + Send + Sync;

pub(super) struct Download {
    pub url: Url,
    pub media_type: Option<Mime>,
    pub body: Vec<u8>,
}

pub(super) struct Downloader {
    pub user_agent: String,
    may_reach: Box<Rule>,
    robots: Option<Robots>,
}

pub(super) fn web_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let mut url = url.ok_or_else(|| format!("`{}` is not an http:// or https:// URL.", excerpt(text, 100)))?;
    url.set_fragment(None);
    Ok(url)
}

impl Downloader {
    pub fn new(spec: &FetchSpec, may_reach: Box<Rule>) -> Result<Self, String> {
        let user_agent = spec.user_agent.as_deref().unwrap_or(crewhttp::USER_AGENT).trim().to_owned();
        HeaderValue::try_from(&user_agent).map_err(|_| "its user agent must be one line of text")?;
        Ok(Self { user_agent, may_reach, robots: (!spec.ignore_robots_txt).then(Robots::default) })
    }

    pub async fn page(&self, mut url: Url) -> Result<Download, String> {
        for _ in 0..=MAX_REDIRECTS {
            let client = self.client_for(&url).await?;
            if let Some(robots) = &self.robots {
                robots.check(&url, self).await?;
            }
            let response = get(&client, &url).await?;
            if let Some(next) = redirect(&response) {
                url = next?;
                continue;
            }
            if !response.status().is_success() {
                return Err(format!("{url} answered HTTP {}.", response.status()));
            }
            let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse().ok());
            let body = crewhttp::read_body(response, MAX_BYTES).await.map_err(|fault| failed(&url, fault))?;
            return Ok(Download { url, media_type, body });
        }
        Err(format!("The URL redirects more than {MAX_REDIRECTS} times."))
    }

    /// A client that is pinned to the addresses which were checked, so that a second lookup cannot give others.
    pub async fn client_for(&self, url: &Url) -> Result<Client, String> {
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        let addresses: Vec<SocketAddr> = match url.host() {
            Some(Host::Ipv4(address)) => vec![(address, port).into()],
            Some(Host::Ipv6(address)) => vec![(address, port).into()],
            _ => tokio::net::lookup_host((host, port))
                .await
                .map_err(|error| format!("{host} was not found: {error}."))?
                .collect(),
        };
        if let Some(refused) = addresses.iter().find(|address| !(self.may_reach)(**address)) {
            return Err(format!(
                "{url} was not fetched, because {} is not a public address. The user can allow that with the setting \
                 `allow_private`.",
                refused.ip()
            ));
        }
        let mut builder =
            Client::builder().user_agent(&self.user_agent).redirect(Policy::none()).resolve_to_addrs(host, &addresses);
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        if addresses.iter().any(|address| address.ip().is_loopback()) {
            builder = builder.no_proxy();
        }
        builder.build().map_err(|error| root_cause(&error))
    }
}

pub(super) async fn get(client: &Client, url: &Url) -> Result<Response, String> {
    let request = client.get(url.clone()).header(ACCEPT, "text/html, text/*;q=0.9, */*;q=0.8");
    request.send().await.map_err(|error| failed(url, error.into()))
}

pub(super) fn redirect(response: &Response) -> Option<Result<Url, String>> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    let location = String::from_utf8_lossy(location.as_bytes());
    Some(web_url(response.url().join(&location).as_ref().map_or(&*location, Url::as_str)))
}

fn failed(url: &Url, fault: Fault) -> String {
    format!("{url} could not be fetched: {fault}.")
}
