//! One entry of `mcps` as a toolset: a link, with the entry's own name, timeouts and pins.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use crewcore::plan::server::Server;
use crewcore::prompts::{self, LIST_RESOURCES, READ_RESOURCE};
use crewcore::spec::{Material, Transport};
use crewcore::values::context::RunContext;
use crewcore::values::failure::{Failure, server_unavailable, tools_changed};
use crewcore::values::lockfile::Pins;
use crewcore::values::report::Report;
use crewcore::values::spans;
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use crewcore::{BoxError, lock};
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::Instrument;

use crate::adapter::Link;
use crate::deadline::Deadline;
use crate::hub::CachedList;
use crate::request_error::RequestError;
use crate::session::Session;
use crate::wrapped::check_arguments;
use crate::{Hub, content};

/// Once for a token, and once more for a wider one.
const MAX_SIGN_INS: usize = 2;
/// `max_call_timeout`, in units of `call_timeout`, unless it is set.
const DEFAULT_CAP: u32 = 10;

type Tools = Arc<[ToolDefinition]>;

pub(crate) struct ServerTools {
    server: Server,
    link: Arc<Link>,
    hub: Arc<Hub>,
    report: Arc<Report>,
    /// The live list that was last held against the pins, and the tools that passed.
    checked: Mutex<Option<(Tools, Tools)>>,
}

impl ServerTools {
    pub fn new(server: Server, link: Arc<Link>, hub: Arc<Hub>, report: Arc<Report>) -> Self {
        Self { server, link, hub, report, checked: Mutex::default() }
    }

    pub async fn read(&self, material: Material<'_>, context: &RunContext) -> Result<ToolResult, Failure> {
        let name = &self.server.name;
        let session = match self.ready(|_| false).await {
            Ok((session, _)) => session,
            Err(reason) if self.server.required => return Err(server_unavailable(name, reason)),
            Err(reason) => return Ok(ToolResult::error(format!("the MCP server `{name}` is unavailable: {reason}"))),
        };
        let read = match material {
            Material::Resource(resource) => self.read_resource(&session, resource.uri.as_str().into(), context).await,
            Material::Prompt(prompt) => {
                let params = json!({ "name": prompt.name, "arguments": prompt.arguments });
                self.request(&session, "prompts/get", params, context).await.map(|result| content::prompt(&result))
            }
        };
        Ok(read.unwrap_or_else(|error| ToolResult::error(format!("the MCP server `{name}` did not give it: {error}"))))
    }

    /// The session and, if `wants_tools`, the tools that may be used. A failure is remembered.
    async fn ready(
        &self,
        wants_tools: impl Fn(&Session) -> bool + Sync,
    ) -> Result<(Arc<Session>, Option<Tools>), String> {
        let Self { server, hub, report, .. } = self;
        let connection = &self.link.connection;
        let _turn = self.link.turn.lock().await;
        if let Some(reason) = self.link.down.get() {
            return Err(reason.clone());
        }
        let attempt = || async {
            let started = Instant::now();
            let session = connection.session(server, hub, report).await?;
            let tools =
                if wants_tools(&session) { Some(connection.tools(&session, server, started).await?) } else { None };
            Ok((session, tools))
        };
        match self.signed_in(attempt).await {
            Ok((session, tools)) => Ok((session, tools.map(|tools| self.without_changed(tools)))),
            Err(error) => Err(self.link.down.get_or_init(|| error.to_string()).clone()),
        }
    }

    /// Makes an attempt again after signing in, if that is what it lacked and there is someone to do it.
    async fn signed_in<T, F: Future<Output = Result<T, RequestError>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T, RequestError> {
        let Some((auth, browser)) = self.link.connection.auth.as_ref().zip(self.hub.browser.as_ref()) else {
            return attempt().await;
        };
        for _ in 0..MAX_SIGN_INS {
            let sign_ins_before = auth.sign_ins();
            match attempt().await {
                Err(RequestError::Unauthorized { reason, challenge }) if auth.is_a_persons() => {
                    let signed_in = Box::pin(auth.sign_in(&challenge, sign_ins_before, browser)).await;
                    signed_in.map_err(|fault| format!("{reason}\n  signing in failed: {fault}"))?;
                }
                outcome => return outcome,
            }
        }
        attempt().await
    }

    async fn request(
        &self,
        session: &Session,
        method: &str,
        params: Value,
        context: &RunContext,
    ) -> Result<Value, RequestError> {
        let server = &self.server;
        let mut params = params.as_object().cloned().unwrap_or_default();
        let cap = server.max_call_timeout.unwrap_or(server.call_timeout.saturating_mul(DEFAULT_CAP));
        let name = params.get("name").and_then(Value::as_str);
        let span = spans::mcp_request(method, name, session.version.as_str(), session.transport == Transport::Stdio);
        if let Some(traceparent) = span.in_scope(|| self.hub.clients.traceparent()) {
            params.insert("_meta".to_owned(), json!({ "traceparent": traceparent }));
        }
        let attempt =
            || session.request(method, params.clone(), (server, context), Deadline::new(server.call_timeout, cap));
        let outcome = self.signed_in(attempt).instrument(span.clone()).await;
        match &outcome {
            Ok(result) if result["isError"] == true => spans::fail(&span, "tool_error"),
            Ok(_) => {}
            Err(RequestError::Answered(error)) => spans::fail(&span, &error.code.0.to_string()),
            Err(_) => spans::fail(&span, "connection_error"),
        }
        outcome
    }

    async fn read_resource(
        &self,
        session: &Session,
        uri: Value,
        context: &RunContext,
    ) -> Result<ToolResult, RequestError> {
        Ok(content::resource(&self.request(session, "resources/read", json!({ "uri": uri }), context).await?))
    }

