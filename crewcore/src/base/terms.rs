//! The terms by which a text is found, in any script.

use std::borrow::Cow;

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use lazy_regex::{regex, regex_replace_all};
use rust_stemmers::{Algorithm, Stemmer};

use crate::base::text::{head, stands_alone};

/// A longer run of letters is data, and nobody searches for its end.
const MAX_TERM_CHARS: usize = 64;

#[rustfmt::skip]
const STEMMED: [(&str, &str, Algorithm); 18] = [
    ("ar", "arabic", Algorithm::Arabic), ("da", "danish", Algorithm::Danish), ("de", "german", Algorithm::German),
    ("el", "greek", Algorithm::Greek), ("en", "english", Algorithm::English), ("es", "spanish", Algorithm::Spanish),
    ("fi", "finnish", Algorithm::Finnish), ("fr", "french", Algorithm::French), ("hu", "hungarian", Algorithm::Hungarian),
    ("it", "italian", Algorithm::Italian), ("nl", "dutch", Algorithm::Dutch), ("no", "norwegian", Algorithm::Norwegian),
    ("pt", "portuguese", Algorithm::Portuguese), ("ro", "romanian", Algorithm::Romanian),
    ("ru", "russian", Algorithm::Russian), ("sv", "swedish", Algorithm::Swedish), ("ta", "tamil", Algorithm::Tamil),
    ("tr", "turkish", Algorithm::Turkish),
];

/// A language, by its ISO 639 code.
#[derive(Debug, Clone, PartialEq)]
pub struct Language(String);

impl Default for Language {
    fn default() -> Self {
        Self("en".to_owned())
    }
}

impl Language {
    /// From a code such as `de` or `pt-BR`, or from the English name of one that has a stemmer.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let named = STEMMED.iter().find(|(_, name, _)| *name == text).map(|(code, ..)| *code);
        let code = named.unwrap_or_else(|| text.split(['-', '_']).next().unwrap_or_default());
        let code = if ["nb", "nn"].contains(&code) { "no" } else { code };
        ((2..=3).contains(&code.len()) && code.bytes().all(|byte| byte.is_ascii_lowercase())).then(|| Self(code.into()))
    }

    pub fn code(&self) -> &str {
        &self.0
    }

    /// The code of the language that `word` is taken to be in. A script with one stemmer needs no setting.
    pub fn of_word(&self, word: &str) -> &str {
        match word.chars().next().unwrap_or_default() {
            '\u{370}'..='\u{3FF}' => "el",
            '\u{400}'..='\u{4FF}' => "ru",
            '\u{600}'..='\u{6FF}' => "ar",
            '\u{B80}'..='\u{BFF}' => "ta",
            _ if ["ar", "el", "ja", "ko", "ru", "ta", "th", "zh"].contains(&self.code()) => "en",
            _ => self.code(),
        }
    }

    /// The terms of `text`, in order, but for those of the words that `is_skipped`.
    pub fn terms(&self, text: &str, is_skipped: impl Fn(&str) -> bool) -> Vec<String> {
        let mut text = normalized(text).into_owned();
        if self.code() == "tr" {
            text = text.replace('I', "ı").replace('İ', "i");
        }
        let text = text.to_lowercase();
        // A hyphen at the end of a line may or may not be part of the word, so both readings count.
        let broken = regex!(r"(\p{L}+)-[ \t]*\n\s*(\p{L}+)");
        let joined = text.contains("-\n") || text.contains("- \n");
        let joined = joined.then(|| broken.captures_iter(&text).map(|halves| format!("{}{}", &halves[1], &halves[2])));
        let joined: Vec<_> = joined.into_iter().flatten().collect();
        let mut terms = Vec::new();
        for word in words(&text).chain(joined.iter().map(String::as_str)) {
            if word.starts_with(stands_alone) {
                terms.extend(bigrams(word));
            } else if !is_skipped(word) {
                terms.extend(Some(self.stem(head(word, MAX_TERM_CHARS))).filter(|stem| !stem.is_empty()));
            }
        }
        terms
    }

    /// Without accents and vowel points, which people leave out when they search.
    fn stem(&self, word: &str) -> String {
        let stemmer = STEMMED.iter().find(|(code, ..)| *code == self.of_word(word));
        let stem = stemmer.map_or(word.into(), |(.., algorithm)| Stemmer::create(*algorithm).stem(word));
        if stem.is_ascii() {
            return stem.into_owned();
        }
        let is_optional =
            |c: char| matches!(c, '\u{300}'..='\u{36F}' | '\u{591}'..='\u{5C7}' | '\u{640}' | '\u{64B}'..='\u{65F}');
        DecomposingNormalizerBorrowed::new_nfd().normalize(&stem).replace(is_optional, "")
    }
}

/// With ligatures and wide letters spelt plainly, and without the marks that only say where a line may break.
pub fn normalized(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let visible = regex_replace_all!(r"[\u{AD}\u{200C}\u{200D}\u{2060}\u{FE0F}]", text, "");
    ComposingNormalizerBorrowed::new_nfkc().normalize(&visible).into_owned().into()
}

/// Runs of letters, digits and their marks, parted where a script without spaces begins or ends.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_in_a_word =
        |c: char| c.is_alphanumeric() || (!c.is_ascii() && regex!(r"\p{M}").is_match(c.encode_utf8(&mut [0; 4])));
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.find(is_in_a_word)?..];
        let is_unspaced = rest.starts_with(stands_alone);
        let end = rest.find(|c: char| !is_in_a_word(c) || stands_alone(c) != is_unspaced).unwrap_or(rest.len());
        let word;
        (word, rest) = rest.split_at(end);
        Some(word)
    })
}

/// Each pair of neighbours. A Chinese character or a Korean syllable can be a word, so it is a term alone too.
fn bigrams(run: &str) -> Vec<String> {
    let characters: Vec<_> = run.chars().collect();
    let alone = characters.iter().filter(|character| characters.len() == 1 || **character >= '\u{3400}');
    characters.windows(2).map(String::from_iter).chain(alone.map(char::to_string)).collect()
}
