//! Google's Application Default Credentials: a key file, gcloud's login, or the metadata server.

use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use gcp_auth::{CustomServiceAccount, TokenProvider};
use reqwest::Request;

use super::{Chain, Variables, add_bearer};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub(super) struct Gcp(Arc<dyn TokenProvider>);

impl Gcp {
    pub async fn new(variables: &Variables) -> Result<Self, BoxError> {
        Ok(Self(match variables.get("GOOGLE_APPLICATION_CREDENTIALS") {
            Some(path) => Arc::new(CustomServiceAccount::from_file(path)?),
            None => gcp_auth::provider().await?,
        }))
    }
}

#[async_trait]
impl Chain for Gcp {
    async fn authorize(&self, request: &mut Request) -> Result<(), BoxError> {
        add_bearer(request, self.0.token(&[SCOPE]).await?.as_str())
    }
}
