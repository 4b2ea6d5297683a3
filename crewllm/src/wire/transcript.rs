//! A conversation as it was last written. Each request repeats the one before it, so only its end is new work.

use crewcore::values::model::{Message, ModelRequest};
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::turns::{Images, Turn, turns};

/// For a format whose conversation is a list of messages, with the system's first.
#[derive(Default)]
pub(crate) struct Transcript {
    system: String,
    messages: Vec<Message>,
    written: Vec<Box<RawValue>>,
}

impl Transcript {
    /// The request's messages. It starts again if they do not go on from the last request's.
    pub(super) fn advance<'r, Items: IntoIterator<Item: Serialize>>(
        &mut self,
        request: &'r ModelRequest,
        images: Images,
        write: impl Fn(Turn<'r>) -> Items,
    ) -> &[Box<RawValue>] {
        if self.written.is_empty() || self.system != request.system || !request.messages.starts_with(&self.messages) {
            let system = to_raw_value(&json!({ "role": "system", "content": request.system }));
            let written = Vec::from_iter(system.ok().filter(|_| !request.system.is_empty()));
            *self = Self { system: request.system.clone(), messages: Vec::new(), written };
        }
        let known = self.messages.len();
        let items = turns(&request.messages, known, images).into_iter().flat_map(write);
        self.written.extend(items.flat_map(|item| to_raw_value(&item)));
        self.messages.extend_from_slice(&request.messages[known..]);
        &self.written
    }
}
