//! Keeping secret values out of everything that is printed, stored or shown to a model.

use std::borrow::Cow;
use std::path::Path;

use lazy_regex::{Regex, regex};
use serde_json::{Map, Value};
use url::form_urlencoded;

use crate::base::text::digest;

/// Shorter values would match ordinary text too often.
const SHORTEST: usize = 8;

/// The secret values of one run, and the means to remove them from text.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Each value with its stand-in, the longest value first.
    known: Vec<(String, String)>,
    /// The same for the values of settings that are no secrets. The first release hid those too, and what it stored
    /// has their stand-ins.
    plain: Vec<(String, String)>,
}

impl Secrets {
    /// Remembers `value`, in every spelling that a server might echo, under the name `label`.
    pub fn add(&mut self, label: &str, value: &str) {
        let value = value.trim();
        // A model must be able to name the folder that a server was started on.
        let is_folder = || Path::new(value).is_absolute() && Path::new(value).is_dir();
        if value.chars().count() >= SHORTEST && !is_folder() {
            self.add_however_short(label, value);
        }
    }

    pub fn add_however_short(&mut self, label: &str, value: &str) {
        for spelling in spellings(value.trim()) {
            if !self.known.iter().any(|(known, _)| *known == spelling) {
                self.known.push((spelling, format!("[hidden:{label}]")));
            }
        }
        self.known.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
    }

    pub fn add_plain(&mut self, label: &str, value: &str) {
        for spelling in spellings(value.trim()).into_iter().filter(|_| value.trim().chars().count() >= SHORTEST) {
            let entry = (spelling, format!("[hidden:{label}]"));
            if !self.plain.contains(&entry) {
                self.plain.push(entry);
            }
        }
    }

    /// Remembers a header's value, and the token in one such as `Bearer TOKEN`.
    pub fn add_header(&mut self, name: &str, value: &str) {
        self.add(name, value);
        if let Some((_scheme, token)) = value.trim().split_once(' ') {
            self.add(name, token);
        }
    }

    /// The same values with stand-ins that [`Self::unmasks`] turns back, and that nobody can write without knowing
    /// `nonce`. Each has four digits that depend on its value: enough to notice a change, and too few to find it by.
    pub fn marked(&self, nonce: &str) -> Self {
        let mark = |(value, stand_in): &(String, String)| {
            (
                value.clone(),
                format!("{}:{}:{nonce}]", stand_in.trim_end_matches(']'), &digest(&format!("{nonce}{value}"))[..4]),
            )
        };
        Self { known: self.known.iter().map(mark).collect(), plain: self.plain.iter().map(mark).collect() }
    }

    /// What turns the stand-ins of [`Self::marked`] back into their values.
    pub fn unmasks(&self, nonce: &str) -> Self {
        self.marked(nonce).reversed()
    }

    /// What turns every stand-in back into its value.
    pub fn reversed(&self) -> Self {
        let all = self.known.iter().chain(&self.plain);
        Self { known: all.map(|(value, stand_in)| (stand_in.clone(), value.clone())).collect(), plain: Vec::new() }
    }

    /// What turns the stand-ins that the first release wrote for plain values back into them.
    pub fn plain_reversed(&self) -> Self {
        let stands_for_a_secret = |stand_in: &String| self.known.iter().any(|(_, secrets)| secrets == stand_in);
        let plain = self.plain.iter().filter(|(_, stand_in)| !stands_for_a_secret(stand_in)).cloned().collect();
        Self { known: Vec::new(), plain }.reversed()
    }

    /// These and `more`.
    pub fn with(&self, more: &Self) -> Self {
        Self { known: [&more.known[..], &self.known].concat(), plain: self.plain.clone() }
    }

    /// Learns all the values of `other` that are new.
    pub fn extend(&mut self, other: Self) {
        for (ours, theirs) in [(&mut self.known, other.known), (&mut self.plain, other.plain)] {
            let new: Vec<_> = theirs.into_iter().filter(|entry| !ours.contains(entry)).collect();
            ours.extend(new);
        }
        self.known.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.known.iter().fold(Cow::Borrowed(text), |text, (value, stand_in)| {
            if text.contains(value) { text.replace(value, stand_in).into() } else { text }
        })
    }

    pub fn scrub_in_place(&self, text: &mut String) {
        if let Cow::Owned(scrubbed) = self.scrub(text) {
            *text = scrubbed;
        }
    }

    pub fn scrub_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.scrub_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_json(item)),
            Value::Object(fields) => {
                if fields.keys().any(|key| self.scrub(key) != key.as_str()) {
                    let scrub_key = |(key, field): (String, Value)| (self.scrub(&key).into_owned(), field);
                    *fields = std::mem::take(fields).into_iter().map(scrub_key).collect();
                }
                fields.values_mut().for_each(|field| self.scrub_json(field));
            }
            _ => {}
        }
    }

    /// The values alone, since the inputs' names are what placeholders look for.
    pub fn scrub_inputs(&self, mut inputs: Map<String, Value>) -> Map<String, Value> {
        inputs.values_mut().for_each(|input| self.scrub_json(input));
        inputs
    }

    /// Takes from streamed text what is safe to show, leaving an end that may be the start of a secret.
    pub fn release(&self, pending: &mut String) -> String {
        self.scrub_in_place(pending);
        let longest = self.known.iter().map(|(value, _)| value.len()).max().unwrap_or(0);
        let starts_a_secret = |at: &usize| {
            pending.get(*at..).is_some_and(|tail| self.known.iter().any(|(value, _)| value.starts_with(tail)))
        };
        let held_from = (pending.len().saturating_sub(longest)..pending.len()).find(starts_a_secret);
        let held = pending.split_off(held_from.unwrap_or(pending.len()));
        std::mem::replace(pending, held)
    }
}

fn spellings(value: &str) -> [String; 4] {
    let as_json = Value::from(value).to_string();
    let encoded: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    [value.to_owned(), as_json[1..as_json.len() - 1].to_owned(), encoded.clone(), encoded.replace('+', "%20")]
}

/// The first stand-in in `text`, without its nonce.
pub fn stand_in_within(text: &str) -> Option<String> {
    let (_, rest) = text.split_once("[hidden:")?;
    let label = rest.split([']', ':']).next().filter(|label| label.len() < rest.len() && label.len() <= 100)?;
    Some(format!("[hidden:{label}]"))
}

/// The stand-ins of [`Secrets::marked`], with the label and the nonce of each.
pub fn marks() -> &'static Regex {
    regex!(r"\[hidden:([^\[\]\n]*):[0-9a-f]{4}:([0-9a-f]{32})\]")
}

/// `text` with plain stand-ins, if it has marked ones. With the nonce, a tool's result could forge one.
pub fn without_nonces(text: &str) -> Option<String> {
    text.contains("[hidden:").then(|| marks().replace_all(text, "[hidden:${1}]").into_owned())
}

/// Says so if `value` still has a stand-in, because its secret is no longer what it was.
pub fn unrestored(value: &Value, nonce: &str) -> Option<String> {
    // Most runs have none, and compiling the pattern takes a megabyte.
    let text = Some(value.to_string()).filter(|text| text.contains("[hidden:"))?;
    let label = marks().captures_iter(&text).find(|mark| mark[2] == *nonce)?[1].to_owned();
    Some(format!(
        "the run was about to use the value of `{label}`, which has changed since\n  fix: set it as it was, or start a new run"
    ))
}
