//! Our side of a session, as rmcp sees it. Before revision 2026-07-28, a server's requests arrive here.

use crewcore::spec::Terms;
use crewcore::values::context::RunContext;
use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, Implementation, ProtocolVersion, ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use tokio::sync::oneshot;

use crate::asks;
use crate::router::{Incoming, Router};

#[derive(Clone)]
pub(crate) struct Responder {
    pub terms: Terms,
    pub router: Router,
}

impl Service<RoleClient> for Responder {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let mut request = serde_json::to_value(request).unwrap_or_default();
        let method = request["method"].as_str().unwrap_or_default().to_owned();
        let params = request["params"].take();
        let (reply, replied) = oneshot::channel();
        let needs_a_run = !["ping", "roots/list"].contains(&method.as_str());
        let ask = Incoming::Ask { method, params, reply };
        let answer = match if needs_a_run { self.router.pass(ask) } else { Some(ask) } {
            Some(Incoming::Ask { method, params, .. }) => {
                asks::answer(&method, &params, ("", &self.terms), &RunContext::default()).await
            }
            _ => (context.ct.run_until_cancelled(replied).await.and_then(Result::ok))
                .unwrap_or_else(|| Err(ErrorData::internal_error("the call that this belongs to has ended", None))),
        };
        answer.map(|result| ClientResult::CustomResult(CustomResult::new(result)))
    }

    /// The inbox has seen them all.
    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let capabilities = serde_json::from_value(asks::capabilities(&self.terms)).unwrap_or_default();
        let pinned = self.terms.protocol_version.as_deref();
        let pinned = ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| Some(known.as_str()) == pinned);
        ClientConfig::new(capabilities, Implementation::new("crewkit", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(pinned.cloned().unwrap_or(ProtocolVersion::V_2025_11_25))
    }
}
