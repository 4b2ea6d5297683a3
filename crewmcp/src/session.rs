//! One live session with a server.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::lock;
use crewcore::plan::server::Server;
use crewcore::spec::Transport;
use crewcore::values::context::{Depth, RunContext, host_of};
use futures::FutureExt;
use rmcp::model::{
    CancelledNotificationParam, ClientRequest, CustomRequest, ProtocolVersion, RequestId, ServerResult,
    SubscriptionFilter,
};
use rmcp::service::{PeerRequestOptions, RunningService};
use rmcp::{ErrorData, Peer, RoleClient, ServiceError};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::asks;
use crate::deadline::Deadline;
use crate::inbox::LOST_REPLY;
use crate::process::Process;
use crate::request_error::RequestError;
use crate::responder::Responder;
use crate::router::Incoming;
use crate::serve::DEPTH_KEY;
use crate::transport::RemoteError;

/// How long a server has to take note that its session is over.
const FAREWELL: Duration = Duration::from_secs(1);
/// How often one request may lead to a question for the person or the model. Those take time that is not counted.
const MAX_ASKS: u32 = 32;
/// The pause before a request is made again for a server that wants nothing but more time.
const POLLING_INTERVAL: Duration = Duration::from_millis(100);
/// A request that is queued just as its connection closes may never be told so.
const CLOSURE_CHECK: Duration = Duration::from_secs(1);
const OUTCOME_UNKNOWN: &str = "the call may or may not have taken effect, and was not sent again";

pub(crate) type Client = RunningService<RoleClient, Responder>;

pub(crate) struct Session {
    /// Requests borrow it, and closing takes it.
    client: Mutex<Option<Arc<Client>>>,
    process: Option<Process>,
    pub transport: Transport,
    pub version: ProtocolVersion,
    pub instructions: Option<String>,
}

/// One request, over all its rounds.
struct Errand<'a> {
    server: &'a Server,
    context: &'a RunContext,
    deadline: Deadline,
    line: mpsc::Receiver<Incoming>,
    asks: u32,
}

impl Session {
    pub fn new(client: Client, transport: Transport, process: Option<Process>) -> Self {
        let info = client.peer_info();
        let version = info.as_ref().map(|info| info.protocol_version.clone()).unwrap_or_default();
        let instructions =
            info.as_ref().and_then(|info| info.instructions.clone()).filter(|text| !text.trim().is_empty());
        let tools_may_change = info.and_then(|info| info.capabilities.tools.as_ref()?.list_changed) == Some(true);
        if tools_may_change && !version.has_initialize() {
            tokio::spawn(listen(client.peer().clone()));
        }
        Self { client: Mutex::new(Some(Arc::new(client))), process, transport, version, instructions }
    }

    pub fn is_live(&self) -> bool {
        self.client().is_ok_and(|client| !client.is_transport_closed())
            && self.process.as_ref().is_none_or(Process::is_running)
    }

    fn client(&self) -> Result<Arc<Client>, String> {
        lock(&self.client).clone().ok_or_else(|| "it has been shut down".to_owned())
    }

    /// Makes a request, and makes it again with the answers for as long as the server says that it needs input.
    pub async fn request(
        &self,
        method: &str,
        mut params: Map<String, Value>,
        (server, context): (&Server, &RunContext),
        deadline: Deadline,
    ) -> Result<Value, RequestError> {
        let client = self.client()?;
        let line = client.service().router.open(context.run_id(), host_of(context).is_some());
        let mut errand = Errand { server, context, deadline, line, asks: 0 };
        let wants_logs = !self.version.has_initialize() && host_of(context).is_some();
        let log_level = wants_logs.then(|| ("io.modelcontextprotocol/logLevel".to_owned(), json!("info")));
        let depth = context.state::<Depth>().map(|depth| (DEPTH_KEY.to_owned(), json!(depth.0)));
        for (key, value) in log_level.into_iter().chain(depth) {
            params.entry("_meta").or_insert(Value::Null)[key] = value;
        }
        loop {
            let result = self.exchange(&client, method, &params, &mut errand).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            let mut answers = Map::new();
            for (key, ask) in result["inputRequests"].as_object().into_iter().flatten() {
                let answer = errand.answer(ask["method"].as_str().unwrap_or_default(), &ask["params"]).await;
                answers.insert(key.clone(), answer.map_err(|error| error.message.into_owned())?);
            }
            if answers.is_empty() {
                sleep(POLLING_INTERVAL).await;
            }
            params.retain(|key, _| key != "inputResponses" && key != "requestState");
            params.extend((!answers.is_empty()).then(|| ("inputResponses".to_owned(), answers.into())));
            params.extend(result.get("requestState").map(|state| ("requestState".to_owned(), state.clone())));
        }
    }

