//! Finding a server's authorization server.

use crewcore::base::text::{causes, excerpt};
use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata, OAuthAddressPolicy};

use super::refresh::REQUEST_TIMEOUT;
use super::{Auth, safe_url};

impl Auth {
    /// A manager that is ready for a client, and what it found.
    pub(super) async fn discover(&self, challenge: &str) -> Result<Discovered, String> {
        safe_url(self.server.as_str())?;
        let finding = async {
            let mut manager = match self.is_on_a_private_network().await {
                true => AuthorizationManager::new_allowing_private_addresses(self.server.clone()).await?,
                false => AuthorizationManager::new(self.server.clone()).await?,
            };
            self.settings.issuer.iter().try_for_each(|issuer| manager.set_expected_issuer(issuer))?;
            let found = manager.resolve_metadata_from_challenge(Some(challenge)).await?;
            manager.set_metadata(found.metadata.clone());
            Ok(Discovered { manager, metadata: found.metadata, is_published: found.source.is_discovered() })
        };
        let discovered = finding.await.map_err(|error| explain(&error))?;
        safe_url(&discovered.metadata.token_endpoint)?;
        Ok(discovered)
    }

    /// A challenge in place of one from a server that lists its tools to anybody, if it publishes where to sign in.
    pub(super) async fn published_challenge(&self) -> Option<String> {
        for path in [self.server.path().trim_end_matches('/'), ""] {
            let url = self.server.join(&format!("/.well-known/oauth-protected-resource{path}")).ok()?;
            let response =
                self.clients.for_url(&url).ok()?.get(url.clone()).timeout(REQUEST_TIMEOUT).send().await.ok()?;
            if response.status().is_success() && crewhttp::media_type(&response).ends_with("json") {
                return Some(format!("Bearer resource_metadata=\"{url}\""));
            }
        }
        None
    }

    /// A server names the addresses that we then contact, so only one that is private itself may name private ones.
    async fn is_on_a_private_network(&self) -> bool {
        let policy = OAuthAddressPolicy::new(&self.server);
        let host = self.server.host_str().unwrap_or_default();
        let addresses = tokio::net::lookup_host((host, 0)).await.into_iter().flatten();
        addresses.map(|address| !policy.allows_resolved_ip(address.ip())).reduce(|all, one| all && one).unwrap_or(false)
    }
}

pub(super) struct Discovered {
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    /// False if the endpoints were only guessed, as revision 2025-03-26 allows.
    pub is_published: bool,
}

pub(super) fn explain(error: &AuthError) -> String {
    let cause = causes(error).skip(1).last().map(|cause| format!(": {cause}")).unwrap_or_default();
    excerpt(&format!("{error}{cause}"), 600)
}
