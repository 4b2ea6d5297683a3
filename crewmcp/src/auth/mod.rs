//! OAuth for remote servers. Discovery, registration, PKCE and their checks are rmcp's.
//!
//! A person signs in with a [`browser`], and their tokens are kept in the [`store`] and [`refresh`]ed from there. A
//! [`service`] gets a token whenever it needs one, and keeps it in memory.

mod browser;
mod callback;
mod discovery;
mod refresh;
mod service;
mod store;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crewcore::base::secrets::Secrets;
use crewcore::lock;
use crewcore::plan::expand::is_exposed;
use crewcore::plan::server::{Server, Target};
use crewcore::spec::{Grant, OAuthSpec};
use crewcore::values::report::Report;
use crewhttp::Clients;
use rmcp::transport::auth::WWWAuthenticateParams;
use url::Url;

use crate::Hub;
use crate::connection::Connection;
use crate::inbox::Inbox;
use crate::request_error::RequestError;
use store::{Access, Store};

/// Shows a person the page at which to sign in.
pub type Browser = Arc<dyn Fn(&crewcore::values::person::SignIn) + Send + Sync>;

/// The tokens of one connection.
pub(crate) struct Auth {
    name: String,
    login_name: String,
    /// The server's URL without its query, which may hold a key.
    server: Url,
    settings: OAuthSpec,
    clients: Clients,
    /// `None` until the store has been looked at.
    held: Mutex<Option<Option<Access>>>,
    hidden: Arc<Mutex<Secrets>>,
    /// Held while a new token is asked for, so that callers who need one together ask once.
    turn: tokio::sync::Mutex<()>,
    sign_ins: AtomicU64,
    /// Set to learn what the server says to a caller with no token.
    is_anonymous: AtomicBool,
}

/// Signs in to `server` afresh, and keeps the tokens for later runs.
pub async fn sign_in(server: &Server, report: &Arc<Report>, browser: &Browser) -> Result<(), String> {
    let hub = Hub::new(Clients::default(), None);
    let connection = Connection::new(server, &hub);
    let auth = connection.auth.as_ref().filter(|auth| auth.is_a_persons()).ok_or(NO_SIGN_IN)?;
    // Asked with no token, the server says where to get one.
    auth.is_anonymous.store(true, Ordering::SeqCst);
    auth.hold(None);
    let listed = async { connection.session(server, &hub, report).await?.list_tools(server).await };
    let probed = tokio::time::timeout(server.connect_timeout.saturating_mul(2), listed).await;
    connection.close().await;
    match probed {
        Ok(Err(RequestError::Unauthorized { challenge, .. })) => auth.sign_in(&challenge, 0, browser).await,
        Ok(Err(error)) => Err(error.to_string()),
        _ => auth.sign_in(&auth.published_challenge().await.ok_or(NO_OAUTH)?, 0, browser).await,
    }
}

/// Forgets the tokens for `server`, and asks their issuer to revoke them. False if there were none.
pub async fn sign_out(server: &Server) -> Result<bool, String> {
    let auth = Auth::of(server, &Clients::default(), &Inbox::default()).ok_or(NO_SIGN_IN)?;
    let forgotten = Store::of(&auth.server)?.remove().await?;
    if let Some(login) = &forgotten {
        auth.revoke(login).await;
    }
    Ok(forgotten.is_some())
}

const NO_OAUTH: &str = "it offers no OAuth sign-in; if it takes a key, put that in its `headers`";
const NO_SIGN_IN: &str =
    "signing in is only for a server with a `url`, no Authorization header and no client credentials";

impl Auth {
    /// `None` for a server that is not remote, or whose credentials the user gives.
    pub fn of(server: &Server, clients: &Clients, inbox: &Inbox) -> Option<Self> {
        let Target::Remote(remote) = &server.target else { return None };
        let mut url = remote.url.clone();
        url.set_query(None);
        (!remote.headers.contains_key("authorization") && url.username().is_empty()).then(|| Self {
            name: server.name.clone(),
            login_name: remote.login_name.0.clone(),
            server: url,
            settings: server.terms.oauth.clone().unwrap_or_default(),
            clients: clients.clone(),
            held: Mutex::default(),
            hidden: inbox.tokens.clone(),
            turn: tokio::sync::Mutex::default(),
            sign_ins: AtomicU64::new(0),
            is_anonymous: AtomicBool::new(false),
        })
    }

