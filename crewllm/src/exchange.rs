//! One request to a hosted model, in any wire format.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use crewcore::base::secrets::Secrets;
use crewcore::base::text::{causes, excerpt};
use crewcore::lock;
use crewcore::values::model::{
    Model, ModelError, ModelErrorKind, ModelReply, ModelRequest, TextStream, refuse_call, warn,
};
use crewhttp::{Clients, Fault, Obstacle};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Request, Response};
use tokio::sync::OnceCell;
use url::Url;

use crate::adjustment::{self, Adjustments};
use crate::body::BodyWriter;
use crate::credentials::{Chain, Variables, open_chain};
use crate::draft::{Draft, SOURCE};
use crate::frames::{Closure, Frames};
use crate::images;
use crate::providers::Format;
use crate::refusal::{self, Refusal};
use crate::settings::Settings;
use crate::wire::{Anthropic, Bedrock, ChatCompletions, Ending, Gemini, Ollama, Responses, Wire};

/// What a runtime knows of one model, from one kickoff to the next.
#[derive(Default)]
pub(crate) struct Known {
    adjustments: Mutex<Adjustments>,
    chain: OnceCell<Arc<dyn Chain>>,
}

pub(crate) struct HostedModel {
    pub settings: Arc<Settings>,
    clients: Clients,
    known: Arc<Known>,
    /// Those that hold for this agent in this kickoff alone.
    own_adjustments: Mutex<Adjustments>,
    writer: Mutex<BodyWriter>,
}

pub(crate) enum Stop {
    Refused(Box<Refusal>),
    Failed(ModelError),
}

impl From<ModelError> for Stop {
    fn from(error: ModelError) -> Self {
        Self::Failed(error)
    }
}

#[async_trait]
impl Model for HostedModel {
    async fn complete(&self, request: &ModelRequest, stream: &TextStream<'_>) -> Result<ModelReply, ModelError> {
        if let Some(error) = refusal::of_toolbox(&self.settings, request) {
            return Err(error);
        }
        if let Some(reason) = images::unsendable_attachments(request, self.settings.has_vision) {
            return Err(self.error(ModelErrorKind::Rejected, &reason));
        }
        let adjustments = lock(&self.known.adjustments).union(&lock(&self.own_adjustments)).copied().collect();
        let draft = Draft::new(&self.settings, request, adjustments);
        draft.adjustments.iter().for_each(|adjustment| self.warn(stream, &adjustment.warning()));
        for setting in &draft.left_out {
            self.warn(stream, &format!("would refuse `{setting}`, so that is left out; remove it"));
        }
        let exchange = async {
            match draft.format() {
                Format::ChatCompletions => self.exchange::<ChatCompletions>(&draft, stream).await,
                Format::Responses => self.exchange::<Responses>(&draft, stream).await,
                Format::Anthropic => self.exchange::<Anthropic>(&draft, stream).await,
                Format::Gemini => self.exchange::<Gemini>(&draft, stream).await,
                Format::Bedrock => self.exchange::<Bedrock>(&draft, stream).await,
                Format::Ollama => self.exchange::<Ollama>(&draft, stream).await,
            }
        };
        let limit = self.settings.timeout;
        tokio::time::timeout(limit, exchange).await.unwrap_or_else(|_| {
            Err(self.error(ModelErrorKind::Transient, &format!("no whole reply within {limit:?}; raise its `timeout`")))
        })
    }
}

impl HostedModel {
    pub fn new(settings: Arc<Settings>, clients: Clients, known: Arc<Known>) -> Self {
        Self { settings, clients, known, own_adjustments: Mutex::default(), writer: Mutex::default() }
    }

