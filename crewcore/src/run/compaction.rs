//! Making a conversation fit its model's window, with no request of its own.
//!
//! Old results are cut first, then new ones, and all can still be read with `read_more`. Only then do old turns go,
//! each with all its results. The task itself is never touched, and neither are the instructions of a skill.

use super::long_results::LongResults;
use crate::prompts;
use crate::values::model::{Message, ModelRequest};

/// What stays of an old result, in characters.
const STUB_CHARS: usize = 200;
/// About what the note after a cut result takes.
const NOTE_CHARS: usize = 150;
const TOKENS_PER_IMAGE: usize = 1000;

/// A generous guess at the tokens in `text`: one for every three bytes.
fn tokens_in(text: &str) -> usize {
    text.len().div_ceil(3)
}

fn size_of(message: &Message) -> usize {
    let more = match message {
        Message::Assistant(reply) => {
            reply.tool_calls.iter().map(|call| tokens_in(&call.arguments.to_string()) + 10).sum()
        }
        Message::Tool(tool) => tool.result.images().len() * TOKENS_PER_IMAGE,
        Message::Images(images) => images.len() * TOKENS_PER_IMAGE,
        Message::User(_) => 0,
    };
    tokens_in(message.text()) + more + 5
}

pub(super) fn size(request: &ModelRequest) -> usize {
    let tools =
        request.tools.iter().map(|tool| tokens_in(tool.description()) + tokens_in(&tool.parameters().to_string()) + 10);
    tokens_in(&request.system) + tools.sum::<usize>() + request.messages.iter().map(size_of).sum::<usize>()
}

/// Shrinks `request` toward `target` tokens, and says whether it became smaller.
pub(super) fn compact(request: &mut ModelRequest, target: usize, shelf: &mut LongResults) -> bool {
    let before = size(request);
    let mut excess = before.saturating_sub(target);
    let messages = &mut request.messages;
    let is_a_turn = |message: &Message| matches!(message, Message::Assistant(_));
    let last_turn = messages.iter().rposition(is_a_turn).unwrap_or(messages.len());
    // At worst a character is a token, so a page of this many fits whatever its script.
    let page_size = (target / 2).max(STUB_CHARS);

    let (old, new) = messages.split_at_mut(last_turn);
    for message in old {
        excess = excess.saturating_sub(if excess > 0 { cut(message, STUB_CHARS, page_size, shelf) } else { 0 });
    }
    let share = (page_size / new.len().saturating_sub(1).max(1)).max(STUB_CHARS);
    for message in new {
        excess = excess.saturating_sub(if excess > 0 { cut(message, share, page_size, shelf) } else { 0 });
    }

    let first_turn = messages.iter().position(is_a_turn).unwrap_or(last_turn);
    let mut end = first_turn;
    while end < last_turn && (excess > 0 || !is_a_turn(&messages[end])) {
        excess = excess.saturating_sub(if is_a_skill(&messages[end]) { 0 } else { size_of(&messages[end]) });
        end += 1;
    }
    if end > first_turn {
        // A reason for which an answer was sent back still holds, and so does a skill.
        let still_holds = |message: Message| match message {
            Message::User(ref text) if text != prompts::TURNS_DROPPED => Some(message),
            _ => is_a_skill(&message).then(|| Message::User(message.text().to_owned())),
        };
        let start = if matches!(messages.get(1), Some(Message::Images(_))) { 2 } else { 1 };
        let kept: Vec<_> = messages.drain(start..end).filter_map(still_holds).collect();
        messages.splice(start..start, [Message::User(prompts::TURNS_DROPPED.to_owned())].into_iter().chain(kept));
    }
    size(request) < before
}

fn is_a_skill(message: &Message) -> bool {
    matches!(message, Message::Tool(tool) if tool.name == prompts::LOAD_SKILL)
        && message.text().starts_with(prompts::SKILL_OPENING)
}

/// Cuts a result to `shown` characters and drops its images. Returns the tokens saved.
fn cut(message: &mut Message, shown: usize, page_size: usize, shelf: &mut LongResults) -> usize {
    let before = size_of(message);
    if !is_a_skill(message)
        && let Message::Tool(tool) = message
    {
        let result = std::mem::take(&mut tool.result).without_images();
        let is_long = result.text().chars().nth(shown + NOTE_CHARS).is_some();
        let text = is_long.then(|| shelf.shelve(result.text(), shown, page_size));
        tool.result = text.into_iter().fold(result, |result, text| result.with_text(text));
    }
    before.saturating_sub(size_of(message))
}
