//! One request to a hosted model, in any wire format.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use crewcore::lock;
use crewcore::model::{Model, ModelError, ModelErrorKind, ModelReply, ModelRequest, TextStream};
use crewcore::tools::ToolDefinition;
use crewhttp::{Clients, Fault, Obstacle, media_type, read_body};
use futures::{StreamExt, TryStreamExt};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::io::StreamReader;

use crate::providers::Format;
use crate::settings::Settings;
use crate::wire::{Anthropic, ChatCompletions, Ending, Gemini, Ollama, Transcript, Wire};
use crate::{images, refusal};

/// Counted on the wire, where a streamed token takes a few hundred bytes.
const MAX_REPLY_BYTES: usize = 64 * 1024 * 1024;
const LINGER: Duration = Duration::from_millis(50);

pub(crate) struct HostedModel {
    settings: Settings,
    clients: Clients,
    /// The tools of the last request, and their declarations, which most turns send unchanged.
    declared: Mutex<Option<(Vec<ToolDefinition>, Box<RawValue>)>>,
    transcript: Mutex<Transcript>,
}

#[derive(Serialize)]
struct Body<'a, Rest> {
    #[serde(flatten)]
    rest: Rest,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a RawValue>,
}

#[async_trait]
impl Model for HostedModel {
    async fn complete(&self, request: &ModelRequest, stream: &TextStream<'_>) -> Result<ModelReply, ModelError> {
        if let Some(error) = refusal::of_toolbox(&self.settings, request) {
            return Err(error);
        }
        let request = images::fit(request, self.settings.has_vision);
        let exchange = async {
            match self.settings.provider.format {
                Format::ChatCompletions => self.exchange::<ChatCompletions>(&request, stream).await,
                Format::Anthropic => self.exchange::<Anthropic>(&request, stream).await,
                Format::Gemini => self.exchange::<Gemini>(&request, stream).await,
                Format::Ollama => self.exchange::<Ollama>(&request, stream).await,
            }
        };
        let limit = self.settings.timeout;
        tokio::time::timeout(limit, exchange).await.unwrap_or_else(|_| {
            Err(self.error(ModelErrorKind::Transient, &format!("no whole reply within {limit:?}; raise its `timeout`")))
        })
    }
}

impl HostedModel {
    pub fn new(settings: Settings, clients: Clients) -> Self {
        Self { settings, clients, declared: Mutex::default(), transcript: Mutex::default() }
    }

    fn body<W: Wire>(&self, request: &ModelRequest) -> Bytes {
        let (tools, mut declared) = (W::tools(request), lock(&self.declared));
        if declared.as_ref().map_or(&[][..], |(known, _)| known) != tools {
            let declarations = to_raw_value(&W::declare(tools)).ok().filter(|_| !tools.is_empty());
            *declared = declarations.map(|declarations| (tools.to_vec(), declarations));
        }
        let mut transcript = lock(&self.transcript);
        let rest = W::body(&self.settings, request, &mut transcript);
        let body = Body { rest, tools: declared.as_ref().map(|(_, json)| &**json) };
        let mut json = Vec::with_capacity(request.messages.iter().map(|message| message.text().len() + 128).sum());
        serde_json::to_writer(&mut json, &body).map_or_else(|_| Bytes::new(), |()| json.into())
    }

    /// The outer error is a fault on the way, and the inner one the provider's refusal.
    async fn post(&self, body: Bytes) -> Result<Result<Response, ModelError>, ModelError> {
        let Settings { url, headers, .. } = &self.settings;
        let client = self.clients.for_url(url).map_err(|fault| self.failed(&fault))?;
        let post = || {
            let request = client.post(url.clone()).header(CONTENT_TYPE, "application/json");
            request.headers(headers.clone()).body(body.clone()).send()
        };
        let response = match post().await {
            // The server had closed the kept connection, as llama.cpp does after a stream. That is worth no warning.
            Err(error) if error.is_request() && !error.is_connect() => post().await,
            outcome => outcome,
        };
        Ok(match response.map_err(|error| self.failed(&error.into()))? {
            response if response.status().is_success() => Ok(response),
            response => Err(refusal::of_response(&self.settings, response).await),
        })
    }

