//! Requests as text. Each is stored as its difference from the one before, so a run's size does not grow with its square.

use std::collections::BTreeMap;

use crewcore::base::secrets::{Secrets, marks};
use crewcore::values::model::Message;

use super::entry::Delta;

/// The next text of a series.
pub(super) struct Text {
    /// How much of the one before it is known to begin with.
    kept: usize,
    pub rest: String,
}

impl From<String> for Text {
    fn from(whole: String) -> Self {
        Self { kept: 0, rest: whole }
    }
}

/// A conversation as text, of which only what is new is written out at each turn.
#[derive(Default)]
pub(super) struct Transcript {
    /// Each with the length of the text at its end.
    messages: Vec<(Message, usize)>,
}

impl Transcript {
    /// The text of `messages`, given as what follows the part that is as it was.
    pub fn advance(&mut self, messages: &[Message], masks: &Secrets) -> Text {
        let kept = self.messages.iter().zip(messages).take_while(|((old, _), new)| old == *new).count();
        self.messages.truncate(kept);
        let mut text = Text { kept: self.messages.last().map_or(0, |(_, end)| *end), rest: String::new() };
        for message in &messages[kept..] {
            let (heading, calls) = match message {
                Message::Assistant(reply) => ("assistant".to_owned(), reply.tool_calls.as_slice()),
                Message::Tool(tool) => (format!("result of {}", tool.name), &[][..]),
                _ => ("user".to_owned(), &[][..]),
            };
            let calls: String = calls
                .iter()
                .map(|call| format!("[call] {} {}\n", call.name, crewcore::base::json::to_text(&call.arguments)))
                .collect();
            text.rest += &masks.scrub(&format!("[{heading}]\n{}\n{calls}", message.text()));
            self.messages.push((message.clone(), text.kept + text.rest.len()));
        }
        text
    }
}

/// Whether `now` is the `recorded` text. A replay has no secrets, so within its line a stand-in matches anything.
pub(super) fn matches(recorded: &str, now: &str) -> bool {
    let line_matches = |(recorded, now): (&str, &str)| {
        let pieces: Vec<_> = marks().split(recorded).collect();
        let [first, middle @ .., last] = pieces.as_slice() else { return recorded == now };
        let inside = now.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        inside
            .and_then(|inside| middle.iter().try_fold(inside, |rest, piece| Some(rest.split_once(piece)?.1)))
            .is_some()
    };
    recorded == now
        || (recorded.lines().count() == now.lines().count() && recorded.lines().zip(now.lines()).all(line_matches))
}

/// The latest text of each series, with its number.
pub(super) struct Series {
    count: usize,
    latest: BTreeMap<String, (usize, String)>,
}

impl Series {
    pub fn after(count: usize) -> Self {
        Self { count, latest: BTreeMap::new() }
    }

    /// Adds a text to `series`. The first of a series is compared with the first of the last series in `family`.
    pub fn add(&mut self, family: &str, series: &str, Text { kept, rest: text }: Text) -> Delta {
        if let Some(latest) = self.latest.get_mut(series).filter(|_| kept > 0) {
            let (earlier, _) = std::mem::replace(latest, (self.count, String::new()));
            self.count += 1;
            return Delta { keep: Some((earlier, kept)), add: text };
        }
        let base = self.latest.get(series).or(self.latest.get(family));
        let keep = base.map(|(number, base)| (*number, shared_lines(base, &text))).filter(|(_, length)| *length > 0);
        let delta = Delta { keep, add: text[keep.map_or(0, |(_, length)| length)..].to_owned() };
        if !self.latest.contains_key(series) {
            self.latest.insert(family.to_owned(), (self.count, text.clone()));
        } else if base.is_some_and(|(_, base)| *base == text) {
            self.count += 1;
            return delta;
        }
        self.latest.insert(series.to_owned(), (self.count, text));
        self.count += 1;
        delta
    }

    pub fn close(&mut self, prefix: &str) {
        self.latest.retain(|series, _| !series.starts_with(prefix));
    }
}

/// The length of the whole lines with which both texts start.
fn shared_lines(one: &str, other: &str) -> usize {
    if other.starts_with(one) {
        return one.len();
    }
    let lines = one.split_inclusive('\n').zip(other.split_inclusive('\n'));
    lines.take_while(|(ours, theirs)| ours == theirs).map(|(line, _)| line.len()).sum()
}

/// The text with this number. `None` if the deltas do not fit together.
pub(super) fn rebuild(deltas: &[Delta], number: usize) -> Option<String> {
    let earlier = |number: &usize| Some(deltas.get(*number)?.keep?.0).filter(|earlier| earlier < number);
    let chain: Vec<_> = std::iter::successors(Some(number), earlier).collect();
    chain.into_iter().rev().try_fold(String::new(), |mut text, number| {
        let delta = deltas.get(number)?;
        let kept = delta.keep.map_or(0, |(_, length)| length);
        text.is_char_boundary(kept).then(|| text.truncate(kept))?;
        Some(text + &delta.add)
    })
}
