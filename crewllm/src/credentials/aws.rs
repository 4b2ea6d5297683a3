//! AWS's chain (variables, profiles, SSO, web identity, a process, ECS and EC2), and Signature Version 4.

use async_trait::async_trait;
use crewcore::BoxError;
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, PercentEncodingMode, RequestSigner};
use reqsign_command_execute_tokio::TokioCommandExecute;
use reqsign_core::{Context, Signer, StaticEnv};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use reqsign_file_read_tokio::TokioFileRead;
use reqsign_http_send_reqwest::ReqwestHttpSend;
use reqwest::{Client, Request};
use sha2::{Digest, Sha256};

use super::{Chain, Variables};

pub(super) struct Aws(Signer<Credential>);

impl Aws {
    pub fn new(region: &str, variables: &Variables, client: &Client) -> Self {
        let context = Context::new()
            .with_crypto(RustCryptoProvider::new())
            .with_file_read(TokioFileRead)
            .with_http_send(ReqwestHttpSend::new(client.clone()))
            .with_command_execute(TokioCommandExecute)
            .with_env(StaticEnv { home_dir: std::env::home_dir(), envs: variables.clone().into_iter().collect() });
        let signer = RequestSigner::new("bedrock", region).with_percent_encoding_mode(PercentEncodingMode::Double);
        Self(Signer::new(context, DefaultCredentialProvider::new(), signer))
    }
}

#[async_trait]
impl Chain for Aws {
    async fn authorize(&self, request: &mut Request) -> Result<(), BoxError> {
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        // The other headers stay unsigned, since a proxy may change them.
        let signed = http::Request::post(request.url().as_str())
            .header("x-amz-content-sha256", format!("{:x}", Sha256::digest(body)))
            .body(())?;
        let (mut parts, ()) = signed.into_parts();
        self.0.sign(&mut parts, None).await?;
        request.headers_mut().extend(parts.headers);
        Ok(())
    }
}