    async fn exchange<W: Wire>(
        &self,
        request: &ModelRequest,
        stream: &TextStream<'_>,
    ) -> Result<ModelReply, ModelError> {
        let settings = &self.settings;
        let response = match self.post(self.body::<W>(request)).await? {
            // Structured output and vision differ from model to model, and a request is of use without either: the
            // prompt holds the schema too, and a result's text describes its images.
            Err(error)
                if error.kind == ModelErrorKind::Rejected
                    && (request.output_schema.is_some() || images::any(request)) =>
            {
                let mut plain = images::fit(request, false).into_owned();
                plain.output_schema = None;
                self.post(self.body::<W>(&plain)).await??
            }
            outcome => outcome?,
        };
        let mut wire = W::default();
        let frames = self.read_frames(response, |frame| wire.read(frame, stream)).await?;
        match wire.finish() {
            (_, Ending::Blocked(reason)) => Err(self.error(
                ModelErrorKind::Rejected,
                &format!("the provider withheld the reply ({reason}); reword the task"),
            )),
            (_, Ending::Unknown) if frames == Frames::Foreign => {
                let reason = format!("the reply is not in this provider's format; check {}", settings.url_setting);
                Err(self.error(ModelErrorKind::BadReply, &reason))
            }
            (_, Ending::Unknown) if frames == Frames::Unclosed => {
                Err(self.error(ModelErrorKind::Transient, "the reply was cut short"))
            }
            (mut reply, ending) => {
                reply.truncated = ending == Ending::OutputLimit;
                if reply.tool_calls.is_empty() {
                    *lock(&self.transcript) = Transcript::default();
                }
                Ok(reply)
            }
        }
    }

    /// Passes each JSON value of a reply to `read`, be it an event stream, JSON lines or one document.
    async fn read_frames(&self, response: Response, mut read: impl FnMut(&Value)) -> Result<Frames, ModelError> {
        let mut take = |frame: &Value| match frame.get("error") {
            Some(error) if !error.is_null() => Err(refusal::in_stream(&self.settings, frame)),
            _ => {
                read(frame);
                Ok(())
            }
        };
        let media_type = media_type(&response);
        if media_type == "application/json" {
            let body = read_body(response, MAX_REPLY_BYTES).await.map_err(|fault| self.failed(&fault))?;
            for document in serde_json::Deserializer::from_slice(&body).into_iter::<Value>().map_while(Result::ok) {
                document
                    .as_array()
                    .map_or(std::slice::from_ref(&document), Vec::as_slice)
                    .iter()
                    .try_for_each(&mut take)?;
            }
            return Ok(Frames::Foreign);
        }
        let is_a_stream = media_type.ends_with("event-stream") || media_type.ends_with("ndjson");
        let mut ending = if is_a_stream { Frames::Unclosed } else { Frames::Foreign };
        let mut received = 0;
        let bytes = response.bytes_stream().map_err(Fault::from).and_then(|chunk| {
            received += chunk.len();
            std::future::ready(if received > MAX_REPLY_BYTES {
                Err(Fault::TooLarge(MAX_REPLY_BYTES))
            } else {
                Ok(chunk)
            })
        });
        let reader = StreamReader::new(bytes.map_err(io::Error::other));
        let mut lines = FramedRead::new(reader, AnyDelimiterCodec::new(b"\r\n".to_vec(), Vec::new()));
        while let Some(line) = lines.next().await {
            let line = match line {
                Ok(line) => line,
                Err(_) => {
                    drop(lines);
                    let is_too_large = received > MAX_REPLY_BYTES;
                    return Err(self.failed(&if is_too_large {
                        Fault::TooLarge(MAX_REPLY_BYTES)
                    } else {
                        Fault::Broken("the reply was cut short".into())
                    }));
                }
            };
            match line.strip_prefix(b"data:").unwrap_or(&line).trim_ascii() {
                b"[DONE]" => {
                    ending = Frames::Closed;
                    // The end of the body usually follows at once, and reading it keeps the connection for reuse.
                    let _ = tokio::time::timeout(LINGER, lines.by_ref().count()).await;
                    break;
                }
                json if json.starts_with(b"{") => match serde_json::from_slice(json) {
                    Ok(frame) => take(&frame)?,
                    // Going on without it would silently drop part of an answer or of a call's arguments.
                    Err(_) => {
                        return Err(
                            self.error(ModelErrorKind::Transient, "part of the reply was cut short or is not JSON")
                        );
                    }
                },
                _ => {}
            }
        }
        Ok(ending)
    }

    fn failed(&self, fault: &Fault) -> ModelError {
        match fault {
            Fault::TooLarge(_) => self.error(ModelErrorKind::BadReply, &format!("{fault}; set `max_tokens`")),
            Fault::Broken(_) => self.error(ModelErrorKind::Transient, &fault.to_string()),
            Fault::Unreachable(_, obstacle @ Obstacle::Tls) => {
                self.error(ModelErrorKind::Rejected, &format!("{fault}; {}", obstacle.fix()))
            }
            Fault::Unreachable(cause, _) => {
                let (origin, setting) = (self.settings.url.origin().ascii_serialization(), self.settings.url_setting);
                let reason = format!("cannot connect to {origin}: {cause}; check that it is running, and {setting}");
                self.error(ModelErrorKind::Transient, &reason)
            }
        }
    }

    fn error(&self, kind: ModelErrorKind, reason: &str) -> ModelError {
        ModelError::new(kind, format!("{}: {reason}", self.settings.label()))
    }
}

/// What the framing says of a reply whose own content does not say that it ended.
#[derive(PartialEq)]
enum Frames {
    /// The stream said `[DONE]`.
    Closed,
    /// The stream just stopped.
    Unclosed,
    /// It was no stream.
    Foreign,
}
