//! The pages that a result names, as search and scraping servers write them: JSON, or labelled lines.

use lazy_regex::{regex, regex_captures};
use serde_json::{Map, Value};

use super::urls;
use crate::values::tools::ToolResult;

const URL_FIELDS: [&str; 5] = ["url", "link", "href", "uri", "sourceurl"];
/// Fields that may hold a page's text, each with the length below which it is only a snippet.
const TEXT_FIELDS: [(&str, usize); 8] = [
    ("rawcontent", 0),
    ("markdown", 0),
    ("fulltext", 0),
    ("pagecontent", 0),
    ("html", 0),
    ("text", 200),
    ("content", 500),
    ("body", 500),
];
const SNIPPET_FIELDS: [&str; 4] = ["snippet", "highlights", "description", "summary"];

#[derive(Default)]
pub(super) struct Listing {
    pub url: String,
    pub title: Option<String>,
    pub text: String,
    pub text_is: Text,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Text {
    #[default]
    Snippet,
    /// Short enough to be a snippet, unless the page was asked for.
    Short,
    Whole,
}

/// The entries of a result that has a structure.
pub(super) fn structured(result: &ToolResult) -> Vec<Listing> {
    let mut found = Vec::new();
    result.json().into_iter().for_each(|json| in_json(json, &mut found));
    if found.is_empty() {
        let start = regex!(r"(?m)^\s*[\[{]").find(result.text()).map_or(0, |start| start.start());
        let values = serde_json::Deserializer::from_str(&result.text()[start..]).into_iter();
        values.map_while(Result::ok).for_each(|json| in_json(&json, &mut found));
    }
    if found.is_empty() { labelled(result.text()).iter().filter_map(listing).collect() } else { found }
}

/// Every URL in plain text, with the text of its link for a title.
pub(super) fn mentioned(text: &str) -> Vec<Listing> {
    let mention = |place: std::ops::Range<usize>| {
        let before = &text[text.floor_char_boundary(place.start.saturating_sub(300))..place.start];
        let title = before.strip_suffix("](").and_then(|link| Some(link.rsplit_once('[')?.1.to_owned()));
        Some(Listing { url: urls::whole(&text[place])?.to_owned(), title, ..Listing::default() })
    };
    urls::find(text).into_iter().filter_map(mention).collect()
}

fn in_json(json: &Value, found: &mut Vec<Listing>) {
    match json {
        Value::Array(items) => items.iter().for_each(|item| in_json(item, found)),
        Value::Object(fields) => {
            found.extend(listing(fields));
            fields.values().for_each(|field| in_json(field, found));
        }
        _ => {}
    }
}

fn listing(fields: &Map<String, Value>) -> Option<Listing> {
    let metadata = fields.get("metadata").and_then(Value::as_object);
    let field = |wanted: &str| {
        let is_wanted = |name: &str| name.replace(['_', ' '], "").eq_ignore_ascii_case(wanted);
        let mut fields = fields.iter().chain(metadata.into_iter().flatten());
        fields.find(|(name, _)| is_wanted(name))?.1.as_str().map(str::trim).filter(|text| !text.is_empty())
    };
    let url = URL_FIELDS.iter().find_map(|name| urls::whole(field(name)?))?.to_owned();
    let page = TEXT_FIELDS.iter().find_map(|(name, least)| {
        field(name).map(|text| (text, if text.chars().count() < *least { Text::Short } else { Text::Whole }))
    });
    let snippet = || Some((SNIPPET_FIELDS.iter().find_map(|name| field(name))?, Text::Snippet));
    let (text, text_is) = page.or_else(snippet).unwrap_or_default();
    Some(Listing { url, title: field("title").map(str::to_owned), text: text.to_owned(), text_is })
}

/// Blocks of `Label: value` lines, each around one `URL:`. Text with no label is the block's `content`.
fn labelled(text: &str) -> Vec<Map<String, Value>> {
    let mut blocks = Vec::<Map<String, Value>>::new();
    let mut open = String::from("content");
    let mut lines = text.lines().peekable();
    let mut title = None;
    while let Some(line) = lines.next() {
        let label = regex_captures!(
            r"(?i)^[\s*-]*(title|url|link|text|content|raw content|markdown|snippet|highlights|description|summary)\**:\**\s*(.*)",
            line
        );
        let precedes_url = lines.peek().is_some_and(|next| regex!(r"(?i)^[\s*-]*(url|link)\**:").is_match(next));
        match label.map(|(_, label, value)| (label.to_lowercase(), value)) {
            Some((label, value)) if label == "title" => title = Some(value),
            Some((label, value)) if URL_FIELDS.contains(&label.as_str()) => {
                blocks.push(Map::from_iter([
                    ("url".to_owned(), value.into()),
                    ("title".to_owned(), title.take().into()),
                ]));
                open = "content".to_owned();
            }
            None if precedes_url && line.starts_with('#') => title = Some(line.trim_start_matches('#')),
            label => {
                let value = label.map_or(line, |(label, value)| {
                    open = label;
                    value
                });
                if let Some(Value::String(text)) =
                    blocks.last_mut().map(|block| block.entry(&open).or_insert("".into()))
                {
                    text.extend([value, "\n"]);
                }
            }
        }
    }
    blocks
}
