//! JSON as models and servers really write it.
//!
//! A `Value` would round an integer that is past 64 bits, so we hold one as `{"$integer": "DIGITS"}` and write it out
//! as a number again. serde_json's `arbitrary_precision` is no way out: it would change how numbers are read in the
//! whole of a user's program.

use std::borrow::Cow;

use lazy_regex::{Captures, regex};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Number, Value, json};

/// How deep an input, an answer, a result or a call's arguments may nest. Many readers of JSON stop at 128 levels, and
/// our own fields need some of those.
pub const MAX_DEPTH: usize = 100;
/// The first release stored values of up to 128 levels.
const MAX_STORED_DEPTH: usize = 160;
const LONG_INTEGER: &str = "$integer";
/// Every integer with fewer digits fits in 64 bits.
const FEWEST_DIGITS: usize = 19;

/// Reads JSON, and keeps every digit of its integers.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    let rounded = serde_json::from_str(text)?;
    if !text.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= FEWEST_DIGITS) {
        return Ok(rounded);
    }
    let strings_and_numbers = regex!(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#);
    let exact = strings_and_numbers.replace_all(text, |token: &Captures| {
        integer(&token[0]).map_or_else(|| token[0].to_owned(), |integer| integer.to_string())
    });
    serde_json::from_str(&exact)
}

/// Reads what we stored. It may nest deeper than serde_json allows, because our own fields wrap the user's values.
pub fn parse_stored<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_str(text);
    if nesting_of_text(text) <= MAX_STORED_DEPTH {
        reader.disable_recursion_limit();
    }
    let value = T::deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

fn nesting_of_text(text: &str) -> usize {
    let mut deepest = 0;
    let mut depth = 0_usize;
    let mut is_in_string = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// Whether `value` nests deeper than [`MAX_DEPTH`].
pub fn is_too_deep(value: &Value) -> bool {
    fn is_deeper(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels == 0 || items.iter().any(|item| is_deeper(item, levels - 1)),
            Value::Object(fields) => levels == 0 || fields.values().any(|field| is_deeper(field, levels - 1)),
            _ => false,
        }
    }
    is_deeper(value, MAX_DEPTH)
}

/// [`parse`], for an object.
pub fn parse_object(text: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_value(parse(text)?)
}

/// The integer that `text` spells as JSON does, however long it is.
pub fn integer(text: &str) -> Option<Value> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_well_formed = digits == "0" || (digits.starts_with(|first| first != '0') && is_all_digits(digits));
    if !is_well_formed {
        return None;
    }
    let short = text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<u64>().map(Value::from));
    Some(short.unwrap_or_else(|_| json!({ LONG_INTEGER: text })))
}

fn is_all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits of an integer that is past 64 bits.
pub fn long_integer(value: &Value) -> Option<&str> {
    let digits = value.as_object().filter(|fields| fields.len() == 1)?.get(LONG_INTEGER)?.as_str()?;
    integer(digits).is_some_and(|integer| integer.is_object()).then_some(digits)
}

/// Written JSON, with its long integers as numbers again.
pub fn with_plain_integers(text: String) -> String {
    if !text.contains(LONG_INTEGER) {
        return text;
    }
    regex!(r#"\{\s*"\$integer":\s*"(-?[1-9][0-9]{18,})"\s*\}"#).replace_all(&text, "$1").into_owned()
}

/// The same for a request's body, which is large and seldom has any.
pub fn bytes_with_plain_integers(json: Vec<u8>) -> Vec<u8> {
    match memchr::memmem::find(&json, LONG_INTEGER.as_bytes()) {
        Some(_) => with_plain_integers(String::from_utf8_lossy(&json).into_owned()).into_bytes(),
        None => json,
    }
}

pub fn to_text(value: &impl Serialize) -> String {
    with_plain_integers(serde_json::to_string(value).unwrap_or_default())
}

/// `value` for a reader that knows only floats, such as a schema's validator.
pub fn rounded(value: &Value) -> Value {
    match (long_integer(value), value) {
        (Some(digits), _) => digits.parse::<Number>().map_or(Value::Null, Value::Number),
        (None, Value::Array(items)) => items.iter().map(rounded).collect(),
        (None, Value::Object(fields)) => fields.iter().map(|(name, field)| (name, rounded(field))).collect(),
        (None, scalar) => scalar.clone(),
    }
}

/// JSON with U+FFFD for each escape that is half a character, as JavaScript leaves one when it cuts a string.
pub fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    if !text.contains("\\ud") && !text.contains("\\uD") {
        return text.into();
    }
    let escapes = regex!(r"(?i-u)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\\\");
    escapes.replace_all(text, |escape: &Captures| match escape.get(1) {
        Some(_) => "\\ufffd".to_owned(),
        None => escape[0].to_owned(),
    })
}
