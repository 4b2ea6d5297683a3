//! What is said to a model about the chat that its run is a turn of.

use serde_json::Value;

use crate::values::chat::{Chat, ChatMessage};

pub const SUMMARISER_SYSTEM: &str = "You keep the minutes of a conversation, so that it can go on without its start.";

/// The role and the goal of the agent that replies in a conversational flow.
pub const CHAT_PARTNER: [&str; 2] = ["Assistant", "Reply to the user's latest message."];
/// The same, of the agent that chooses the route.
pub const CHAT_ROUTER: [&str; 2] = ["Router", "Say which route the user's latest message belongs to. Never answer it."];
pub const LATEST_MESSAGE: &str = "Choose the route for this message of the user's: ";
pub const CONVERSE_ROUTE: &str = "Anything that no other route is for, such as small talk or a follow-up question.";
pub const END_ROUTE: &str = "The user says goodbye, or wants to end the conversation.";
pub const CHAT_ENDED: &str = "The conversation has ended.";

/// Each stands as a JSON string on a line of its own, so that it cannot pass for another speaker's.
pub fn chat_lines(messages: &[ChatMessage]) -> String {
    messages.iter().map(|message| format!("{}: {}\n", message.role, Value::from(&*message.content))).collect()
}

pub fn transcript(chat: &Chat) -> Option<String> {
    let summary =
        chat.summary.as_ref().map(|summary| format!("summary of its start: {}\n", Value::from(&*summary.text)));
    let lines = summary.unwrap_or_default() + &chat_lines(&chat.messages);
    (!lines.is_empty())
        .then(|| format!("Your task is the next turn of a conversation. So far it went:\n{}", lines.trim_end()))
}

pub fn summarise(earlier: Option<&str>, lines: &str) -> Vec<String> {
    let earlier = earlier.map(|text| format!("The minutes so far: {}", Value::from(text)));
    let request = "Write the minutes of all this, in at most 200 words. Keep every name, number, wish and decision.";
    earlier.into_iter().chain([format!("What was said:\n{lines}"), request.to_owned()]).collect()
}

/// Each route is a label and what it is for.
pub fn routes<'a>(routes: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let lines: String = routes.map(|(label, purpose)| format!("\n- {label}: {}", purpose.trim())).collect();
    format!("Exactly one of these labels, with no other text:{lines}")
}