    pub fn is_a_persons(&self) -> bool {
        self.settings.grant == Grant::AuthorizationCode
    }

    pub fn sign_ins(&self) -> u64 {
        self.sign_ins.load(Ordering::SeqCst)
    }

    /// The token to send, refreshed first if it is about to expire.
    pub async fn token(self: &Arc<Self>) -> Result<Option<String>, String> {
        let Some(access) = self.held()? else { return Ok(None) };
        if !access.expires_soon() || !self.is_a_persons() {
            return Ok(Some(access.token));
        }
        match self.refresh(Some(access.token.clone())).await {
            Err(fault) if access.has_expired() => Err(fault),
            refreshed => Ok(refreshed.ok().flatten().or(Some(access.token))),
        }
    }

    /// A token in place of one that the server refused with `challenge`, if one can be had without a person.
    pub async fn renew(self: &Arc<Self>, refused: Option<String>, challenge: &str) -> Result<Option<String>, String> {
        let demand = WWWAuthenticateParams::parse(challenge, &self.server);
        if !self.is_a_persons() {
            let _turn = self.turn.lock().await;
            let newer = self.held()?.filter(|held| Some(&held.token) != refused.as_ref());
            let access = if let Some(newer) = newer { newer } else { self.service_token(challenge, &demand).await? };
            return Ok(self.hold(Some(access)));
        }
        if demand.is_insufficient_scope() {
            Store::of(&self.server)?.want(scopes_in(&demand)).await?;
            return Ok(None);
        }
        if self.is_anonymous.load(Ordering::SeqCst) { Ok(None) } else { self.refresh(refused).await }
    }

    /// The fix for a response that asks for a token, or `None` for any other.
    pub fn advice(&self, code: u16, challenge: &str) -> Option<String> {
        let demand = WWWAuthenticateParams::parse(challenge, &self.server);
        let login = &self.login_name;
        let scopes = crewcore::base::text::excerpt(demand.scope.as_deref().unwrap_or("a wider scope"), 200);
        let widen = if self.settings.scopes.is_empty() { "" } else { "add that to `oauth.scopes` and " };
        Some(match (code, self.is_a_persons()) {
            (401, true) => format!("sign in with `crew mcp login {login}`, or check the key in its `headers` or URL"),
            (401, false) => "check its `oauth` settings".to_owned(),
            (403, true) if demand.is_insufficient_scope() => {
                format!("it needs {scopes}, so {widen}run `crew mcp login {login}`")
            }
            (403, false) if demand.is_insufficient_scope() => {
                format!("it needs {scopes}, so {widen}have the client granted it")
            }
            _ => return None,
        })
    }

    fn held(&self) -> Result<Option<Access>, String> {
        if lock(&self.held).is_none() {
            let store = Store::of(&self.server).ok().filter(|_| self.is_a_persons());
            let login = store.map(|store| store.load()).transpose()?.flatten();
            self.hold(login.map(|login| login.access));
        }
        Ok(lock(&self.held).clone().flatten())
    }

    /// Uses `access` from now on, and returns its token.
    fn hold(&self, access: Option<Access>) -> Option<String> {
        let earlier = lock(&self.held).replace(access.clone()).flatten();
        let mut hidden = Secrets::default();
        earlier.iter().chain(&access).for_each(|access| hidden.add("token", &access.token));
        *lock(&self.hidden) = hidden;
        access.map(|access| access.token)
    }
}

fn scopes_in(demand: &WWWAuthenticateParams) -> Vec<String> {
    demand.scope.iter().flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect()
}

/// `address` as a URL to which a credential may be sent.
fn safe_url(address: &str) -> Result<Url, String> {
    let url = Url::parse(address).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && !is_exposed(url));
    url.ok_or_else(|| format!("OAuth needs https, and {} is not that", crewcore::base::text::excerpt(address, 200)))
}
