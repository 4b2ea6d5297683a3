//! Cutting a page to the passages that bear on a question.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use lazy_regex::regex;

use crate::base::ranking::Ranking;
use crate::base::text::{fits, head};

const PASSAGE_CHARS: usize = 400;
const GAP: &str = "\n[…]\n";

/// At most `limit` characters of `text`, in their own order. Room that the best passages leave goes to the first.
pub fn passages(text: &str, question: &str, limit: usize) -> String {
    if fits(text, limit) {
        return text.to_owned();
    }
    let gap = GAP.chars().count();
    let passages = split(text, PASSAGE_CHARS.min(limit.saturating_sub(gap)).max(1));
    let order: IndexSet<_> = Ranking::of(&passages).best(question).into_iter().chain(0..passages.len()).collect();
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

/// Pieces of at most `size` characters, each ending where a paragraph, a sentence or a word does, if one does.
fn split(mut text: &str, size: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let most = head(text, size);
        let ends = [regex!(r"\n\n"), regex!(r"[.!?]\s|[。！？\n]"), regex!(r"\s")];
        let end = ends.iter().find_map(|end| end.find_iter(most).last().filter(|end| end.end() > most.len() / 3));
        let (piece, rest) = text.split_at(end.filter(|_| most.len() < text.len()).map_or(most.len(), |end| end.end()));
        pieces.push(piece);
        text = rest;
    }
    pieces
}
