//! What one tool call shows about sources.

use std::collections::BTreeMap;

use lazy_regex::{regex, regex_captures};
use serde_json::Value;

use super::listings::{self, Listing, Text};
use super::{SourceRecord, SourceStatus, UrlKey, urls, worth};
use crate::base::text::{excerpt, head};
use crate::values::model::ToolCall;
use crate::values::tools::ToolResult;

const MAX_IN_A_RESULT: usize = 1000;
const RECEIPT_BYTES: usize = 500;

pub struct Sighting {
    pub record: SourceRecord,
    /// The page, or its snippet.
    pub text: String,
}

/// `tool` is the source's own name for the tool that `call` names.
pub fn sightings(tool: &str, call: &ToolCall, result: &ToolResult) -> Vec<Sighting> {
    let mut asked = BTreeMap::new();
    // To search for a URL is not to read it.
    if has_url(&call.arguments) && !regex!(r"(?i)(^|[^a-z])search").is_match(tool) {
        asked_for(&call.arguments, &mut asked);
    }
    let failed = |url: &str, reason: &str| {
        let listing = Listing { url: url.to_owned(), ..Listing::default() };
        Sighting::new(call, listing, SourceStatus::Failed, Some(excerpt(reason, 200)))
    };
    if result.is_error() {
        return asked.values().map(|url| failed(url, result.text())).collect();
    }
    if asked.is_empty() && !result.text().contains(":/") && !result.json().is_some_and(has_url) {
        return Vec::new();
    }
    let is_one_page = asked.len() == 1 && result.text().starts_with("Contents of ");
    let mut listings = if is_one_page { Vec::new() } else { listings::structured(result) };
    let is_asked = |listing: &Listing| UrlKey::of(&listing.url).is_some_and(|key| asked.contains_key(&key));
    let has_its_text = |listing: &Listing| is_asked(listing) && listing.text_is != Text::Snippet;
    match asked.values().collect::<Vec<_>>().as_slice() {
        // A tool that acts on a page answers with a receipt, unless it also shows the page.
        [url]
            if result.text().len() < RECEIPT_BYTES
                && regex!(r"(?i)goto|navigate|click|screenshot|save|bookmark|create|post|send").is_match(tool) =>
        {
            return vec![failed(url, "the tool gave none of its text")];
        }
        [url] if !listings.iter().any(has_its_text) => return vec![page(call, url, result.text())],
        [] if listings.is_empty() => listings = listings::mentioned(result.text()),
        _ => {}
    }

    let mut unanswered = asked.clone();
    let sight = |listing: Listing| {
        let key = UrlKey::of(&listing.url)?;
        let was_asked = has_its_text(&listing) && unanswered.remove(&key).is_some();
        // A crawl returns the pages beside the one it was given. Any other is one that a page only claims to hold.
        let is_carried =
            listing.text_is == Text::Whole && (asked.is_empty() || asked.keys().any(|url| url.is_beside(&key)));
        Some(match was_asked || is_carried {
            true => Sighting::judged(call, listing),
            false => Sighting::new(call, listing, SourceStatus::Listed, None),
        })
    };
    let mut sightings: Vec<_> = listings.into_iter().take(MAX_IN_A_RESULT).filter_map(sight).collect();
    sightings.extend(unanswered.values().map(|url| failed(url, "the result holds no text for it")));
    sightings
}

fn has_url(json: &Value) -> bool {
    match json {
        Value::String(text) => text.contains(":/"),
        Value::Array(items) => items.iter().any(has_url),
        Value::Object(fields) => fields.values().any(has_url),
        _ => false,
    }
}

fn asked_for<'a>(arguments: &'a Value, asked: &mut BTreeMap<UrlKey, &'a str>) {
    match arguments {
        Value::String(text) => {
            let url = urls::whole(text).filter(|_| asked.len() < MAX_IN_A_RESULT);
            asked.extend(url.and_then(|url| Some((UrlKey::of(url)?, url))));
        }
        Value::Array(items) => items.iter().for_each(|item| asked_for(item, asked)),
        Value::Object(fields) => (fields.iter())
            .filter(|(name, _)| {
                !regex!(r"(?i)^q$|quer|keyword|text|prompt|message|content|refer|proxy|hook").is_match(name)
            })
            .for_each(|(_, field)| asked_for(field, asked)),
        _ => {}
    }
}

/// A result that is wholly the page at `url`.
fn page(call: &ToolCall, url: &str, text: &str) -> Sighting {
    let header = regex_captures!(r"^Contents of (\S+):\n", text);
    let text = &text[header.map_or(0, |(header, _)| header.len())..];
    let title = regex!(r"(?im)^(?:# |Title: )(.+)$|<title[^<>]*>([^<]+)").captures(head(text, 5000));
    let title = title.and_then(|title| Some(title.get(1).or(title.get(2))?.as_str().to_owned()));
    let mut sighting =
        Sighting::judged(call, Listing { url: url.to_owned(), title, text: text.to_owned(), text_is: Text::Whole });
    let end = header.and_then(|(_, end)| urls::whole(end)).filter(|end| UrlKey::of(end) != UrlKey::of(url));
    sighting.record.final_url = end.map(str::to_owned);
    sighting
}

impl Sighting {
    fn judged(call: &ToolCall, listing: Listing) -> Self {
        match worth::flaw(&listing.text) {
            Some(flaw) => Self::new(call, listing, SourceStatus::Failed, Some(format!("it gave {flaw}"))),
            None => Self::new(call, listing, SourceStatus::Read, None),
        }
    }

    fn new(call: &ToolCall, listing: Listing, status: SourceStatus, reason: Option<String>) -> Self {
        let Listing { url, title, text, .. } = listing;
        let title = title.map(|title| excerpt(&title, 300));
        let size = text.chars().count();
        let tool = call.name.clone();
        let read = status == SourceStatus::Read;
        Self { record: SourceRecord { url, final_url: None, title, tool, size, read, status, reason }, text }
    }
}
