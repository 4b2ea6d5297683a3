//! A PowerPoint deck: each slide, with its notes.

use std::collections::BTreeMap;

use super::archive::{Archive, attribute, each_element};
use super::damaged;
use super::paragraphs::{HeadingStyles, to_markdown};
use crate::document::{Document, Part};

/// The names of the parts say nothing of their order, or of whose notes they are.
pub(super) fn read(archive: &mut Archive<'_>, main: &str) -> Result<Document, String> {
    let parts: BTreeMap<_, _> = archive.relations(main)?.into_iter().map(|it| (it.id, it.part)).collect();
    let mut slides = Vec::new();
    each_element(&archive.text(main)?, |element| {
        // A section lists its slides again, under another prefix and with no relation.
        let id = attribute(element, "id").filter(|_| element.local_name().as_ref() == "sldId");
        slides.extend(id.and_then(|id| parts.get(&id)));
    })?;
    if slides.is_empty() {
        return Err(damaged("it lists no slides"));
    }
    let mut document = Document { is_markdown: true, ..Document::default() };
    for (slide, number) in slides.into_iter().zip(1..) {
        let mut text = to_markdown(&archive.text(slide)?, &HeadingStyles::new())?;
        for notes in archive.relations(slide)?.iter().filter(|relation| relation.kind == "notesSlide") {
            text += &format!("\n\n{}", to_markdown(&archive.text(&notes.part)?, &HeadingStyles::new())?);
        }
        document.parts.push(Part { page: Some(number), text: text.trim().to_owned() });
    }
    Ok(document)
}