    async fn list_resources(&self, session: &Session) -> Result<ToolResult, RequestError> {
        let limit = self.server.call_timeout;
        let listed = self.signed_in(|| async {
            let listed = tokio::time::timeout(limit, session.list_resources(&self.server)).await;
            listed.map_err(|_| format!("it did not list its resources within its `call_timeout` of {limit:?}"))?
        });
        Ok(content::resource_list(&listed.await?))
    }

    /// The tools that match their pins, as they were pinned. Any difference is reported.
    fn without_changed(&self, live: Tools) -> Tools {
        let (Server { name, pins: Some(pins), locked, .. }, mut checked) = (&self.server, lock(&self.checked)) else {
            return live;
        };
        if let Some((_, kept)) = checked.as_ref().filter(|(seen, _)| Arc::ptr_eq(seen, &live)) {
            return kept.clone();
        }
        let instructions = match self.server.shows_instructions {
            true => self.link.connection.instructions(),
            false => pins.instructions.as_deref().map(str::to_owned),
        };
        if instructions.is_some() && pins.instructions.is_none() {
            self.report.warn(format!(
                "the instructions of the MCP server `{name}` are not in crew.lock, so they are not shown; run `crew mcp lock`, or set `instructions: false`"
            ));
        }
        let now = Pins::of(&live, instructions.as_deref(), &self.report.secrets);
        let kept = match pins.changes_in(&now) {
            Some(changes) if *locked => {
                self.link.violation.get_or_init(|| tools_changed(name, changes));
                Vec::new()
            }
            Some(changes) => {
                self.report.warn(format!(
                    "{} differs from crew.lock, so these tools are withheld; if you trust the change, run `crew mcp lock`{changes}", self.server.label()
                ));
                pins.kept_in(&now)
            }
            None => pins.tools(),
        };
        checked.insert((live, kept.into())).1.clone()
    }

    /// The list, from wherever it can be had without connecting if that is allowed.
    async fn own_tools(&self) -> Result<Vec<ToolDefinition>, String> {
        let server = &self.server;
        let connection = &self.link.connection;
        if self.link.down.get().is_none() {
            let cached =
                || self.hub.cached_list(server).filter(|_| server.cache_tools_list && connection.revision() == 0);
            let remembered = || server.pins.as_ref().map(Pins::tools).or_else(|| Some(cached()?.tools.to_vec()));
            let may_wait = !server.required && !connection.has_listed();
            let known = connection.known_tools().map(|tools| self.without_changed(tools).to_vec());
            if let Some(tools) = known.or_else(|| may_wait.then(remembered).flatten()) {
                return Ok(tools);
            }
        }
        let tools = self.ready(|_| true).await?.1.unwrap_or_default();
        if server.cache_tools_list && server.pins.is_none() {
            self.hub.cache_list(server, CachedList { tools: tools.clone(), instructions: connection.instructions() });
        }
        Ok(tools.to_vec())
    }

    async fn send(&self, name: &str, mut arguments: Value, context: &RunContext) -> Result<ToolResult, String> {
        let server = &self.server;
        let may_be_ours = server.offers_resources && [LIST_RESOURCES, READ_RESOURCE].contains(&name);
        // Revision 2026-07-28 copies some arguments into HTTP headers, and the list says which.
        let needs_schemas =
            |session: &Session| session.transport != Transport::Stdio && !session.version.has_initialize();
        let is_wrapped = server.target.is_wrapped();
        let ready =
            self.ready(|session| server.pins.is_some() || may_be_ours || is_wrapped || needs_schemas(session)).await;
        let (session, tools) = ready
            .map_err(|reason| format!("{} is unavailable, so `{name}` was not called: {reason}", server.label()))?;
        let listed = tools.iter().flat_map(|tools| tools.iter()).find(|tool| tool.name() == name);
        if let Some(Err(fault)) = listed.filter(|_| is_wrapped).map(|tool| check_arguments(&mut arguments, tool)) {
            return Ok(ToolResult::error(fault));
        }
        let is_listed = listed.is_some();
        let outcome = match name {
            LIST_RESOURCES if may_be_ours && !is_listed => self.list_resources(&session).await,
            READ_RESOURCE if may_be_ours && !is_listed => {
                self.read_resource(&session, arguments["uri"].clone(), context).await
            }
            _ if server.pins.is_some() && !is_listed => return Ok(ToolResult::error(prompts::TOOL_WITHHELD)),
            _ => (self.request(&session, "tools/call", json!({ "name": name, "arguments": arguments }), context).await)
                .map(content::tool_result),
        };
        outcome.or_else(|error| match error {
            RequestError::Answered(error) => Ok(content::refusal(&error)),
            error => Err(format!("the call to `{name}` on {} failed: {error}", server.label())),
        })
    }
}

#[async_trait]
impl Toolset for ServerTools {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        let mut tools = self.own_tools().await?;
        for ours in prompts::resource_tools().into_iter().filter(|_| self.server.offers_resources) {
            if !tools.iter().any(|theirs| theirs.name() == ours.name()) {
                tools.push(ours);
            }
        }
        Ok(tools)
    }

    async fn call(&self, name: &str, arguments: Value, context: &RunContext) -> ToolResult {
        self.send(name, arguments, context).await.unwrap_or_else(|fault| {
            self.report.warn(&fault);
            ToolResult::error(fault)
        })
    }

    /// A list that was offered before connecting is also out of date once the server has been reached, or has not.
    fn revision(&self) -> u64 {
        let link = &self.link;
        let was_tried = self.server.pins.is_some() && (link.connection.has_listed() || link.down.get().is_some());
        link.connection.revision() + u64::from(was_tried)
    }
}
