//! The words of a page, without its markup.

use lazy_regex::{regex, regex_replace_all};

use crate::base::text::stands_alone;

/// What a reader sees of HTML or Markdown: no scripts, tags, images, link targets or footnote marks.
pub(super) fn visible(text: &str) -> String {
    let unseen = [("<script", "</script>"), ("<style", "</style>"), ("<!--", "-->")];
    let text = unseen.into_iter().fold(text.to_owned(), without_parts);
    regex!(
        r"(?xi) </?[a-z!][^<>]*> | &\#?[a-z0-9]+; | \\[nrt] | \\?\[\^?[0-9]+\\?\]
        | !\[[^\[\]]*\]\([^()]*\) | \]\((?:[^()\n]|\([^()\n]*\))*\)"
    )
    .replace_all(&text, " ")
    .into_owned()
}

/// Not a regular expression, which would search to the end of the text from each opening that is never closed.
fn without_parts(text: String, (opening, closing): (&str, &str)) -> String {
    let lower = text.to_ascii_lowercase();
    let mut kept = String::new();
    let mut from = 0;
    while let Some(start) = lower[from..].find(opening).map(|start| from + start)
        && let Some(length) = lower[start..].find(closing)
    {
        kept.extend([&text[from..start], " "]);
        from = start + length + closing.len();
    }
    kept + &text[from..]
}

/// The visible words in lower case, each with one space before and after it.
pub(super) fn words(text: &str) -> String {
    let mut words = String::from(" ");
    for character in visible(&regex_replace_all!(r"[\u{AD}\u{200B}-\u{200D}]", text, "")).chars() {
        if (stands_alone(character) || !character.is_alphanumeric()) && !words.ends_with(' ') {
            words.push(' ');
        }
        if character.is_alphanumeric() {
            words.extend(character.to_lowercase().chain(stands_alone(character).then_some(' ')));
        }
    }
    if words.ends_with(' ') { words } else { words + " " }
}

/// The length of what [`words`] gave. Two characters of a script without spaces make about one word.
pub(super) fn count(words: &str) -> usize {
    words.split_whitespace().map(|word| if word.starts_with(stands_alone) { 1 } else { 2 }).sum::<usize>() / 2
}
