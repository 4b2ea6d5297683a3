//! Thinking that an open model writes into its text. It is taken out before anything is shown, stored or acted on.

use crate::base::text::{has_unpaired_fence, unfenced};

const TAGS: [(&str, &str); 7] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
];
const TAG_STARTS: [char; 3] = ['<', '[', '◁'];

#[derive(Clone, Copy)]
enum Tag {
    Opening { closing: &'static str },
    Closing,
}

/// The tag that `text` starts with, and its length.
fn tag_at(text: &str) -> Option<(Tag, usize)> {
    let starts_with = |tag: &str| text.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
    TAGS.into_iter().find_map(|(opening, closing)| {
        if starts_with(opening) {
            Some((Tag::Opening { closing }, opening.len()))
        } else {
            starts_with(closing).then_some((Tag::Closing, closing.len()))
        }
    })
}

fn may_become_a_tag(text: &str) -> bool {
    let is_its_start = |tag: &str| tag.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text));
    TAGS.into_iter().any(|(opening, closing)| is_its_start(opening) || is_its_start(closing))
}

/// Where the first `closing` tag in `text` ends.
fn end_of(closing: &str, text: &str) -> Option<usize> {
    let is_closing = |window: &[u8]| window.eq_ignore_ascii_case(closing.as_bytes());
    text.as_bytes().windows(closing.len()).position(is_closing).map(|start| start + closing.len())
}

/// A reply's text without its thinking.
pub struct Spoken {
    pub text: String,
    /// Whether the thinking had no opening tag, because the model's chat template had written that.
    pub was_unmarked: bool,
}

/// A tag that is quoted, as in code or in a JSON string, is part of the answer.
pub fn without_thinking(reply: &str) -> Spoken {
    let mut spoken = Spoken { text: String::new(), was_unmarked: false };
    let mut is_in_fence = false;
    let mut has_thought = false;
    let mut has_tried_json = false;
    let mut rest = reply;
    while let Some(at) = rest.find(TAG_STARTS) {
        let (before, from_tag) = rest.split_at(at);
        is_in_fence ^= has_unpaired_fence(before);
        spoken.text.push_str(before);
        let first_char = from_tag.ceil_char_boundary(1);
        let (tag, length) = tag_at(from_tag).map_or((None, first_char), |(tag, length)| (Some(tag), length));
        rest = &from_tag[length..];
        let is_quoted = ['`', '"', '\''].into_iter().any(|mark| before.ends_with(mark) && rest.starts_with(mark))
            || (is_in_fence && tag.is_some() && rest.contains("```"));
        let Some(tag) = tag.filter(|_| !is_quoted) else {
            spoken.text.push_str(&from_tag[..length]);
            continue;
        };
        let is_at_start = spoken.text.trim_start().is_empty();
        if !is_at_start && !std::mem::replace(&mut has_tried_json, true) {
            let whole = [spoken.text.as_str(), from_tag].concat();
            if serde_json::from_str::<serde::de::IgnoredAny>(unfenced(&whole)).is_ok() {
                return Spoken { text: whole, ..spoken };
            }
        }
        match tag {
            // A block that is never closed was cut short, unless its tag is only mentioned within a sentence.
            Tag::Opening { closing } => match end_of(closing, rest) {
                Some(end) => rest = &rest[end..],
                None if is_at_start || spoken.text.ends_with('\n') || !rest.starts_with([' ', '.', ',']) => rest = "",
                None => return Spoken { text: spoken.text + from_tag, ..spoken },
            },
            Tag::Closing => {
                spoken.was_unmarked |= !has_thought;
                spoken.text.clear();
                is_in_fence = false;
            }
        }
        has_thought = true;
        if spoken.text.trim_start().is_empty() {
            spoken.text.clear();
            rest = rest.trim_start();
        }
    }
    spoken.text.push_str(rest);
    spoken
}

/// Takes the thinking out of text that arrives in pieces. Where only the whole text can tell, it passes on no more.
#[derive(Default)]
pub struct ThinkingFilter {
    pending: String,
    state: State,
}

#[derive(Default)]
enum State {
    /// Nothing has been said, but for any thinking.
    #[default]
    Starting,
    Thinking {
        closing: &'static str,
    },
    Speaking,
    InDoubt,
}

impl ThinkingFilter {
    /// For a model that starts to think with no opening tag.
    pub fn within_thinking() -> Self {
        Self { pending: String::new(), state: State::Thinking { closing: TAGS[0].1 } }
    }

    /// Whether a tag has come after some text, which may then have been thinking too.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self.state, State::InDoubt)
    }

    /// What may be shown, now that `piece` has come.
    pub fn push(&mut self, piece: &str) -> String {
        self.pending.push_str(piece);
        loop {
            let (used, next) = match self.state {
                State::Starting => {
                    let text = self.pending.trim_start();
                    let blank = self.pending.len() - text.len();
                    match tag_at(text) {
                        Some((Tag::Opening { closing }, length)) => (blank + length, State::Thinking { closing }),
                        Some((Tag::Closing, length)) => (blank + length, State::Starting),
                        None if may_become_a_tag(text) => return String::new(),
                        None => (blank, State::Speaking),
                    }
                }
                State::Thinking { closing } => match end_of(closing, &self.pending) {
                    Some(end) => (end, State::Starting),
                    None => {
                        let searched = self.pending.len().saturating_sub(closing.len());
                        self.pending.drain(..self.pending.floor_char_boundary(searched));
                        return String::new();
                    }
                },
                State::Speaking => return self.take_up_to_any_tag(),
                State::InDoubt => return String::new(),
            };
            self.pending.drain(..used);
            self.state = next;
        }
    }

    fn take_up_to_any_tag(&mut self) -> String {
        let mut starts = self.pending.match_indices(TAG_STARTS).map(|(at, _)| at);
        let end = starts.find(|at| tag_at(&self.pending[*at..]).is_some() || may_become_a_tag(&self.pending[*at..]));
        let shown = self.pending.drain(..end.unwrap_or(self.pending.len())).collect();
        if tag_at(&self.pending).is_some() {
            self.state = State::InDoubt;
        }
        shown
    }
}
