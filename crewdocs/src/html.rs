//! A page's main content, as Markdown.

use dom_query::{Document, Selection};
use dom_smoothie::{Config, Readability};
use encoding_rs::Encoding;
use htmd::HtmlToMarkdown;
use htmd::options::{BulletListMarker, Options};
use url::Url;

use crate::IsAbandoned;

/// Parsing takes time that grows with the square of the depth. Browsers flatten a page at half of this.
const MAX_DEPTH: usize = 1024;
/// Each level of a list or a quotation adds to the start of every line within it.
const MAX_INDENTS: usize = 64;
const NEVER_CONTENT: &str = "script, style, template, svg, iframe, img[src^='data:']";
const SURROUNDINGS: &str = "nav, aside, footer, noscript, [hidden], [role=navigation]";
/// Elements that need no closing tag.
#[rustfmt::skip]
const SELF_CLOSING: &[&str] = &[
    "area", "base", "br", "col", "dd", "dt", "embed", "hr", "img", "input", "li", "link", "meta", "option", "p", "source",
    "td", "th", "tr", "track", "wbr",
];

pub fn declared_encoding(page: &[u8]) -> Option<&'static Encoding> {
    let head = Document::from(&*String::from_utf8_lossy(&page[..page.len().min(4096)]));
    let in_content =
        || Some(head.select("meta[http-equiv][content*='charset=' i]").attr("content")?.rsplit('=').next()?.to_owned());
    let label = head.select("meta[charset]").attr("charset").map(|label| label.to_string()).or_else(in_content)?;
    // A page that could be read this far as ASCII is not UTF-16, whatever it says.
    Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
}

/// `url` is where it was fetched from. Run it [`contained`](crate::contained).
pub fn to_markdown(html: &str, url: Option<&Url>, is_abandoned: IsAbandoned<'_>) -> Result<String, String> {
    if nests_too_deeply(html) {
        let fix = if url.is_some() { "; fetch it with raw set to true" } else { "" };
        return Err(format!(
            "its HTML nests more than {MAX_DEPTH} levels deep, or its lists and quotations more than {MAX_INDENTS}{fix}"
        ));
    }
    let go_on = || if is_abandoned() { Err("nobody waits for it any more".to_owned()) } else { Ok(()) };
    let page = Document::from(html);
    page.select(NEVER_CONTENT).remove();
    match url {
        Some(url) => make_links_absolute(&page, url, html.len()),
        // A file's links lead nowhere, and would be searched as if they were its words.
        None => {
            page.select("img").remove();
            page.select("body").strip_elements(&["a"]);
        }
    }
    go_on()?;
    let title = page.select("head title").text().split_whitespace().collect::<Vec<_>>().join(" ");
    let config = Config { keep_classes: true, ..Config::default() };
    // A file was chosen by a person, who would miss any part that is judged not to be its article.
    let reader = url.and_then(|_| Readability::with_document(page.clone(), None, Some(config)).ok());
    let article = reader.and_then(|mut reader| reader.parse().ok());

    go_on()?;
    page.select(SURROUNDINGS).remove();
    let body = page.select("body");
    // A list or a table is often no article, and what is picked as one is then a sliver of the page.
    let in_all = letters(&body.text());
    let in_tables = letters(&body.select("table:has(th):not(:has(table))").text());
    let article = article.filter(|article| {
        letters(&article.text_content) * 4 >= in_all && (in_tables * 2 < in_all || article.content.contains("<th"))
    });
    let (title, content) = match article {
        Some(article) => (article.title, article.content),
        None => (title, body.inner_html()),
    };
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let converter =
        HtmlToMarkdown::builder().options(options).add_handler(vec!["table"], crate::html_table::convert).build();
    let markdown = converter.convert(&*content).map_err(|error| error.to_string())?;
    match markdown.trim() {
        "" => Err("the page has no text, and may need JavaScript".to_owned()),
        text if title.is_empty()
            || text.lines().next().is_some_and(|line| line.starts_with('#') && line.contains(&title)) =>
        {
            Ok(text.to_owned())
        }
        text => Ok(format!("# {title}\n\n{text}")),
    }
}

/// A long base would be repeated in every link, so past a few times the page's size the rest stay as they are.
fn make_links_absolute(page: &Document, url: &Url, page_bytes: usize) {
    let mut bytes_left = page_bytes * 4 + (1 << 20);
    let base =
        page.select("base[href]").attr("href").and_then(|base| url.join(&base).ok()).unwrap_or_else(|| url.clone());
    let resolve = |element: &Selection<'_>, attribute| {
        base.join(&element.attr(attribute)?).ok().filter(|link| link.scheme() != "javascript")
    };
    for (selector, attribute) in [("a[href]", "href"), ("img[src]", "src")] {
        for element in page.select(selector).iter() {
            match resolve(&element, attribute) {
                Some(link) if link.as_str().len() > bytes_left => return,
                Some(link) => {
                    bytes_left -= link.as_str().len();
                    element.set_attr(attribute, link.as_str());
                }
                None => element.remove_attr(attribute),
            }
        }
    }
}

fn letters(text: &str) -> usize {
    text.chars().filter(|c| !c.is_whitespace()).count()
}

/// An estimate from the tags alone, since the point is to know before parsing.
fn nests_too_deeply(html: &str) -> bool {
    let mut open: Vec<&str> = Vec::new();
    html.split('<').skip(1).any(|tag| {
        let rest = tag.strip_prefix('/').unwrap_or(tag);
        let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next().unwrap_or_default();
        let is_named = |other: &&str| other.eq_ignore_ascii_case(name);
        // `i<n;` in a script is no tag, and SVG closes its many shapes with a slash.
        let is_a_tag = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && rest[name.len()..].starts_with(['>', ' ', '\n', '\r', '\t']);
        let closes_itself =
            SELF_CLOSING.iter().any(is_named) || rest.split('>').next().is_some_and(|inside| inside.ends_with('/'));
        if tag.starts_with('/') {
            open.truncate(open.iter().rposition(is_named).unwrap_or(open.len()));
        } else if is_a_tag && !closes_itself {
            open.push(name);
            let is_indenting =
                |name: &&&str| ["blockquote", "ol", "ul"].iter().any(|tag| tag.eq_ignore_ascii_case(name));
            if is_indenting(&&name) && open.iter().filter(is_indenting).count() > MAX_INDENTS {
                return true;
            }
        }
        open.len() > MAX_DEPTH
    })
}
