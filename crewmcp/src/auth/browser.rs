//! A person signs in: registration, the authorization page, and the exchange of its code.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use crewcore::base::panics::catch_panic_now;
use rmcp::transport::auth::{AuthorizationManager, AuthorizationMetadata, OAuthClientConfig, WWWAuthenticateParams};
use serde_json::Value;

use super::callback::Callback;
use super::discovery::{Discovered, explain};
use super::store::{Access, Login, Store};
use super::{Auth, Browser, NO_OAUTH, safe_url, scopes_in};

impl Auth {
    /// Signs in, unless that has been done since there had been `sign_ins_before`.
    pub async fn sign_in(&self, challenge: &str, sign_ins_before: u64, browser: &Browser) -> Result<(), String> {
        let _turn = self.turn.lock().await;
        if self.sign_ins() != sign_ins_before {
            return Ok(());
        }
        let store = Store::of(&self.server)?;
        let Discovered { mut manager, metadata, is_published } = self.discover(challenge).await?;
        safe_url(&metadata.authorization_endpoint)?;
        let earlier = store.load().ok().flatten().filter(|login| login.token_endpoint == metadata.token_endpoint);
        let scopes = self.scopes(&manager, challenge, earlier).await;
        let wanted: Vec<_> = scopes.iter().map(String::as_str).collect();

        let callback = Callback::bind(self.settings.callback_port.unwrap_or(0)).await?;
        let client =
            self.client(&mut manager, &metadata, &callback.uri, &wanted).await.map_err(
                |reason| match is_published {
                    true => format!("{reason}; register a client with it, and set `oauth.client_id`"),
                    false => NO_OAUTH.to_owned(),
                },
            )?;
        manager.configure_client(client.clone()).map_err(|error| explain(&error))?;
        let page = safe_url(&manager.get_authorization_url(&wanted).await.map_err(|error| explain(&error))?)?;
        let sent =
            |key: &str| page.query_pairs().filter(|(name, _)| name == key).last().unwrap_or_default().1.into_owned();

        let returned = callback.serve(sent("state"));
        // On a thread of its own, because the function may wait for the very page that is being served here.
        let show = browser.clone();
        let invitation = crewcore::values::person::sign_in(&self.name, page.as_str());
        tokio::task::spawn_blocking(move || catch_panic_now(|| show(&invitation)));
        let (code, issuer) = returned.await?;
        let answer = manager.exchange_code_for_token_with_issuer(&code, &sent("state"), issuer.as_deref()).await;
        let answer = serde_json::to_value(answer.map_err(|error| explain(&error))?).unwrap_or_default();

        let published = |key: &str| metadata.additional_fields.get(key).unwrap_or(&Value::Null);
        let takes = |method: &str| {
            published("token_endpoint_auth_methods_supported")
                .as_array()
                .is_some_and(|all| all.contains(&method.into()))
        };
        let revocation_endpoint = published("revocation_endpoint").as_str().filter(|endpoint| {
            safe_url(endpoint)
                .ok()
                .zip(safe_url(&metadata.token_endpoint).ok())
                .is_some_and(|(a, b)| a.origin() == b.origin())
        });
        let login = Login {
            access: Access::of(&answer)?,
            refresh_token: answer["refresh_token"].as_str().map(str::to_owned),
            resource: sent("resource"),
            revocation_endpoint: revocation_endpoint.map(str::to_owned),
            posts_secret: takes("client_secret_post") && !takes("client_secret_basic"),
            token_endpoint: metadata.token_endpoint.clone(),
            client_secret: client.client_secret.filter(|_| self.settings.client_id.is_none()),
            client_id: client.client_id,
            scopes,
        };
        let _lock = store.lock().await?;
        store.save(&login)?;
        self.hold(Some(login.access));
        self.sign_ins.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }

    /// Those that were set, and no others. Else what the server names, with all that earlier sign-ins needed.
    async fn scopes(
        &self,
        manager: &AuthorizationManager,
        challenge: &str,
        earlier: Option<Login>,
    ) -> BTreeSet<String> {
        if !self.settings.scopes.is_empty() {
            return self.settings.scopes.iter().cloned().collect();
        }
        let demanded = scopes_in(&WWWAuthenticateParams::parse(challenge, &self.server));
        let named = manager.select_initial_scopes(&[]).await;
        named.into_iter().chain(demanded).chain(earlier.into_iter().flat_map(|login| login.scopes)).collect()
    }

    /// The client that was set, else our metadata document if that is taken, else a newly registered one.
    async fn client(
        &self,
        manager: &mut AuthorizationManager,
        metadata: &AuthorizationMetadata,
        redirect_uri: &str,
        scopes: &[&str],
    ) -> Result<OAuthClientConfig, String> {
        let takes_documents =
            metadata.additional_fields.get("client_id_metadata_document_supported") == Some(&Value::Bool(true));
        let document = self.settings.client_metadata_url.as_ref().filter(|_| takes_documents);
        let Some(id) = self.settings.client_id.as_ref().or(document) else {
            return manager.register_client("crewkit", redirect_uri, scopes).await.map_err(|error| explain(&error));
        };
        let mut client = OAuthClientConfig::new(id, redirect_uri);
        client.client_secret = self.settings.client_secret.as_ref().map(|secret| secret.expose().to_owned());
        Ok(client)
    }
}
