//! Cutting a page to the passages that bear on a question.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use crate::base::ranking::Ranking;
use crate::base::text::{fits, split};

const PASSAGE_CHARS: usize = 400;
const GAP: &str = "\n[…]\n";

/// At most `limit` characters of `text`, in their own order. Room that the best passages leave goes to the first.
pub fn passages(text: &str, question: &str, limit: usize) -> String {
    if fits(text, limit) {
        return text.to_owned();
    }
    let gap = GAP.chars().count();
    let passages = split(text, PASSAGE_CHARS.min(limit.saturating_sub(gap)).max(1));
    let best = Ranking::of(&passages).best(question).into_iter().map(|(position, _)| position);
    let order: IndexSet<_> = best.chain(0..passages.len()).collect();
    let mut room = limit;
    let mut chosen = BTreeSet::new();
    for position in order {
        let Some(left) = room.checked_sub(passages[position].chars().count() + gap) else { break };
        room = left;
        chosen.insert(position);
    }
    let follows = |position: usize| position == 0 || chosen.contains(&(position - 1));
    chosen.iter().flat_map(|position| [if follows(*position) { "" } else { GAP }, passages[*position]]).collect()
}
