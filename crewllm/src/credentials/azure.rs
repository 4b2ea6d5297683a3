//! Microsoft Entra. The variables say which credential is meant, so that none is tried in vain.

use std::sync::Arc;

use async_trait::async_trait;
use azure_core::credentials::{AccessToken, Secret, TokenCredential};
use azure_core::time::{Duration, OffsetDateTime};
use azure_identity::{
    ClientSecretCredential, DeveloperToolsCredential, ManagedIdentityCredential, ManagedIdentityCredentialOptions,
    UserAssignedId, WorkloadIdentityCredential,
};
use crewcore::BoxError;
use reqwest::Request;
use tokio::sync::Mutex;

use super::{Chain, Variables, add_bearer};

const SCOPE: &str = "https://cognitiveservices.azure.com/.default";
const RENEWAL_MARGIN: Duration = Duration::minutes(5);

pub(super) struct Entra {
    credential: Arc<dyn TokenCredential>,
    /// Asking `az` takes a second, and its credential keeps nothing.
    token: Mutex<Option<AccessToken>>,
}

impl Entra {
    pub fn new(variables: &Variables) -> Result<Self, BoxError> {
        let client_id = variables.get("AZURE_CLIENT_ID").cloned();
        let is_managed = std::env::var_os("IDENTITY_ENDPOINT").is_some()
            || variables.get("AZURE_TOKEN_CREDENTIALS").is_some_and(|name| name == "ManagedIdentityCredential");
        let credential: Arc<dyn TokenCredential> = if let Some(secret) = variables.get("AZURE_CLIENT_SECRET") {
            let ids = variables.get("AZURE_TENANT_ID").zip(client_id);
            let (tenant_id, client_id) = ids.ok_or("AZURE_CLIENT_SECRET needs AZURE_TENANT_ID and AZURE_CLIENT_ID")?;
            ClientSecretCredential::new(tenant_id, client_id, Secret::new(secret.clone()), None)?
        } else if variables.contains_key("AZURE_FEDERATED_TOKEN_FILE") {
            WorkloadIdentityCredential::new(None)?
        } else if is_managed {
            let user_assigned_id = client_id.map(UserAssignedId::ClientId);
            ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                user_assigned_id,
                ..Default::default()
            }))?
        } else {
            DeveloperToolsCredential::new(None)?
        };
        Ok(Self { credential, token: Mutex::default() })
    }
}

#[async_trait]
impl Chain for Entra {
    async fn authorize(&self, request: &mut Request) -> Result<(), BoxError> {
        let mut kept = self.token.lock().await;
        let token = match kept.take().filter(|token| token.expires_on > OffsetDateTime::now_utc() + RENEWAL_MARGIN) {
            Some(token) => token,
            None => self.credential.get_token(&[SCOPE], None).await?,
        };
        add_bearer(request, kept.insert(token).token.secret())
    }
}
