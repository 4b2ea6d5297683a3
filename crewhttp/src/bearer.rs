//! Checking the token that a caller of one of our servers sends.

use reqwest::header::{AUTHORIZATION, HeaderMap};
use subtle::ConstantTimeEq;

/// The time that it takes tells nothing of how much of the token was right.
pub fn has_bearer(headers: &HeaderMap, token: &str) -> bool {
    let offered = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let offered = offered.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    token.as_bytes().ct_eq(offered.map_or("", |(_, token)| token.trim()).as_bytes()).into()
}
