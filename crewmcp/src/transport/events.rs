//! A response as server-sent events.

use std::io;

use crewhttp::{Fault, sse};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::Response;
use sse_stream::Sse;
use tokio_util::bytes::BytesMut;
use tokio_util::codec::{Decoder, FramedRead};
use tokio_util::io::StreamReader;

use crate::MAX_MESSAGE_BYTES;

pub(super) const EVENT_STREAM: &str = "text/event-stream";

pub(super) type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

/// A response's events, each within the size limit. An error holds a [`Fault`].
pub(super) fn events(response: Response) -> Events {
    let bytes = response.bytes_stream().map_err(|error| io::Error::other(Fault::from(error)));
    let events = FramedRead::new(StreamReader::new(bytes), Reader::default());
    events.map_err(|error| sse_stream::Error::Body(error.into_inner().unwrap_or_else(|| "it broke".into()))).boxed()
}

#[derive(Default)]
struct Reader {
    event: Option<Sse>,
    lines: sse::Lines,
}

impl Reader {
    fn read_field(&mut self, line: &str) {
        let (name, value) = sse::field(line);
        match name {
            "data" => match &mut self.event.get_or_insert_default().data {
                Some(data) => data.extend(["\n", value]),
                none => *none = Some(value.to_owned()),
            },
            "event" => self.event.get_or_insert_default().event = Some(value.to_owned()),
            "id" => self.event.get_or_insert_default().id = Some(value.to_owned()),
            "retry" => self.event.get_or_insert_default().retry = value.parse().ok(),
            _ => {}
        }
    }
}

impl Decoder for Reader {
    type Item = Sse;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Sse>> {
        while let Some(line) = self.lines.next(buffer) {
            if line.is_empty() && self.event.is_some() {
                return Ok(self.event.take());
            }
            self.read_field(&String::from_utf8_lossy(&line));
        }
        let held = self.event.as_ref().and_then(|event| event.data.as_ref()).map_or(0, String::len);
        if buffer.len() + held > MAX_MESSAGE_BYTES {
            Err(io::Error::other(Fault::TooLarge(MAX_MESSAGE_BYTES)))
        } else {
            Ok(None)
        }
    }

    /// An event that the stream ends in the middle of is dropped.
    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Sse>> {
        self.decode(buffer)
    }
}
