//! Renewing and revoking a person's tokens, at the endpoints that were found when they signed in.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use crewcore::base::secrets::Secrets;
use crewhttp::Fault;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::Value;
use url::form_urlencoded;

use super::store::{Access, Login, Store};
use super::{Auth, safe_url};

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 1024 * 1024;
const RETRIES: usize = 2;

enum Setback {
    /// The grant is over, and only signing in helps.
    Refused,
    /// The tokens may still be good.
    Passing(String),
}

impl Auth {
    /// A token other than `stale`, or `None` if there is none without signing in.
    pub(super) async fn refresh(self: &Arc<Self>, stale: Option<String>) -> Result<Option<String>, String> {
        // A refresh token may be good only once, so its successor must be saved even if the caller gives up.
        let auth = self.clone();
        let refreshed = tokio::spawn(async move { auth.refresh_stored(stale).await }).await;
        Ok(refreshed.map_err(|error| error.to_string())??.and_then(|access| self.hold(Some(access))))
    }

    async fn refresh_stored(&self, stale: Option<String>) -> Result<Option<Access>, String> {
        let Ok(store) = Store::of(&self.server) else { return Ok(None) };
        let Some(_lock) = store.lock_if_there().await? else { return Ok(None) };
        let Some(mut login) = store.load()? else { return Ok(None) };
        if Some(&login.access.token) != stale.as_ref() && !login.access.has_expired() {
            // Another task or process got here first.
            return Ok(Some(login.access));
        }
        let Some(refresh_token) = login.refresh_token.clone() else { return Ok(None) };
        let fields =
            [("grant_type", "refresh_token"), ("refresh_token", &refresh_token), ("resource", &login.resource)];
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(RETRIES);
        let attempts = (|| self.post(&login, &login.token_endpoint, &fields)).retry(backoff);
        let answer = match attempts.when(|setback| matches!(setback, Setback::Passing(_))).await {
            Ok(answer) => answer,
            Err(Setback::Refused) => return Ok(None),
            Err(Setback::Passing(reason)) => {
                return Err(format!("refreshing failed ({reason}); you are still signed in, so try again later"));
            }
        };
        login.access = Access::of(&answer)?;
        login.refresh_token = answer["refresh_token"].as_str().map(str::to_owned).or(Some(refresh_token));
        store.save(&login).map(|()| Some(login.access))
    }

    /// A failure is of no consequence: the tokens are forgotten either way.
    pub(super) async fn revoke(&self, login: &Login) {
        if let Some(endpoint) = &login.revocation_endpoint {
            let _ = self
                .post(login, endpoint, &[("token", login.refresh_token.as_ref().unwrap_or(&login.access.token))])
                .await;
        }
    }

    async fn post(&self, login: &Login, endpoint: &str, fields: &[(&str, &str)]) -> Result<Value, Setback> {
        let configured =
            self.settings.client_secret.as_ref().filter(|_| self.settings.client_id.as_ref() == Some(&login.client_id));
        let secret = login.client_secret.as_deref().or(configured.map(|secret| secret.expose()));
        let url = safe_url(endpoint).map_err(Setback::Passing)?;
        let mut request =
            self.clients.for_url(&url)?.post(url).timeout(REQUEST_TIMEOUT).header(ACCEPT, "application/json");
        let mut fields = fields.to_vec();
        match secret {
            Some(secret) if !login.posts_secret => {
                let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encoded(&login.client_id), Some(encoded(secret)));
            }
            _ => fields.extend(
                [("client_id", login.client_id.as_str())]
                    .into_iter()
                    .chain(secret.map(|secret| ("client_secret", secret))),
            ),
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(&fields).finish();
        let response = request
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(body)
            .send()
            .await
            .map_err(Fault::from)?;
        match response.status().as_u16() {
            200..300 => {
                Ok(serde_json::from_slice(&crewhttp::read_body(response, MAX_ANSWER_BYTES).await?).unwrap_or_default())
            }
            400 | 401 => Err(Setback::Refused),
            code => {
                let mut secrets = Secrets::default();
                login.refresh_token.as_deref().into_iter().chain(secret).for_each(|value| secrets.add("token", value));
                Err(Setback::Passing(format!("HTTP {code} {}", crewhttp::refusal_reason(response, &secrets).await.0)))
            }
        }
    }
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Passing(fault.to_string())
    }
}
