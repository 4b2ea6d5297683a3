//! Ranking texts by keywords, with BM25.

use std::collections::{BTreeMap, BTreeSet};

use rust_stemmers::{Algorithm, Stemmer};

use crate::base::text::{head, stands_alone};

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

pub struct Ranking {
    /// For each word, how often each text has it.
    counts: BTreeMap<String, BTreeMap<usize, f64>>,
    lengths: Vec<f64>,
}

impl Ranking {
    pub fn of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut ranking = Self { counts: BTreeMap::new(), lengths: Vec::new() };
        for (position, text) in texts.into_iter().enumerate() {
            let words = words(text.as_ref());
            ranking.lengths.push(words.len() as f64);
            for word in words {
                *ranking.counts.entry(word).or_default().entry(position).or_default() += 1.0;
            }
        }
        ranking
    }

    /// The positions of the texts that share a word with `query`, best first.
    pub fn best(&self, query: &str) -> Vec<usize> {
        let total = self.lengths.len() as f64;
        let usual_length = self.lengths.iter().sum::<f64>() / total;
        let mut scores = BTreeMap::<usize, f64>::new();
        for texts in words(query).into_iter().collect::<BTreeSet<_>>().iter().filter_map(|word| self.counts.get(word)) {
            let rarity = (1.0 + (total - texts.len() as f64 + 0.5) / (texts.len() as f64 + 0.5)).ln();
            for (position, repeats) in texts {
                let length = 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * self.lengths[*position] / usual_length;
                *scores.entry(*position).or_default() += rarity * repeats / (repeats + SATURATION * length);
            }
        }
        let mut ranked: Vec<_> = scores.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.into_iter().map(|(position, _)| position).collect()
    }
}

/// The stems of the words in `text`. camelCase is taken apart, and so are scripts that write no spaces.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in head(text, MAX_TEXT_CHARS).chars() {
        if (character.is_uppercase() && previous.is_lowercase()) || stands_alone(character) || stands_alone(previous) {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
        previous = character;
    }
    let stemmer = Stemmer::create(Algorithm::English);
    let words = spaced.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    let usual = |word| SYNONYMS.iter().find(|group| group.contains(&word)).map_or(word, |group| group[0]);
    words.filter(|word| !STOP_WORDS.contains(word)).map(|word| stemmer.stem(usual(word)).into_owned()).collect()
}
