//! What a crew's author wrote, found in a recording of the first release, which holds only whole prompts.
//!
//! The wording here is that release's, and never changes.

use crewcore::step::authored_prompt::{Authored, label};

use super::prompt_deltas;
use super::replay_check::Parts;

/// It is put after each text, so that a part can end with it.
const END: &str = "\0";
const SCHEMA: &str = "\n\nYour final answer must be JSON alone, matching this JSON Schema:\n";
const FORMAT: &str = "\n\nWrite your answer in ";
const EXPECTED: &str = "\n\nExpected output: ";
const TASK: &str = "\nYour task: ";
const AFTER_PERSONA: [&str; 4] = ["\n[tool] ", "\n[must answer]", "\n[schema] ", "\n\0"];

/// The recorded and the present parts, as far as that release's prompts show them.
pub(super) fn parts(setup: &str, conversation: &str, authored: &Authored) -> (Parts, Parts) {
    let setup = format!("{setup}{END}");
    let conversation = format!("{conversation}{END}");
    let recorded_part = |label: &str, now: &str| {
        let in_setup = |before: &str, next: &[&str]| between(&setup, before, &[next, &AFTER_PERSONA].concat(), now);
        let in_conversation = |before: &str, after: &[&str]| between(&conversation, before, after, now);
        Some(match label {
            label::ROLE => in_setup("Your role: ", &["\nYour goal: ", "\nYour background: "]),
            label::GOAL => in_setup("\nYour goal: ", &["\nYour background: "]),
            label::BACKSTORY => in_setup("\nYour background: ", &[]),
            label::COWORKERS => between(&setup, "returns the result. Your coworkers:", &["\n{"], now),
            label::TOOLS => tool_names(&setup),
            label::CONTEXT => in_conversation(
                "Results of earlier tasks:\n\n",
                &["\n\nCite your sources", "\n\nToday's date is", "\n\nThese tool servers", "\n\nYour task: "],
            ),
            label::DESCRIPTION => in_conversation(TASK, &["\n\nYour part of the", EXPECTED, SCHEMA, FORMAT, "\n\0"]),
            label::EXPECTED_OUTPUT => in_conversation(EXPECTED, &[SCHEMA, FORMAT, "\n\0"]),
            label::SCHEMA => in_conversation(SCHEMA, &["\n\0"]),
            label::FORMAT => in_conversation(FORMAT, &[".\n\0"]),
            label::RULE => in_conversation("\n\nThe rule: ", &["\n\nDoes the answer keep"]),
            label::GUARDRAIL => in_conversation("Your answer was sent back: ", &["\n\nDeal with that"]),
            _ => return None,
        })
    };
    // A hook that rewrote the request may have moved any of our words.
    let comparable = authored.parts().filter(|_| !authored.is_rewritten);
    comparable
        .filter_map(|(label, now)| Some(((label.clone(), recorded_part(label, now)?), (label.clone(), now.clone()))))
        .unzip()
}

/// The text after `before` and up to one of `after`. An author may have used those words too, so of the places where
/// they stand, one that holds `expected` is taken.
fn between(text: &str, before: &str, after: &[&str], expected: &str) -> String {
    let mut candidates = Vec::new();
    for (start, _) in text.rmatch_indices(before) {
        let rest = &text[start + before.len()..];
        let mut ends: Vec<_> = after.iter().flat_map(|after| rest.match_indices(after)).map(|(end, _)| end).collect();
        ends.sort_unstable();
        candidates.extend(ends.into_iter().map(|end| &rest[..end]));
    }
    let matching = candidates.iter().find(|candidate| prompt_deltas::matches(candidate, expected));
    matching.or(candidates.first()).copied().unwrap_or_default().to_owned()
}

fn tool_names(setup: &str) -> String {
    let names = setup.lines().filter_map(|line| line.strip_prefix("[tool] ")?.split(':').next());
    names.collect::<Vec<_>>().join(", ")
}
