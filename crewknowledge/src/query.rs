//! The terms that a query is searched by.

use std::collections::BTreeSet;

use crewcore::base::terms::Language;

/// Each term costs a pass over the passages that have it.
const MAX_TERMS: usize = 500;

/// Without its commonest words, unless it has no others.
pub(crate) fn terms(query: &str, language: &Language) -> BTreeSet<String> {
    let is_common =
        |word: &str| stop_words::lookup(language.of_word(word)).is_some_and(|common| common.contains(&word));
    let mut all = language.terms(query, is_common);
    if all.is_empty() {
        all = language.terms(query, |_| false);
    }
    // A long task has its question at one end, and material in between.
    let mut terms = BTreeSet::new();
    for (first, last) in all.iter().zip(all.iter().rev()) {
        if terms.len() < MAX_TERMS {
            terms.extend([first.clone(), last.clone()]);
        }
    }
    terms
}
