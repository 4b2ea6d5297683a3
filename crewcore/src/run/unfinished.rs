//! Replies that call no tool and are no answer either.
//!
//! Each sign is one that a finished answer seldom has, because a false alarm costs a capable model a request.

use super::written_calls;
use crate::base::text::{has_unpaired_fence, head};
use crate::values::model::{Message, ModelReply, ModelRequest};
use crate::values::tools::ToolDefinition;

/// An answer that is longer than this has done more than announce something.
const LONGEST_ANNOUNCEMENT: usize = 1200;

const INTENTIONS: &[&str] = &[
    "i will ",
    "i'll ",
    "i am going to ",
    "i'm going to ",
    "i need to ",
    "i would need to ",
    "i should ",
    "let me ",
    "let's ",
    "we need to ",
    "we will ",
    "ich werde ",
    "je vais ",
    "voy a ",
    "vou ",
    "我将",
    "让我",
];
const FILLERS: &[&str] =
    &["now", "first", "just", "quickly", "then", "next", "also", "try", "to", "go", "ahead", "and"];
#[rustfmt::skip]
const ACTIONS: &[&str] = &[
    "call", "check", "fetch", "find", "invoke", "list", "look", "open", "proceed", "query", "read", "retrieve", "run",
    "search", "use", "verify",
];
/// With these an intention is a promise to the answer's reader, as in a drafted letter.
const PROMISES: &[&str] = &["you", "your", "tomorrow", "later", "soon", "shortly", "week", "when", "once", "if"];

#[rustfmt::skip]
const UNTRIED: &[&str] = &[
    "the tool returned", "the function returned", "<tool_response>", "i don't have access", "i do not have access",
    "i cannot access", "i can't access", "i don't have the ability", "i do not have the ability", "as an ai",
];

pub(super) enum Unfinished {
    Empty,
    /// The provider could not read the model's call, for this reason.
    RefusedCall(String),
    /// It holds a call that cannot be run.
    WrittenCall,
    /// It says which call it would make.
    Announcement,
    /// It tells of a result or says that it can get none, and no tool has been called. It may be right.
    Untried,
}

/// Why a reply is no answer, if it is none.
pub(super) fn of(reply: &ModelReply, request: &ModelRequest) -> Option<Unfinished> {
    let text = reply.text.trim();
    if let Some(reason) = &reply.refused_call {
        return Some(Unfinished::RefusedCall(reason.clone()));
    }
    if text.is_empty() {
        return Some(Unfinished::Empty);
    }
    if holds_a_call(text, request) {
        return Some(Unfinished::WrittenCall);
    }
    if !request.tools.is_empty() && announces_a_call(text, &request.tools) {
        return Some(Unfinished::Announcement);
    }
    // It is said only of a first reply, so a model that stands by its answer is believed.
    let is_first = request.messages.len() == 1 && !request.callable_tools().is_empty();
    let start = head(text, LONGEST_ANNOUNCEMENT).to_lowercase().replace('’', "'");
    (is_first && UNTRIED.iter().any(|words| start.contains(words))).then_some(Unfinished::Untried)
}

/// Whether the call that `text` starts with stands in a tool's result, so that the model is only quoting it.
pub(super) fn is_quoted(call: &str, request: &ModelRequest) -> bool {
    let call = call.trim_start().trim_start_matches("```json").trim_start_matches('`');
    let call = ["</", "```", "\n\n"].into_iter().fold(call, |call, end| call.split(end).next().unwrap_or(call)).trim();
    request.messages.iter().any(|message| matches!(message, Message::Tool(tool) if tool.result.text().contains(call)))
}

