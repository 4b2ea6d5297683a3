//! Cutting a document at its headings, and then at paragraphs and sentences.

use crewcore::base::text::{excerpt, head, split, stands_alone};
use crewcore::spec::KnowledgeSource;
use crewdocs::Document;

/// About what a small embedder reads at once.
pub(crate) const PASSAGE_CHARS: usize = 800;
/// The same, for a script in which each character is about a token.
const UNSPACED_PASSAGE_CHARS: usize = 240;
const HEADING_CHARS: usize = 200;

/// A heading's level and words.
type Heading = (usize, String);

/// Some text of one page, under one heading.
pub(crate) struct Section<'a> {
    pub page: Option<u32>,
    /// With those above it, outermost first.
    pub heading: Option<String>,
    pub passages: Vec<&'a str>,
}

pub(crate) fn cut<E>(
    document: &Document,
    source: &KnowledgeSource,
    mut take: impl FnMut(Section<'_>) -> Result<(), E>,
) -> Result<(), E> {
    for part in &document.parts {
        let sections = if document.is_markdown { sections(&part.text) } else { vec![(None, part.text.as_str())] };
        let mut above: Vec<&Heading> = Vec::new();
        for (position, (heading, body)) in sections.iter().enumerate() {
            let mut body = body.trim();
            if let Some(heading @ (level, words)) = heading {
                above.retain(|(outer, _)| outer < level);
                above.push(heading);
                // A heading with nothing at all beneath it would never be found.
                let has_subsection = matches!(sections.get(position + 1), Some((Some((next, _)), _)) if next > level);
                body = if body.is_empty() && !has_subsection { words } else { body };
            }
            let path: Vec<_> = above.iter().map(|(_, words)| excerpt(words, HEADING_CHARS)).collect();
            let heading = (!path.is_empty()).then(|| path.join(" > "));
            take(Section { page: part.page, heading, passages: pieces(body, source).collect() })?;
        }
    }
    Ok(())
}

/// Each heading with the text up to the next. A `#` within a block of code is none.
fn sections(markdown: &str) -> Vec<(Option<Heading>, &str)> {
    let mut sections = Vec::new();
    let (mut heading, mut start, mut end) = (None, 0, 0);
    let mut is_in_code = false;
    for line in markdown.split_inclusive('\n') {
        is_in_code ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        let words = line.trim_start_matches('#');
        let level = line.len() - words.len();
        if !is_in_code && (1..=6).contains(&level) && words.starts_with(' ') && !words.trim().is_empty() {
            sections.push((heading.replace((level, words.trim().to_owned())), &markdown[start..end]));
            start = end + line.len();
        }
        end += line.len();
    }
    sections.push((heading, &markdown[start..]));
    sections
}

fn pieces<'a>(text: &'a str, source: &KnowledgeSource) -> impl Iterator<Item = &'a str> {
    let sample = head(text, PASSAGE_CHARS);
    let is_unspaced = sample.chars().filter(|character| stands_alone(*character)).count() * 2 > sample.chars().count();
    let usual = if is_unspaced { UNSPACED_PASSAGE_CHARS } else { PASSAGE_CHARS };
    let size = source.chunk_size.map_or(usual, |size| size.get() as usize);
    // More than half would multiply the index.
    let overlap = (source.chunk_overlap as usize).min(size / 2);
    let mut end = 0;
    let with_overlap = move |piece: &str| {
        let start = text[..end].char_indices().rev().take(overlap).last().map_or(end, |(start, _)| start);
        let at_a_word = text[start..end].find(char::is_whitespace).filter(|_| start > 0).unwrap_or_default();
        end += piece.len();
        text[start + at_a_word..end].trim()
    };
    split(text, size - overlap).into_iter().map(with_overlap).filter(|piece| !piece.is_empty())
}
