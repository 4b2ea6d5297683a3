//! Which name a guard was meant for, when it matches none.

use strsim::damerau_levenshtein;

use super::text::head;

/// Longer names are compared by their start, which bounds the time that it takes.
const MAX_CHARS: usize = 100;

/// Whether `written`, a name or a glob, is probably `name` misspelt, reordered, cut short or given a wrong prefix.
pub fn probably_means(written: &str, name: &str) -> bool {
    let written_words = words(written);
    let name_words = words(name);
    if written_words.is_empty() || name_words.is_empty() {
        return false;
    }
    if written.contains(['*', '?']) {
        return written.split(['*', '?']).all(|piece| is_nearly_within(&words(piece).concat(), &name_words.concat()));
    }
    let has_all = |some: &[String], others: &[String]| some.iter().all(|word| others.contains(word));
    is_misspelling(written, name) || has_all(&written_words, &name_words) || has_all(&name_words, &written_words)
}

/// Whether two names differ only in case, separators and a few letters.
pub fn is_misspelling(written: &str, name: &str) -> bool {
    let written = words(written).concat();
    let allowed_edits = match written.chars().count() {
        0..=3 => 0,
        4..=7 => 1,
        _ => 2,
    };
    damerau_levenshtein(&written, &words(name).concat()) <= allowed_edits
}

fn is_nearly_within(piece: &str, name: &str) -> bool {
    let letters: Vec<_> = name.chars().collect();
    let length = piece.chars().count();
    let is_near = |window: &[char]| damerau_levenshtein(piece, &String::from_iter(window)) <= 1;
    name.contains(piece) || (length >= 4 && (length - 1..=length + 1).any(|size| letters.windows(size).any(is_near)))
}

fn words(name: &str) -> Vec<String> {
    let words = head(name, MAX_CHARS).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}
