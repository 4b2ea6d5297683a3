//! The chat that a run is one turn of.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::values::tools::Image;

/// The input that carries a [`Chat`]. No placeholder can name it, and as an input it is stored, masked and resumed.
pub const CHAT_INPUT: &str = "crewkit:chat";
/// The input that a person's message fills, if there is one of this name.
pub const MESSAGE_INPUT: &str = "message";

/// Something that was said earlier in a chat.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChatMessage {
    /// `user`, `assistant` or `system`.
    pub role: String,
    /// What was said.
    pub content: String,
}

impl ChatMessage {
    /// What the person said.
    pub fn user(content: impl Into<String>) -> Self {
        Self { role: "user".to_owned(), content: content.into() }
    }

    /// What was answered.
    pub fn assistant(content: impl Into<String>) -> Self {
        Self { role: "assistant".to_owned(), content: content.into() }
    }

    /// What the application says about the chat.
    pub fn system(content: impl Into<String>) -> Self {
        Self { role: "system".to_owned(), content: content.into() }
    }
}

/// What stands for the start of a long chat.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub text: String,
    /// How many messages it stands for, from the very first.
    pub messages: usize,
}

/// Journals and histories hold this: only add to it, with defaults.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Chat {
    pub summary: Option<Summary>,
    /// Those after the summary, and before this turn.
    pub messages: Vec<ChatMessage>,
    /// Those that came with this turn.
    pub images: Vec<Image>,
    /// What the client sent that has no effect.
    pub warnings: Vec<String>,
}

impl Chat {
    pub fn of(inputs: &Map<String, Value>) -> Self {
        inputs.get(CHAT_INPUT).and_then(|chat| Self::deserialize(chat).ok()).unwrap_or_default()
    }

    pub fn put_in(&self, inputs: &mut Map<String, Value>) {
        if *self != Self::default() {
            inputs.insert(CHAT_INPUT.to_owned(), json!(self));
        }
    }
}

/// The inputs as a person gave them.
pub fn without_chat(mut inputs: Map<String, Value>) -> Map<String, Value> {
    inputs.shift_remove(CHAT_INPUT);
    inputs
}
