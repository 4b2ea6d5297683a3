//! Words that an answer gives as another's.

use std::ops::Range;

use lazy_regex::regex;

use super::prose;

/// Fewer words in quotation marks are a name or a term.
const MIN_WORDS: usize = 3;

pub(super) struct Quotation<'a> {
    pub text: &'a str,
    /// Where it stands in its paragraph, marks included.
    pub place: Range<usize>,
}

pub(super) fn in_paragraph(paragraph: &str) -> Vec<Quotation<'_>> {
    // Code, link targets, a memory's date and inches come first, so that their marks open nothing. Next are the end and
    // the start of a quotation that spans paragraphs.
    let marked = regex!(
        r#"(?x) `[^`]*` | \]\([^()]*\) | </?[a-z][^<>]*> | date="[0-9-]+" | [0-9]"(?:[\s\pP]|$)
        | ^([^"“”＂„`]*[^\s0-9"“”＂„`(:：*_])["”＂](?:\s|[.,;:]|\[[0-9]|$)
        | ["“＂]([^"“”＂]*)["”＂] | ["“＂](\w[^"“”＂]*)$
        | „([^„“”]*)[“”] | «([^«»]*)» | 「([^「」]*)」 | 『([^『』]*)』
        | ‘((?:[^‘’]|’[a-z])*)’ | (?:^|[\x20(*_:])'(\w(?:[^']|'[a-z])*)'(?:$|[^A-Za-z])"#
    );
    let quoted = marked.captures_iter(paragraph).filter_map(|found| {
        Some(Quotation { text: found.iter().skip(1).flatten().next()?.as_str(), place: found.get(0)?.range() })
    });
    let found = block_quote(paragraph).map_or_else(|| quoted.collect(), |block| vec![block]);
    found.into_iter().filter(Quotation::is_long_enough).collect()
}

/// A block quote, up to its attribution. One that is a note, or that has quotation marks of its own, is plain text.
fn block_quote(paragraph: &str) -> Option<Quotation<'_>> {
    let start = regex!(r"^(?:[-*+]\s+|[0-9]+\.\s+)?>[>\s]*").find(paragraph)?.end();
    if regex!(r#"^(?:[*_]*["“„«「『＂]|\*\*[^*]{1,20}(?:[:：]\*\*|\*\*[:：])|\[![A-Z]+\])"#)
        .is_match(&paragraph[start..])
    {
        return None;
    }
    let attribution = regex!(
        r"(?x) (?: \n>[\s*_]*(?:—|–|--|(?i:sources?|来源|出处)[*_]*[:：])[^\n]*
                 | \s(?:—|–|--)\s*[*_]*\p{Lu}\S*(?:\x20\S+){0,5} | ——\s*《[^《》]*》\S*
                 | [(（][^()（）]{0,40}[)）] | \(?\[[^\[\]]*\](?:\([^()]*\))?\)? | 【[0-9]+】 | \(?<?https?://\S+
               )(?: \s | \pP | > | [0-9] | \[[^\[\]]*\]\([^()]*\) | https?://\S+ )*$"
    );
    let end = attribution.find_at(paragraph, start).map_or(paragraph.len(), |attribution| attribution.start());
    Some(Quotation { text: &paragraph[start..end], place: 0..end })
}

impl Quotation<'_> {
    fn is_long_enough(&self) -> bool {
        prose::count(&prose::words(self.text)) >= MIN_WORDS
    }

    /// Whether its words stand in `source` in order. An ellipsis or an insertion in brackets may stand for others.
    pub fn is_in(&self, source: &str) -> bool {
        let visible = prose::visible(self.text);
        let mut pieces = regex!(r"…+|\.\s?\.\s?\.|\[[^\[\]]{0,30}\]").split(&visible).map(prose::words);
        pieces.try_fold(source, |rest, piece| Some(&rest[rest.find(&piece)? + piece.len() - 1..])).is_some()
    }
}
