//! A conversation as it was last written. Each request repeats the one before it, so only its end is new work.

use crewcore::model::{Message, ModelRequest};
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

#[derive(Default)]
pub(crate) struct Transcript {
    system: String,
    messages: Vec<Message>,
    written: Vec<Box<RawValue>>,
}

/// The body of a format whose conversation is a list of messages, with the system's first.
#[derive(Serialize)]
struct Body<'a, Rest> {
    #[serde(flatten)]
    rest: Rest,
    messages: &'a [Box<RawValue>],
}

impl Transcript {
    /// `rest`, with the request's messages. It starts again if they do not go on from the last request's.
    pub(super) fn body<'a, T: Serialize, Rest: Serialize>(
        &mut self,
        rest: Rest,
        request: &'a ModelRequest,
        write: impl Fn(&'a [Message]) -> Vec<T>,
    ) -> impl Serialize {
        if self.written.is_empty() || self.system != request.system || !request.messages.starts_with(&self.messages) {
            let written = Vec::from_iter(to_raw_value(&json!({ "role": "system", "content": request.system })));
            *self = Self { system: request.system.clone(), messages: Vec::new(), written };
        }
        let new = &request.messages[self.messages.len()..];
        self.written.extend(write(new).iter().flat_map(to_raw_value));
        self.messages.extend_from_slice(new);
        Body { rest, messages: &self.written }
    }
}
