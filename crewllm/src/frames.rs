//! A reply's body as JSON values, be it an event stream, JSON lines, Amazon's binary stream or one document.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use crewcore::base::json;
use crewhttp::{Fault, media_type, sse};
use reqwest::Response;
use serde_json::{Value, json};

/// Counted on the wire, where a streamed token takes a few hundred bytes.
const MAX_REPLY_BYTES: usize = 64 * 1024 * 1024;
const LINGER: Duration = Duration::from_millis(50);
/// Two lengths and their checksum.
const PRELUDE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;

/// What the framing says of a reply whose own content does not say that it ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Closure {
    /// The stream said `[DONE]`.
    Closed,
    /// The stream just stopped.
    Unclosed,
    /// It was no stream.
    Foreign,
}

#[derive(PartialEq)]
enum Framing {
    Lines,
    Binary,
    /// The content type names no stream, so the whole body decides.
    Unknown,
    Documents(VecDeque<Value>),
}

pub(crate) struct Frames {
    response: Response,
    framing: Framing,
    buffer: BytesMut,
    lines: sse::Lines,
    received: usize,
    is_at_end: bool,
    pub closure: Closure,
}

impl Frames {
    pub fn new(response: Response) -> Self {
        let framing = match media_type(&response) {
            name if name.ends_with("amazon.eventstream") => Framing::Binary,
            name if name.ends_with("event-stream") || name.ends_with("ndjson") => Framing::Lines,
            _ => Framing::Unknown,
        };
        let closure = if framing == Framing::Unknown { Closure::Foreign } else { Closure::Unclosed };
        Self {
            response,
            framing,
            buffer: BytesMut::new(),
            lines: sse::Lines::default(),
            received: 0,
            is_at_end: false,
            closure,
        }
    }

    pub async fn next(&mut self) -> Result<Option<Value>, Fault> {
        loop {
            let frame = match &mut self.framing {
                Framing::Lines => self.next_line()?,
                Framing::Binary => self.next_message()?,
                Framing::Documents(documents) => documents.pop_front(),
                Framing::Unknown if self.is_at_end => {
                    self.framing = documents(&self.buffer).map_or(Framing::Lines, Framing::Documents);
                    continue;
                }
                Framing::Unknown => None,
            };
            if self.closure == Closure::Closed {
                // The end of the body usually follows at once, and reading it keeps the connection for reuse.
                let drained = async { while let Ok(Some(_)) = self.response.chunk().await {} };
                let _ = tokio::time::timeout(LINGER, drained).await;
                return Ok(None);
            }
            if frame.is_some() || self.is_at_end {
                return Ok(frame);
            }
            self.receive().await?;
        }
    }

    async fn receive(&mut self) -> Result<(), Fault> {
        let chunk = self.response.chunk().await.map_err(|_| Fault::Broken("the reply was cut short".into()))?;
        self.is_at_end = chunk.is_none();
        let chunk = chunk.unwrap_or_default();
        self.received += chunk.len();
        self.buffer.extend_from_slice(&chunk);
        if self.received > MAX_REPLY_BYTES { Err(Fault::TooLarge(MAX_REPLY_BYTES)) } else { Ok(()) }
    }

    /// Each `data` line is a document of its own, and so is a bare line of JSON.
    fn next_line(&mut self) -> Result<Option<Value>, Fault> {
        if self.is_at_end {
            self.buffer.extend_from_slice(b"\n");
        }
        while let Some(line) = self.lines.next(&mut self.buffer) {
            let line = String::from_utf8_lossy(&line);
            let content = match sse::field(&line) {
                ("data", data) => data.trim(),
                _ => line.trim(),
            };
            if content == "[DONE]" {
                self.closure = Closure::Closed;
                break;
            }
            if content.starts_with('{') {
                return parse_text(content).map(Some);
            }
        }
        Ok(None)
    }

    /// One message of Amazon's event stream, as `{EVENT: PAYLOAD}` or as an error.
    fn next_message(&mut self) -> Result<Option<Value>, Fault> {
        let Some(mut prelude) = self.buffer.get(..PRELUDE_BYTES) else { return Ok(None) };
        let is_sound = has_its_checksum(prelude);
        let length = prelude.get_u32() as usize;
        let payload_start = PRELUDE_BYTES.saturating_add(prelude.get_u32() as usize);
        if !is_sound || length < payload_start.saturating_add(CHECKSUM_BYTES) {
            return Err(damaged());
        }
        if self.buffer.len() < length {
            return Ok(None);
        }
        let message = self.buffer.split_to(length);
        let headers = text_headers(&message[PRELUDE_BYTES..payload_start]).filter(|_| has_its_checksum(&message));
        let headers = headers.ok_or_else(damaged)?;
        let header = |name: &str| headers.iter().find(|(found, _)| *found == name).map_or("", |(_, value)| *value);
        let payload = &message[payload_start..length - CHECKSUM_BYTES];
        Ok(Some(match header(":message-type") {
            "exception" => {
                json!({ "error": { "type": header(":exception-type"), "message": parse(payload)?["message"] } })
            }
            "error" => json!({ "error": { "type": header(":error-code"), "message": header(":error-message") } }),
            _ => json!({ header(":event-type"): parse(payload)? }),
        }))
    }
}

/// Going on without the part would silently drop some of an answer, or of a call's arguments.
fn damaged() -> Fault {
    Fault::Broken("part of the reply was cut short or is not JSON".into())
}

fn parse(frame: &[u8]) -> Result<Value, Fault> {
    parse_text(&String::from_utf8_lossy(frame))
}

fn parse_text(frame: &str) -> Result<Value, Fault> {
    json::parse(&json::without_lone_surrogates(frame)).map_err(|_| damaged())
}

/// A body that is one JSON document, or a list of them.
fn documents(body: &[u8]) -> Option<VecDeque<Value>> {
    Some(match parse(body).ok()? {
        Value::Array(documents) => documents.into(),
        document => [document].into(),
    })
}

fn has_its_checksum(bytes: &[u8]) -> bool {
    bytes
        .split_last_chunk()
        .is_some_and(|(content, checksum)| crc32fast::hash(content) == u32::from_be_bytes(*checksum))
}

/// The headers whose values are text. The others have a size that their type gives, and are skipped.
fn text_headers(mut bytes: &[u8]) -> Option<Vec<(&str, &str)>> {
    const BYTES: u8 = 6;
    const TEXT: u8 = 7;
    const FIXED_SIZES: [usize; 10] = [0, 0, 1, 2, 4, 8, 0, 0, 8, 16];
    let mut headers = Vec::new();
    while let Ok(length) = bytes.try_get_u8() {
        let name = bytes.split_off(..usize::from(length))?;
        let kind = bytes.try_get_u8().ok()?;
        let size = match kind {
            BYTES | TEXT => bytes.try_get_u16().ok()?.into(),
            _ => *FIXED_SIZES.get(usize::from(kind))?,
        };
        let value = bytes.split_off(..size)?;
        if kind == TEXT {
            headers.push((str::from_utf8(name).ok()?, str::from_utf8(value).ok()?));
        }
    }
    Some(headers)
}
