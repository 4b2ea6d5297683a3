//! A conversation in the order that the strictest endpoints demand: a user's turn follows only one of the model's.

use crewcore::prompts::IMAGES_FOLLOW;
use crewcore::values::model::{Message, ModelReply, ToolMessage};
use crewcore::values::tools::Image;
use serde_json::Value;

pub(crate) enum Turn<'a> {
    User(&'a str),
    Assistant(&'a ModelReply),
    /// A word in the model's name, which parts a user's turn from a result or from another.
    Bridge,
    Tool(&'a ToolMessage),
    /// A user's turn with images: a task's own, or those of the results before it.
    Images(&'a str, Vec<&'a Image>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Images {
    InResults,
    AfterResults,
}

/// The turns of `messages[from..]`.
pub(crate) fn turns(messages: &[Message], from: usize, images: Images) -> Vec<Turn<'_>> {
    let mut turns = Vec::new();
    let mut user_may_speak = messages[..from].last().is_none_or(|last| matches!(last, Message::Assistant(_)));
    for run in messages[from..].chunk_by(|one, next| matches!((one, next), (Message::Tool(_), Message::Tool(_)))) {
        for message in run {
            match message {
                Message::User(text) if user_may_speak => turns.push(Turn::User(text)),
                Message::User(text) => turns.extend([Turn::Bridge, Turn::User(text)]),
                Message::Assistant(reply) => turns.push(Turn::Assistant(reply)),
                Message::Tool(tool) => turns.push(Turn::Tool(tool)),
                Message::Images(images) => {
                    let before = turns.pop_if(|turn| matches!(turn, Turn::User(_)));
                    let text = if let Some(Turn::User(text)) = before { text } else { IMAGES_FOLLOW };
                    turns.push(Turn::Images(text, images.iter().collect()));
                }
                _ => {}
            }
            user_may_speak = matches!(message, Message::Assistant(_));
        }
        let shown: Vec<_> = run.iter().flat_map(crate::images::of).collect();
        if images == Images::AfterResults && !shown.is_empty() {
            turns.extend([Turn::Bridge, Turn::Images(IMAGES_FOLLOW, shown)]);
        }
    }
    turns
}

/// Joins neighbouring turns of one role, for formats that want the roles to alternate.
pub(crate) fn alternating(turns: impl Iterator<Item = (&'static str, Vec<Value>)>, parts_key: &str) -> Vec<Value> {
    let mut joined: Vec<(&str, Vec<Value>)> = Vec::new();
    for (role, parts) in turns.filter(|(_, parts)| !parts.is_empty()) {
        match joined.last_mut() {
            Some((last, so_far)) if *last == role => so_far.extend(parts),
            _ => joined.push((role, parts)),
        }
    }
    joined
        .into_iter()
        .map(|(role, parts)| Value::from_iter([("role", role.into()), (parts_key, Value::Array(parts))]))
        .collect()
}
