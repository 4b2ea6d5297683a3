use std::sync::{Arc, OnceLock};

use crewcore::plan::expand::is_on_this_machine;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, Url};

use crate::Fault;

pub const USER_AGENT: &str = concat!("crewkit/", env!("CARGO_PKG_VERSION"));
const MAX_REDIRECTS: usize = 5;

type Pool = OnceLock<Result<Client, Fault>>;

/// Connection pools, each made when first needed.
#[derive(Clone, Default)]
pub struct Clients {
    /// By whether the URL is encrypted, then by whether it is on this machine.
    pools: Arc<[[Pool; 2]; 2]>,
    traceparent: Option<Traceparent>,
}

/// Gives the W3C `traceparent` of the span that is current.
pub type Traceparent = Arc<dyn Fn() -> Option<String> + Send + Sync>;

impl Clients {
    pub fn new(traceparent: Option<Traceparent>) -> Self {
        Self { pools: Arc::default(), traceparent }
    }

    pub fn traceparent(&self) -> Option<String> {
        let give = self.traceparent.as_ref()?;
        crewcore::base::panics::catch_panic_now(|| give()).ok()?.filter(|text| HeaderValue::try_from(text).is_ok())
    }

    pub fn for_url(&self, url: &Url) -> Result<Client, Fault> {
        let is_encrypted = url.scheme() == "https";
        let is_local = is_on_this_machine(url);
        self.pools[usize::from(is_encrypted)][usize::from(is_local)]
            .get_or_init(|| build(is_encrypted, is_local))
            .clone()
    }
}

fn build(is_encrypted: bool, is_local: bool) -> Result<Client, Fault> {
    // Headers carry keys, so a redirect may not lead them to another origin.
    let same_origin = Policy::custom(|attempt| {
        let stays = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
        if stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    let mut builder = Client::builder().user_agent(USER_AGENT).redirect(same_origin).referer(false);
    if !is_encrypted {
        // Reading the system's certificates takes longer than all the rest of starting up.
        builder = builder.tls_certs_only([]);
    }
    if is_local {
        builder = builder.no_proxy();
    }
    Ok(builder.build()?)
}

/// Headers whose values never show in `Debug` output. Fails with the name of one that HTTP cannot carry.
pub fn header_map<'a>(headers: impl IntoIterator<Item = (&'a String, &'a String)>) -> Result<HeaderMap, &'a str> {
    let parse = |name: &str, value: &str| {
        let mut value = HeaderValue::from_bytes(value.as_bytes()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name).ok()?, value))
    };
    headers.into_iter().map(|(name, value)| parse(name, value).ok_or(name.as_str())).collect()
}
