//! Reading what a judge or a reviewer said. It is asked for JSON; in prose a plain yes passes, and doubt means no.

use serde_json::Value;

use crate::base::embedded_json::json_in;
use crate::base::text::unfenced;
use crate::values::edition::{Edition, Rule, first_verdict};

const YES: &[&str] = &["approved", "approve", "accepted", "pass", "passed", "passes", "valid", "lgtm", "yes", "true"];
/// What may stand before the yes.
const LEADS: &[&str] = &["verdict", "final", "result", "status", "decision", "review", "i"];
/// The only words that may share a sentence with it.
#[rustfmt::skip]
const PRAISE: &[&str] = &[
    "accurate", "all", "and", "answer", "as", "clear", "complete", "correct", "does", "done", "fine", "good", "great",
    "is", "it", "its", "job", "keeps", "looks", "me", "meets", "nice", "requirements", "rule", "task", "thanks", "the",
    "this", "to", "well", "work", "written",
];
/// How a sentence after it may begin. An order, such as "Add the date", begins otherwise.
const SUBJECTS: &[&str] =
    &["the", "it", "this", "all", "everything", "there", "looks", "good", "great", "nice", "well"];
#[rustfmt::skip]
const RESERVATIONS: &[&str] = &[
    "although", "apart", "aside", "assuming", "but", "could", "except", "false", "fix", "fixed", "fixing", "however",
    "if", "incorrect", "invalid", "lacks", "missing", "mostly", "must", "need", "needs", "once", "partly", "pending",
    "please", "provided", "reject", "rejected", "should", "though", "unless", "until", "wrong", "yet",
];
const NEGATIONS: &[&str] = &["no", "not", "never", "cannot", "t"];

/// An error is the feedback.
pub(super) fn read(reply: &str, edition: Edition) -> Result<(), String> {
    if !edition.has(Rule::DoubtVerdicts) {
        return first_verdict(reply);
    }
    let Some((spelling, json)) = json_in(reply).ok().filter(|(_, json)| votes(json).next().is_some()) else {
        return if is_a_plain_yes(reply) { Ok(()) } else { Err(reply.to_owned()) };
    };
    let prose = unfenced(reply).replacen(spelling, "", 1);
    if votes(&json).all(is_yes) && !has_any(&words(&prose), &[RESERVATIONS, NEGATIONS].concat()) {
        return Ok(());
    }
    let feedback = ["feedback", "reason"].into_iter().find_map(|key| json[key].as_str());
    Err(feedback.filter(|feedback| !feedback.trim().is_empty()).unwrap_or(reply).to_owned())
}

fn votes(json: &Value) -> impl Iterator<Item = &Value> {
    let is_a_vote = |name: &str| name == "verdict" || YES.contains(&name);
    let fields = json.as_object().into_iter().flatten();
    fields.filter(move |(name, _)| is_a_vote(&name.to_lowercase())).map(|(_, vote)| vote)
}

fn is_yes(vote: &Value) -> bool {
    *vote == true || vote.as_str().is_some_and(is_a_plain_yes)
}

fn is_a_plain_yes(reply: &str) -> bool {
    let nothing_to_change = lazy_regex::regex!(
        r"(?i-u)\b(with )?(no (further |more |other )?(changes?|edits?|fixes|revisions?|corrections?|issues?|problems?|errors?|concerns?|objections?)|nothing (else )?to (change|fix|add))( (is|are))?( (needed|required|necessary|found))?\b"
    );
    let reply = nothing_to_change.replace_all(reply, "");
    let sentences: Vec<_> = reply.split(['.', '!', '\n']).map(words).filter(|words| !words.is_empty()).collect();
    if reply.contains(['?', '❌']) || sentences.iter().any(|words| has_any(words, RESERVATIONS)) {
        return false;
    }
    let only_describes = |words: &Vec<String>| SUBJECTS.contains(&words[0].as_str()) && !has_any(words, NEGATIONS);
    match sentences.as_slice() {
        [first, rest @ ..] if says_yes(first) => rest.iter().all(|words| says_yes(words) || only_describes(words)),
        // The verdict follows its reasons.
        [reasons @ .., last] => says_yes(last) && !reasons.iter().any(|words| has_any(words, NEGATIONS)),
        [] => false,
    }
}

fn says_yes(sentence: &[String]) -> bool {
    let mut words = sentence.iter().map(String::as_str).skip_while(|word| LEADS.contains(word));
    words.next().is_some_and(|word| YES.contains(&word))
        && words.all(|word| YES.contains(&word) || PRAISE.contains(&word))
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn has_any(words: &[String], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(&word.as_str()))
}
