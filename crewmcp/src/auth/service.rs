//! Client credentials: a token for the service itself, with no person and nothing stored.

use std::collections::BTreeSet;

use crewcore::spec::Secret;
use rmcp::transport::auth::{ClientCredentialsConfig, JwtSigningAlgorithm, WWWAuthenticateParams};

use super::discovery::{Discovered, explain};
use super::store::Access;
use super::{Auth, scopes_in};

impl Auth {
    pub(super) async fn service_token(
        &self,
        challenge: &str,
        demand: &WWWAuthenticateParams,
    ) -> Result<Access, String> {
        let settings = &self.settings;
        let Discovered { mut manager, .. } = self.discover(challenge).await?;
        // Scopes that were set are all that the service may have.
        let scopes: BTreeSet<_> = match settings.scopes.as_slice() {
            [] => manager.select_initial_scopes(&[]).await.into_iter().chain(scopes_in(demand)).collect(),
            set => set.iter().cloned().collect(),
        };
        let scopes = scopes.into_iter().filter(|scope| scope != "offline_access").collect();
        let client_id = settings.client_id.clone().unwrap_or_default();
        let resource = Some(self.server.to_string());
        let config = match &settings.private_key {
            Some(key) => ClientCredentialsConfig::PrivateKeyJwt {
                client_id,
                signing_key: key.expose().into(),
                signing_algorithm: algorithm(settings.signing_algorithm.as_deref()),
                token_endpoint_audience: None,
                scopes,
                resource,
            },
            None => {
                let client_secret = settings.client_secret.as_ref().map_or("", Secret::expose).to_owned();
                ClientCredentialsConfig::ClientSecret { client_id, client_secret, scopes, resource }
            }
        };
        // rmcp's future for this is not `Send`, so it gets a thread of its own.
        let runtime = tokio::runtime::Handle::current();
        let exchange = tokio::task::spawn_blocking(move || {
            manager.validate_client_credentials_metadata(&config)?;
            manager.configure_client_credentials(&config)?;
            runtime.block_on(manager.exchange_client_credentials(&config))
        });
        let answer = exchange.await.map_err(|error| error.to_string())?;
        let answer = answer.map_err(|error| format!("{}; check its `oauth` settings", explain(&error)))?;
        Access::of(&serde_json::to_value(answer).unwrap_or_default())
    }
}

fn algorithm(name: Option<&str>) -> JwtSigningAlgorithm {
    match name {
        Some("RS384") => JwtSigningAlgorithm::RS384,
        Some("RS512") => JwtSigningAlgorithm::RS512,
        Some("ES256") => JwtSigningAlgorithm::ES256,
        Some("ES384") => JwtSigningAlgorithm::ES384,
        _ => JwtSigningAlgorithm::RS256,
    }
}
