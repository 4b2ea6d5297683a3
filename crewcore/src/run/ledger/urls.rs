//! URLs as people write them, within prose.

use std::ops::Range;

use lazy_regex::regex;
use percent_encoding::percent_decode_str;
use url::Url;

const MAX_URL_BYTES: usize = 8192;
const TRAILING: [char; 9] = ['.', ',', ';', ':', '!', '?', '*', '_', '\''];

/// What is left of a URL without the ways in which people vary one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct UrlKey {
    site: String,
    page: String,
}

impl UrlKey {
    pub fn of(url: &str) -> Option<Self> {
        let url = url.trim().replace("&amp;", "&").replace('\\', "");
        let url = Url::parse(&if url.contains("://") { url } else { format!("https://{url}") }).ok()?;
        let host = url.host_str().filter(|_| ["http", "https"].contains(&url.scheme()))?;
        let site = format!("{}:{}", host.trim_start_matches("www."), url.port().unwrap_or_default());
        let query = url.query().unwrap_or_default().split('&');
        let query: Vec<_> = query.filter(|pair| !pair.is_empty() && !pair.starts_with("utm_")).collect();
        let page = format!("{}?{}", url.path().trim_end_matches('/'), query.join("&"));
        // Some pages' names end in a full stop, which a reader cannot tell from the sentence's.
        Some(Self { site, page: percent_decode_str(&page).decode_utf8_lossy().trim_end_matches(TRAILING).to_owned() })
    }

    pub(super) fn is_beside(&self, other: &Self) -> bool {
        self.site == other.site
    }
}

/// `text`, if it is one URL of the web and nothing else.
pub(super) fn whole(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| text.len() <= MAX_URL_BYTES && regex!(r"(?i)^https?://\S+$").is_match(text))
}

/// Where the URLs in `text` are, including those that a reader would take for one although they have no scheme.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let start = regex!(r"(?i-u)https?://|\bwww\.[a-z0-9]|\b(?:[a-z0-9-]+\.)+(?:com|org|net|gov|edu|io|uk|cn|de)/\w");
    let mut found = Vec::new();
    let mut from = 0;
    while let Some(head) = start.find_at(text, from) {
        let rest = &text[head.start()..text.floor_char_boundary(head.start() + MAX_URL_BYTES)];
        let url = rest[..length(rest)].trim_end_matches(TRAILING);
        from = head.start() + url.len().max(1);
        found.extend((!url.ends_with("//")).then_some(head.start()..from));
    }
    found
}

/// A URL ends at a space, at punctuation that it cannot hold, or at a bracket that it did not open.
fn length(text: &str) -> usize {
    let mut depth = 0_usize;
    let ends = |character: char| match character {
        '(' | '[' => {
            depth += 1;
            false
        }
        ')' | ']' => depth.checked_sub(1).map(|less| depth = less).is_none(),
        '<' | '>' | '"' | '`' | '|' => true,
        _ => character.is_whitespace() || is_wide_punctuation(character),
    };
    let end = text.find(ends).unwrap_or(text.len());
    let end = regex!(r"[,;]https?://").find(&text[..end]).map_or(end, |next| next.start());
    // A mark such as [2] may follow with no space.
    regex!(r"(?:\[\^?[0-9]+\])+[.,;:]?$").find(&text[..end]).map_or(end, |mark| mark.start())
}

fn is_wide_punctuation(character: char) -> bool {
    !character.is_alphanumeric()
        && matches!(character, '«' | '»' | '\u{2014}'..='\u{206F}' | '\u{3000}'..='\u{303F}' | '\u{FF00}'..='\u{FF65}')
}

/// `url` without the words that run on from it in a script that writes no spaces.
pub(super) fn before_run_on(url: &str) -> Option<&str> {
    Some(&url[..url.find(crate::base::text::stands_alone)?]).filter(|start| !start.ends_with(['/', '=', '-', '_']))
}
