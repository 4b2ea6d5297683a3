//! Whether a setting's value is a secret, as far as its name and its spelling tell.
//!
//! A plain word that is taken for a secret is cut out of every file that an agent reads. A key that is taken for a
//! plain word is shown to a model and stored. So a value is plain only if every part of it reads as language.

use std::path::Path;

use url::Url;

/// A name that holds one of these suggests a secret.
const STEMS: [&str; 10] =
    ["key", "token", "secret", "pass", "auth", "cred", "bearer", "cookie", "signature", "mnemonic"];
/// These hold a stem by chance.
#[rustfmt::skip]
const INNOCENT_WORDS: [&str; 12] = [
    "author", "authors", "authority", "bypass", "credit", "credits", "keyboard", "keyword", "keywords", "passage",
    "passages", "tokenizer",
];
/// These are too short to look for within other words.
const SHORT_WORDS: [&str; 9] = ["dsn", "jwt", "otp", "pat", "pin", "pw", "pwd", "salt", "sig"];
/// How well-known services start their keys.
const KEY_PREFIXES: [&str; 10] = ["sk-", "sk_", "pk_", "rk_", "hf_", "ghp_", "github_pat_", "glpat-", "xox", "tvly-"];
const MAX_WORD_LETTERS: usize = 15;
/// Acronyms and the like, such as `http` or `s3`, of which a key cut into short pieces has many.
const MAX_ODD_WORDS: usize = 3;

pub fn name_suggests_a_secret(name: &str) -> bool {
    let mut words = name.split(|c: char| !c.is_alphanumeric()).flat_map(humps).map(str::to_lowercase);
    words.any(|word| {
        SHORT_WORDS.contains(&word.as_str())
            || (!INNOCENT_WORDS.contains(&word.as_str()) && STEMS.iter().any(|stem| word.contains(stem)))
    })
}

/// Whether an argument such as `--api-key` or `TOKEN=…` introduces a secret.
pub(crate) fn is_secret_flag(argument: &str) -> bool {
    let flag = argument.split('=').next().unwrap_or_default();
    let is_header = flag.to_lowercase().contains("header");
    (flag.starts_with('-') || argument.contains('=')) && (is_header || name_suggests_a_secret(flag))
}

/// Whether `value` is plain words or a path, such as `production`, `us-east-1` or `/srv/data`.
pub fn reads_as_plain(value: &str) -> bool {
    let value = value.trim();
    let has_key_prefix = KEY_PREFIXES.iter().any(|prefix| value.starts_with(prefix));
    is_a_path_here(value) || (!has_key_prefix && !carries_a_credential(value) && is_words(value))
}

/// A key in Base64 may start with `/`, but not with the name of a folder that exists.
fn is_a_path_here(value: &str) -> bool {
    let path = Path::new(value);
    let is_below_the_root = |folder: &&Path| folder.parent().is_some();
    path.is_absolute() && !value.contains(['?', '=']) && path.ancestors().filter(is_below_the_root).any(Path::exists)
}

/// As in `postgres://app:letmein@db`, `Password=letmein;` or `Bearer letmein`, whose words are all plain.
fn carries_a_credential(value: &str) -> bool {
    let names_before_a_value = value.split_inclusive(['=', ':']).filter(|part| part.ends_with(['=', ':']));
    let mut names = names_before_a_value.filter_map(|part| {
        part.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').rfind(|name| !name.is_empty())
    });
    let first_word = value.split_once(' ').map(|(word, _)| word.to_lowercase());
    Url::parse(value).is_ok_and(|url| url.password().is_some())
        || value.split_once('@').is_some_and(|(user, _)| user.contains(':') && !user.contains("://"))
        || names.any(name_suggests_a_secret)
        || matches!(first_word.as_deref(), Some("bearer" | "basic" | "token"))
}

fn is_words(value: &str) -> bool {
    let parts: Vec<_> = value.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()).collect();
    // Licence keys and app passwords come in groups of one length.
    let is_in_groups = parts.len() >= 4 && parts.iter().all(|part| part.len() == parts[0].len() && part.len() >= 4);
    let has_symbols = value.contains(['!', '#', '$', '%', '^', '+', '`', '|']);
    let odd: Vec<_> = parts.iter().filter(|part| !is_a_word(part) && !is_a_number(part)).collect();
    !is_in_groups && !has_symbols && odd.len() <= MAX_ODD_WORDS && odd.into_iter().all(|part| is_an_acronym(part))
}

/// A port, a year or a part of a version.
fn is_a_number(part: &str) -> bool {
    part.len() <= 5 && part.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_an_acronym(part: &str) -> bool {
    let is_one_case = part == part.to_lowercase() || part == part.to_uppercase();
    part.len() <= 3
        || (part.len() <= 5 && is_one_case && !part.trim_end_matches(char::is_numeric).contains(char::is_numeric))
}

/// One word, or several in camel case, with at most two digits after it.
fn is_a_word(part: &str) -> bool {
    let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
    if part.len() - letters.len() > 2 || letters.contains(|c: char| c.is_ascii_digit()) {
        return false;
    }
    // Keys are written in ASCII.
    !letters.is_ascii() || (!letters.is_empty() && humps(letters).into_iter().all(can_be_spoken))
}

fn can_be_spoken(word: &str) -> bool {
    const ONE_SOUND: [&str; 10] = ["th", "sh", "ch", "ph", "gh", "ng", "ck", "st", "ql", "ll"];
    let is_vowel = |letter: char| "aeiouy".contains(letter);
    let sounds = ONE_SOUND.iter().fold(word.to_lowercase(), |sounds, pair| sounds.replace(pair, "c"));
    let vowels = sounds.chars().filter(|letter| is_vowel(*letter)).count();
    (3..=MAX_WORD_LETTERS).contains(&word.len())
        && vowels * 5 >= sounds.len()
        && sounds.split(is_vowel).all(|consonants| consonants.len() <= 3)
}

/// `apiKey` has the humps `api` and `Key`.
fn humps(word: &str) -> Vec<&str> {
    let mut humps = Vec::new();
    let mut start = 0;
    for ((_, before), (at, letter)) in word.char_indices().zip(word.char_indices().skip(1)) {
        if before.is_lowercase() && letter.is_uppercase() {
            humps.push(&word[start..at]);
            start = at;
        }
    }
    humps.push(&word[start..]);
    humps
}
