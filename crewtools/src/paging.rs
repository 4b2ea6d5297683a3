//! Long text in parts. Lengths count characters.

use crewcore::base::text::head;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// `length` characters of `text` from `start`, and a note on how to go on if there are more.
pub(crate) fn part(text: &str, start: usize, length: usize) -> Result<String, String> {
    let total = text.chars().count();
    if length == 0 {
        return Err("max_length must be 1 or more.".to_owned());
    }
    if start > 0 && start >= total {
        return Err(format!("There is nothing more: the text has only {total} characters."));
    }
    let shown = head(&text[head(text, start).len()..], length);
    let end = start.saturating_add(length);
    Ok(match end < total {
        true => {
            format!("{shown}\n\n[Cut at character {end} of {total}. To read on, call again with start_index {end}.]")
        }
        false => shown.to_owned(),
    })
}

/// Reads a count as models write one: `5000`, `5000.0` or `"5000"`.
pub(crate) fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    let count = number.filter(|number| *number >= 0.0 && number.fract() == 0.0);
    count.map(|count| count as usize).ok_or_else(|| serde::de::Error::custom("expected a whole number, 0 or more"))
}