    async fn exchange(
        &self,
        client: &Client,
        method: &str,
        params: &Map<String, Value>,
        errand: &mut Errand<'_>,
    ) -> Result<Value, RequestError> {
        // Not rmcp's own methods, whose caches would answer for a server that is gone.
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params.clone().into())));
        let mut handle = match client.send_cancellable_request(request, PeerRequestOptions::no_options()).await {
            Ok(handle) => handle,
            Err(error) => return Err(self.error(method, error).await),
        };
        let mut pending = Pending { peer: client.peer(), id: Some(handle.id.clone()) };
        let token = serde_json::to_value(&handle.progress_token).unwrap_or_default();
        let outcome = loop {
            let time_left = errand.deadline.time_left();
            if time_left.is_zero() {
                return Err(self.unknown_outcome(method, &errand.deadline.explain()));
            }
            let was_closed = client.is_transport_closed();
            tokio::select! {
                biased;
                Some(incoming) = errand.line.recv() => errand.take(incoming, &token).await,
                outcome = &mut handle.rx => break outcome.unwrap_or(Err(ServiceError::TransportClosed)),
                () = sleep(time_left.min(CLOSURE_CHECK)) => if was_closed {
                    break Err(ServiceError::TransportClosed);
                }
            }
        };
        pending.id = None;
        match outcome {
            Ok(ServerResult::CustomResult(result)) => Ok(result.0),
            Ok(result) => Ok(serde_json::to_value(result).unwrap_or_default()),
            Err(error) => Err(self.error(method, error).await),
        }
    }

    async fn error(&self, method: &str, error: ServiceError) -> RequestError {
        let is_gone = matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_));
        if let Some(process) = self.process.as_ref().filter(|_| is_gone)
            && let Some(ending) = process.ending().await
        {
            return self.unknown_outcome(method, &ending);
        }
        let reason = match error {
            ServiceError::McpError(error) if error.code != LOST_REPLY => return RequestError::Answered(error),
            ServiceError::McpError(error) => error.message.into_owned(),
            ServiceError::TransportSend(error) => match RemoteError::inside(&error) {
                Some(error) if error.is_a_refusal() => return error.into(),
                Some(error) => error.to_string(),
                None => error.error.to_string(),
            },
            ServiceError::TransportClosed => "it closed the connection".to_owned(),
            other => other.to_string(),
        };
        self.unknown_outcome(method, &reason)
    }

    fn unknown_outcome(&self, method: &str, reason: &str) -> RequestError {
        let last_words = self.process.as_ref().map(Process::last_words).unwrap_or_default();
        match method {
            "tools/call" => format!("{reason}; {OUTCOME_UNKNOWN}{last_words}").into(),
            _ => format!("{reason}{last_words}").into(),
        }
    }

    pub async fn close(&self) {
        let client = lock(&self.client).take();
        match client.map(Arc::try_unwrap) {
            Some(Ok(client)) => drop(timeout(FAREWELL, client.cancel()).await),
            Some(Err(in_use)) => in_use.cancellation_token().cancel(),
            None => {}
        }
        if let Some(process) = &self.process {
            process.stop().await;
        }
    }
}

impl Errand<'_> {
    async fn take(&mut self, incoming: Incoming, own_token: &Value) {
        let Some(host) = host_of(self.context) else { return };
        match incoming {
            Incoming::Progress { token, progress, total, message } if token == *own_token => {
                self.deadline.extend();
                host.progress(progress, total, message.as_deref());
            }
            Incoming::Progress { .. } => {}
            Incoming::Log { level, message } => host.log(&self.server.name, &level, &message),
            Incoming::Ask { method, params, mut reply } => {
                let answer = tokio::select! {
                    answer = self.answer(&method, &params) => answer,
                    () = reply.closed() => return,
                };
                let _ = reply.send(answer);
            }
        }
    }

    async fn answer(&mut self, method: &str, params: &Value) -> Result<Value, ErrorData> {
        self.asks += 1;
        if self.asks > MAX_ASKS {
            return Err(ErrorData::invalid_request(
                format!("it asked for input more than {MAX_ASKS} times in one call"),
                None,
            ));
        }
        self.deadline.paused(asks::answer(method, params, (&self.server.name, &self.server.terms), self.context)).await
    }
}

/// Dropped before the answer has come, it tells the server to cancel the request.
struct Pending<'a> {
    peer: &'a Peer<RoleClient>,
    id: Option<RequestId>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            let notice = CancelledNotificationParam::new(Some(id), Some("the caller gave up".to_owned()));
            // One poll queues it.
            tokio::task::coop::unconstrained(self.peer.notify_cancelled(notice)).now_or_never();
        }
    }
}

/// From revision 2026-07-28 on, change notices must be asked for. The inbox counts them; this ends with the session.
async fn listen(peer: Peer<RoleClient>) {
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = Some(true);
    if let Ok(mut subscription) = peer.listen(filter).await {
        while let Ok(Some(_)) = subscription.next().await {}
    }
}
