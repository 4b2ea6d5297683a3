//! Small helpers for the text of messages.

use std::error::Error;

use lazy_regex::regex;
use sha2::{Digest, Sha256};

const LIKELY: f64 = 0.8;

/// The first `limit` characters of `text`.
pub fn head(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end])
}

/// Whether `text` has at most `limit` characters.
pub fn fits(text: &str, limit: usize) -> bool {
    head(text, limit).len() == text.len()
}

/// Pieces of at most `size` characters, each ending where a paragraph, a sentence, a line or a word does, if one does.
pub fn split(mut text: &str, size: usize) -> Vec<&str> {
    let ends = [regex!(r"\n\n"), regex!(r"[.!?؟।]\s|[。！？]"), regex!(r"\n"), regex!(r"\s")];
    let mut pieces = Vec::new();
    while !fits(text, size) {
        let most = head(text, size.max(1));
        let end = ends.iter().find_map(|end| end.find_iter(most).last().filter(|end| end.end() > most.len() / 3));
        let (piece, rest) = text.split_at(end.map_or(most.len(), |end| end.end()));
        pieces.push(piece);
        text = rest;
    }
    pieces.extend((!text.is_empty()).then_some(text));
    pieces
}

/// The first of `stem`, `stem_2`, `stem_3` and so on that is free.
pub fn free_name(stem: &str, mut is_free: impl FnMut(&str) -> bool) -> String {
    let mut names = (1..).map(|count| if count == 1 { stem.to_owned() } else { format!("{stem}_{count}") });
    names.find(|name| is_free(name)).unwrap_or_default()
}

/// `text` on one line, cut to `limit` characters.
pub fn excerpt(text: &str, limit: usize) -> String {
    let text = text.trim();
    let start = head(text, limit);
    let line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    if start.len() < text.len() { line + "…" } else { line }
}

/// Sixteen hex digits that change when `text` does.
pub fn digest(text: &str) -> String {
    format!("{:.16x}", Sha256::digest(text))
}

/// `1 tool`, `2 tools`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Names in backticks, separated by commas.
pub fn quoted<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// A name without its case, spaces and punctuation, so that the header `Ticket ID` is the input `ticket_id`.
pub fn comparable(name: &str) -> String {
    super::terms::normalized(name).to_lowercase().chars().filter(|character| character.is_alphanumeric()).collect()
}

/// `candidates`, the most like `wanted` first, each with its likeness from 0 to 1.
fn by_likeness<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<(f64, &'a str)> {
    let comparable = |name: &str| head(name, 100).to_lowercase();
    let wanted = comparable(wanted);
    let likeness = |name| (strsim::jaro_winkler(&wanted, &comparable(name)), name);
    let mut ranked: Vec<_> = candidates.into_iter().map(likeness).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked
}

/// Up to `count` candidates, the most like `wanted` first.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>, count: usize) -> Vec<&'a str> {
    by_likeness(wanted, candidates).into_iter().take(count).map(|(_, name)| name).collect()
}

/// The candidate that `wanted` is probably a misspelling of.
pub fn likely<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    by_likeness(wanted, candidates).first().filter(|(likeness, _)| *likeness > LIKELY).map(|(_, name)| *name)
}

/// The fix for a name that matches nothing: the likely spelling, else the choices, else `otherwise`.
pub fn suggest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    match by_likeness(wanted, candidates).as_slice() {
        [] => otherwise.to_owned(),
        [(likeness, name), ..] if *likeness > LIKELY => format!("did you mean `{name}`?"),
        ranked => format!("{otherwise}, or use one of {}", quoted(ranked.iter().take(12).map(|(_, name)| name))),
    }
}

/// Whether a model reads `character` although a person would not see it. Joiners, which scripts need, do not count.
pub(crate) fn is_hidden(character: char) -> bool {
    matches!(character,
        '\u{200B}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}' | '\u{E0000}'..='\u{E01EF}')
        || (character.is_control() && !character.is_ascii_whitespace())
}

/// `text`, with whatever a reader would not see spelt out.
pub fn spelt_out(text: &str) -> String {
    text.chars().map(|c| if is_hidden(c) { c.escape_unicode().to_string() } else { c.into() }).collect()
}

/// Whether `character` is of a script whose words cannot be told apart by spaces, so that each counts as a word.
pub fn stands_alone(character: char) -> bool {
    matches!(character,
        '\u{E00}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{2E80}'..='\u{D7AF}' | '\u{20000}'..='\u{323AF}')
}

/// An error and each of its causes.
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// The innermost cause of an error, which is the one that says what happened.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let Some(cause) = causes(error).last() else { return String::new() };
    match cause.downcast_ref().and_then(too_many_files) {
        Some(fix) => format!("{cause}; {fix}"),
        None => cause.to_string(),
    }
}

/// The fix, if the process has as many files open as it may.
pub fn too_many_files(error: &std::io::Error) -> Option<&'static str> {
    const EMFILE: i32 = 24;
    let fix = "raise the limit on open files (`ulimit -n`), or do fewer runs at once";
    (cfg!(unix) && error.raw_os_error() == Some(EMFILE)).then_some(fix)
}

/// `text` without the Markdown code fence that wraps all of it, if one does.
pub(crate) fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let inside = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(text, |inside| inside.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_').trim())
}

/// Whether `text` starts and ends on different sides of a Markdown code fence.
pub(crate) fn has_unpaired_fence(text: &str) -> bool {
    text.matches("```").count() % 2 == 1
}

/// `40 ms`, `1.5 s`.
pub fn time(span: std::time::Duration) -> String {
    if span.as_secs() == 0 { format!("{} ms", span.as_millis()) } else { format!("{:.1} s", span.as_secs_f64()) }
}

/// A method's name, with the number of any visit but the first.
pub fn visit_name(method: &str, visit: u32) -> String {
    if visit > 1 { format!("{method}#{visit}") } else { method.to_owned() }
}