fn holds_a_call(text: &str, request: &ModelRequest) -> bool {
    let names = || request.tools.iter().map(ToolDefinition::name);
    if let Some(at) = written_calls::first_marker(text) {
        let (before, call) = text.split_at(at);
        let is_an_example = has_unpaired_fence(before) && !names().any(|name| call.contains(name));
        return !is_an_example && !is_quoted(call, request) && serde_json::from_str::<serde_json::Value>(text).is_err();
    }
    let is_a_call = |line: &str| {
        let line = line.trim_start_matches(['[', ' ', '\t']);
        let named = ["{\"name\":", "\"name\":", "{'name':", "{\"tool\":", "{\"function\":", "Action:"];
        let after_key = named.iter().find_map(|key| line.strip_prefix(key));
        let has_arguments = || ["arguments", "parameters", "args", "nput"].iter().any(|key| text.contains(key));
        match after_key {
            Some(rest) => names().any(|name| first_word(rest) == name) && (has_arguments() || !text.contains('}')),
            None => line.trim_end().ends_with([')', ']']) && names().any(|name| is_invoked(line, name, text)),
        }
    };
    text.lines().any(|line| is_a_call(line) && !is_quoted(line, request))
}

/// A tool whose name is a plain word, such as `fetch`, may also be a function in code that was asked for.
fn is_invoked(line: &str, name: &str, text: &str) -> bool {
    line.strip_prefix(name).is_some_and(|rest| rest.starts_with('(')) && (name.contains('_') || line.trim() == text)
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !is_in_a_name(c)).find(|word| !word.is_empty()).unwrap_or_default()
}

fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || ['_', '-'].contains(&character)
}

/// Whether it says that it will use a named tool, or ends by saying that it will act.
pub(super) fn announces_a_call(text: &str, tools: &[ToolDefinition]) -> bool {
    if text.len() > LONGEST_ANNOUNCEMENT || text.starts_with(['{', '[']) {
        return false;
    }
    let text = text.to_lowercase().replace('’', "'").replace(". ", "\n").replace("! ", "\n");
    let sentences: Vec<_> = text.lines().filter(|line| line.contains(char::is_alphanumeric)).collect();
    let names_a_tool = |intended: &str| {
        tools.iter().map(|tool| tool.name().to_lowercase()).any(|name| {
            (name.contains('_') && intended.split(|c| !is_in_a_name(c)).any(|word| word == name))
                || intended.contains(&format!("`{name}`"))
                || intended.contains(&format!("{name} tool"))
        })
    };
    let is_waiting =
        |sentence: &&&str| ["one moment", "please wait", "please hold"].iter().any(|it| sentence.contains(it));
    let last = sentences.iter().rfind(|sentence| !is_waiting(sentence) || intention_in(sentence).is_some());
    sentences.iter().filter_map(|sentence| intention_in(sentence)).any(names_a_tool)
        || last.and_then(|sentence| intention_in(sentence)).is_some_and(|intended| is_an_action(intended, tools))
}

/// What follows the words by which a sentence states an intention.
fn intention_in(sentence: &str) -> Option<&str> {
    INTENTIONS.iter().find_map(|words| {
        let (before, intended) = sentence.split_once(words)?;
        let is_mid_word = before.ends_with(|c: char| c.is_ascii_alphabetic());
        let is_quoted = before.contains(['"', '“', '>']);
        (!is_mid_word && !is_quoted && !intended.starts_with("know")).then_some(intended)
    })
}

/// Whether it is to look something up, or to do what a tool is named for.
fn is_an_action(intended: &str, tools: &[ToolDefinition]) -> bool {
    let intended = intended.replace("for you", "");
    let words: Vec<_> = intended.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let action = words.iter().find(|word| !FILLERS.contains(word));
    let is_in_a_name = |verb: &str| tools.iter().any(|tool| tool.name().split(['_', '-']).any(|word| word == verb));
    let is_known =
        |verb: &&str| ACTIONS.contains(verb) || is_in_a_name(verb) || (*verb == "take" && words.contains(&"look"));
    action.is_some_and(is_known) && !words.iter().any(|word| PROMISES.contains(word))
}
