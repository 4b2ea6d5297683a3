//! A Word document: its body, and then its notes, headers and footers.

use super::archive::{Archive, attribute, each_element};
use super::paragraphs::{HeadingStyles, to_markdown};
use crate::document::{Document, append};

pub(super) fn read(archive: &mut Archive<'_>, main: &str) -> Result<Document, String> {
    let relations = archive.relations(main)?;
    let styles = match relations.iter().find(|relation| relation.kind == "styles") {
        Some(styles) => heading_styles(&archive.text(&styles.part)?)?,
        None => HeadingStyles::new(),
    };
    let mut text = to_markdown(&archive.text(main)?, &styles)?;
    for relation in relations.iter().filter(|it| ["footnotes", "endnotes", "header", "footer"].contains(&&*it.kind)) {
        let more = to_markdown(&archive.text(&relation.part)?, &HeadingStyles::new())?;
        if !more.is_empty() {
            append(&mut text, &format!("\n\n{more}"))?;
        }
    }
    Ok(Document::of_markdown(text))
}

/// A style's id is in the writer's language, and its name is always in English.
fn heading_styles(xml: &str) -> Result<HeadingStyles, String> {
    let mut styles = HeadingStyles::new();
    let mut id = None;
    each_element(xml, |element| match element.local_name().as_ref() {
        "style" => id = attribute(element, "styleId"),
        "name" => styles.extend(id.take().zip(attribute(element, "val").as_deref().and_then(level_of))),
        _ => {}
    })?;
    Ok(styles)
}

/// The title is above every heading.
fn level_of(style: &str) -> Option<usize> {
    match style.to_lowercase().as_str() {
        "title" => Some(1),
        name => name.strip_prefix("heading ")?.parse::<usize>().ok().map(|level| level.min(5) + 1),
    }
}