    async fn exchange<W: Wire>(&self, draft: &Draft<'_>, stream: &TextStream<'_>) -> Result<ModelReply, ModelError> {
        let (body, sent) = lock(&self.writer).write::<W>(draft);
        let request_bytes = body.len();
        let mut secrets = self.settings.secrets.clone();
        let mut wire = W::default();
        let outcome = async {
            let url = self.settings.endpoint.url(&self.settings.model, draft.is_streamed);
            let response = self.post(url, body, W::beta(draft), &mut secrets).await?;
            self.read(response, &mut wire, stream, &secrets).await
        };
        let refusal = match outcome.await {
            Ok(closure) => return self.conclude(wire.finish(), closure),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Refused(refusal)) => refusal,
        };
        if let Some(reason) = refusal.of_call(&secrets) {
            return self.conclude((ModelReply::default(), Ending::BadCall(reason)), Closure::Closed);
        }
        let mut error = refusal.error(&self.settings, request_bytes);
        // llama.cpp refuses an image with a 500.
        let may_be_mended =
            error.kind == ModelErrorKind::Rejected || refusal.mentions(&["image input is not supported"]);
        if let Some(adjustment) = adjustment::called_for(&refusal, draft, &sent).filter(|_| may_be_mended) {
            let kept = if adjustment.is_lasting(&refusal) { &self.known.adjustments } else { &self.own_adjustments };
            lock(kept).insert(adjustment);
            self.warn(stream, &adjustment.warning());
            error.kind = ModelErrorKind::Adjusted;
        }
        Err(error)
    }

    /// Adds to `secrets` any token that it fetches.
    pub async fn post(
        &self,
        url: Url,
        body: Bytes,
        beta: Option<&str>,
        secrets: &mut Secrets,
    ) -> Result<Response, Stop> {
        let client = self.clients.for_url(&url).map_err(|fault| self.failed(&fault))?;
        let mut builder = client.post(url).header(CONTENT_TYPE, "application/json").body(body);
        if let Some(traceparent) = self.clients.traceparent() {
            builder = builder.header("traceparent", traceparent);
        }
        let request = builder.headers(self.settings.credentials.headers.clone()).build();
        let mut request = request.map_err(|error| self.failed(&error.into()))?;
        if let Some(beta) = beta {
            let own = request.headers().get("anthropic-beta").and_then(|own| own.to_str().ok());
            let all = HeaderValue::try_from(own.into_iter().chain([beta]).collect::<Vec<_>>().join(","));
            all.into_iter().for_each(|all| drop(request.headers_mut().insert("anthropic-beta", all)));
        }
        if let Some(variables) = &self.settings.credentials.chain_variables {
            Box::pin(self.authorize(&mut request, variables, &client, secrets)).await?;
        }
        let spare = request.try_clone();
        let response = match (client.execute(request).await, spare) {
            // The server had closed the kept connection, as llama.cpp does after a stream. That is worth no warning.
            (Err(error), Some(spare)) if error.is_request() && !error.is_connect() => client.execute(spare).await,
            (outcome, _) => outcome,
        };
        match response.map_err(|error| self.failed(&error.into()))? {
            response if response.status().is_success() => Ok(response),
            response => Err(Stop::Refused(Box::new(Refusal::of_response(response, secrets).await))),
        }
    }

    async fn authorize(
        &self,
        request: &mut Request,
        variables: &Variables,
        client: &Client,
        secrets: &mut Secrets,
    ) -> Result<(), ModelError> {
        let Settings { endpoint, credentials, .. } = &*self.settings;
        let authorized = match self.known.chain.get_or_try_init(|| open_chain(endpoint, variables, client)).await {
            Ok(chain) => chain.authorize(request).await,
            Err(error) => Err(error),
        };
        for name in ["authorization", "x-amz-security-token"] {
            let token = request.headers().get(name).and_then(|token| token.to_str().ok());
            secrets.add_header(name, token.unwrap_or_default());
        }
        authorized.map_err(|error| {
            let reason = causes(&*error).map(ToString::to_string).collect::<Vec<_>>().join(": ");
            let reason = excerpt(&secrets.scrub(&reason), 600);
            let fix = format!("check {}, or set {}", credentials.setting, endpoint.provider.key_variables[0]);
            self.error(ModelErrorKind::Unauthorized, &format!("no credentials could be had: {reason}; {fix}"))
        })
    }

    async fn read(
        &self,
        response: Response,
        wire: &mut impl Wire,
        stream: &TextStream<'_>,
        secrets: &Secrets,
    ) -> Result<Closure, Stop> {
        let mut frames = Frames::new(response);
        while let Some(frame) = frames.next().await.map_err(|fault| self.failed(&fault))? {
            if let Some(refusal) = Refusal::in_frame(&frame, secrets) {
                return Err(Stop::Refused(Box::new(refusal)));
            }
            wire.read(frame, stream);
        }
        Ok(frames.closure)
    }

    fn conclude(&self, (mut reply, ending): (ModelReply, Ending), closure: Closure) -> Result<ModelReply, ModelError> {
        let fail = |kind, reason: String| Err(self.error(kind, &reason));
        match ending {
            Ending::Blocked(reason) => {
                return fail(
                    ModelErrorKind::Rejected,
                    format!("the provider withheld the reply ({reason}); reword the task"),
                );
            }
            Ending::Fault(reason) => {
                return fail(
                    ModelErrorKind::Transient,
                    format!("the reply ended in a fault ({reason}); try again later"),
                );
            }
            Ending::LastingFault(reason) => {
                return fail(
                    ModelErrorKind::BadReply,
                    format!("the reply ended in a fault ({reason}); try another model"),
                );
            }
            Ending::Unknown if closure == Closure::Foreign => {
                let reason = format!("the reply is not in this provider's format; check {}", self.settings.url_setting);
                return fail(ModelErrorKind::BadReply, reason);
            }
            Ending::Unknown if closure == Closure::Unclosed => {
                return fail(ModelErrorKind::Transient, "the reply was cut short".to_owned());
            }
            Ending::BadCall(reason) => {
                reply.tool_calls.clear();
                reply.provider_data = None;
                refuse_call(&mut reply, reason);
            }
            Ending::OutputLimit => reply.truncated = true,
            Ending::Complete | Ending::Unknown => {}
        }
        if let Some(data) = &mut reply.provider_data {
            data[SOURCE] = self.settings.full_name().into();
        }
        if reply.tool_calls.is_empty() {
            lock(&self.writer).end_conversation();
        }
        Ok(reply)
    }

    pub fn failed(&self, fault: &Fault) -> ModelError {
        match fault {
            Fault::TooLarge(_) => self.error(ModelErrorKind::BadReply, &format!("{fault}; set `max_tokens`")),
            Fault::Broken(_) => self.error(ModelErrorKind::Transient, &fault.to_string()),
            Fault::Unreachable(_, obstacle @ Obstacle::Tls) => {
                self.error(ModelErrorKind::Rejected, &format!("{fault}; {}", obstacle.fix()))
            }
            Fault::Unreachable(cause, _) => {
                let origin = self.settings.endpoint.base.origin().ascii_serialization();
                let setting = self.settings.url_setting;
                let reason = format!("cannot connect to {origin}: {cause}; check that it is running, and {setting}");
                self.error(ModelErrorKind::Transient, &reason)
            }
        }
    }

    pub fn error(&self, kind: ModelErrorKind, reason: &str) -> ModelError {
        ModelError::new(kind, format!("{}: {reason}", self.settings.label()))
    }

    fn warn(&self, stream: &TextStream<'_>, what: &str) {
        warn(stream, &format!("{} {what}", self.settings.label()));
    }
}
