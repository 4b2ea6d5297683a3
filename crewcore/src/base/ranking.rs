//! Ranking texts: by keywords with BM25, and by keywords and meaning together.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::terms::Language;
use crate::base::text::head;

/// How many of each ranking's best are fused.
pub const CANDIDATES: usize = 100;

/// BM25's usual constants: how fast repeats stop counting, and how much length is held against a text.
const SATURATION: f64 = 1.2;
const LENGTH_PENALTY: f64 = 0.75;
const MAX_TEXT_CHARS: usize = 4000;

/// Tools and agents use these verbs for one another.
const SYNONYMS: [&[&str]; 5] = [
    &["get", "check", "fetch", "read", "retrieve", "show", "view"],
    &["create", "add", "make", "new"],
    &["update", "change", "edit", "modify", "set"],
    &["delete", "remove"],
    &["search", "find", "lookup"],
];
#[rustfmt::skip]
const STOP_WORDS: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "for", "from", "how", "i", "in", "is", "it", "its", "me",
    "my", "of", "or", "our", "s", "that", "the", "this", "to", "we", "what", "with", "you",
];

/// Positions or ids, each with its score, best first.
pub type Scores<Id = usize> = Vec<(Id, f64)>;

#[derive(Default)]
pub struct Ranking {
    /// For each term, how often each text has it.
    counts: BTreeMap<String, BTreeMap<usize, f64>>,
    lengths: Vec<f64>,
}

impl Ranking {
    /// For short texts that programmers wrote, as a tool's description is.
    pub fn of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut ranking = Self::default();
        for text in texts {
            let terms = technical_terms(text.as_ref());
            ranking.add(terms.len(), terms.into_iter().map(|term| (term, 1.0)));
        }
        ranking
    }

    /// Adds a text of `length` terms. Only those that will be asked for are needed, each with its weight.
    pub fn add(&mut self, length: usize, terms: impl IntoIterator<Item = (String, f64)>) {
        for (term, weight) in terms {
            *self.counts.entry(term).or_default().entry(self.lengths.len()).or_default() += weight;
        }
        self.lengths.push(length as f64);
    }

    /// The texts that share a word with `query`.
    pub fn best(&self, query: &str) -> Scores {
        self.scores(&technical_terms(query).into_iter().collect())
    }

    pub fn scores(&self, terms: &BTreeSet<String>) -> Scores {
        let total = self.lengths.len() as f64;
        let usual_length = self.lengths.iter().sum::<f64>() / total;
        let mut scores = BTreeMap::<usize, f64>::new();
        for texts in terms.iter().filter_map(|term| self.counts.get(term)) {
            let rarity = (1.0 + (total - texts.len() as f64 + 0.5) / (texts.len() as f64 + 0.5)).ln();
            for (position, repeats) in texts {
                let length = 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * self.lengths[*position] / usual_length;
                *scores.entry(*position).or_default() += rarity * repeats / (repeats + SATURATION * length);
            }
        }
        best_first(scores)
    }
}

/// Ties keep their order.
pub fn best_first<Id>(scores: impl IntoIterator<Item = (Id, f64)>) -> Scores<Id> {
    let mut ranked: Vec<_> = scores.into_iter().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

/// One ranking from several, each with its weight. The scores are from 0 to 1.
///
/// Each is scaled between its best and its last candidate. Reciprocal ranks, which ignore how far apart two scores are,
/// at times did worse than keywords alone.
pub fn fuse<Id: Ord + Copy>(rankings: &[(&[(Id, f64)], f64)]) -> Scores<Id> {
    let all_weights: f64 = rankings.iter().map(|(_, weight)| weight).sum();
    let mut fused = BTreeMap::<Id, f64>::new();
    for (ranking, weight) in rankings {
        let best = ranking.first().map_or(0.0, |(_, score)| *score);
        // Whatever a short ranking lacks has scored nothing.
        let least = ranking.last().map_or(0.0, |(_, score)| score.min(0.0));
        let last = ranking.get(CANDIDATES - 1).map_or(least, |(_, score)| *score);
        for (id, score) in ranking.iter().take(CANDIDATES) {
            let scaled = if best > last { (score - last) / (best - last) } else { 1.0 };
            *fused.entry(*id).or_default() += scaled * weight / all_weights;
        }
    }
    best_first(fused)
}

/// With camelCase taken apart, and one verb for each group of synonyms.
fn technical_terms(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in head(text, MAX_TEXT_CHARS).chars() {
        if character.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
        previous = character;
    }
    let usual = |word| SYNONYMS.iter().find(|group| group.contains(&word)).map_or(word, |group| group[0]);
    let words: Vec<_> = spaced.split(|c: char| c.is_ascii() && !c.is_alphanumeric()).map(usual).collect();
    Language::default().terms(&words.join(" "), |word| STOP_WORDS.contains(&word))
}
