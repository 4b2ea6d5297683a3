//! Finding the JSON in an answer that should be nothing else.

use serde_json::{Deserializer, Value};

use crate::base::json;
use crate::base::text::unfenced;

/// Each try may read to the end of the text, so their number is bounded.
const MAX_TRIES: usize = 16;

/// The JSON that is the whole of `text`, or the longest object or list in it, with its own spelling.
pub fn json_in(text: &str) -> Result<(&str, Value), String> {
    let whole = unfenced(text);
    let mut fault = match json::parse(whole) {
        Ok(value) => return Ok((whole, value)),
        Err(error) => error,
    };
    let mut longest: Option<(&str, Value)> = None;
    let mut rest = text;
    for _ in 0..MAX_TRIES {
        let Some(start) = rest.find(['{', '[']) else { break };
        rest = &rest[start..];
        let mut values = Deserializer::from_str(rest).into_iter();
        let length = match values.next() {
            Some(Ok(value)) => {
                let spelling = &rest[..values.byte_offset()];
                if longest.as_ref().is_none_or(|(longest, _)| spelling.len() > longest.len()) {
                    longest = Some((spelling, json::parse(spelling).unwrap_or(value)));
                }
                spelling.len()
            }
            // A part of a broken answer must not pass for the answer.
            Some(Err(error)) if starts_like_json(rest) => {
                fault = error;
                longest = None;
                break;
            }
            _ => 1,
        };
        rest = &rest[length..];
    }
    longest.ok_or_else(|| format!("it is not JSON ({fault})"))
}

fn starts_like_json(text: &str) -> bool {
    text[1..].trim_start().starts_with(['"', '{', '['])
}
