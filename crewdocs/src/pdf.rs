//! A PDF's text, a page at a time, within bounds of memory and time.
//!
//! The extractor inflates any stream whole, follows forms that draw each other for ever, and cannot be interrupted.
//! So a parser that has limits first measures each page, and one that would cost too much is left out.

use std::collections::BTreeMap;

use crewcore::base::panics::catch_panic_now;
use lopdf::content::Content;
use lopdf::{Dictionary, Document, LoadOptions, Object, ObjectId, Stream};

use crate::{IsAbandoned, Part};

/// What any one stream, such as a font, may inflate to.
const MAX_STREAM_BYTES: usize = 64 << 20;
/// What a page's drawing instructions may inflate to, counting a form each time that it is drawn. Parsed, they take
/// some fifty times as much.
const MAX_PAGE_BYTES: usize = 4 << 20;
const MAX_FORM_DEPTH: usize = 16;
const MAX_TREE_DEPTH: usize = 256;
const MAX_TEXT_BYTES: usize = 32 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PdfError {
    #[error("the PDF is damaged or locked ({0})")]
    Damaged(String),
    #[error("a part of the PDF inflates to more than the limit of {} MiB", MAX_STREAM_BYTES >> 20)]
    TooLarge,
    #[error("the PDF holds no text, and may be a scan")]
    NoText,
    #[error("no page of the PDF can be read: each is damaged or too complex")]
    NoPages,
    #[error("nobody waits for it any more")]
    Abandoned,
}

fn damaged(error: impl ToString) -> PdfError {
    PdfError::Damaged(error.to_string())
}

pub(crate) fn read(bytes: &[u8], is_abandoned: IsAbandoned<'_>) -> Result<crate::Document, PdfError> {
    let affordable = affordable_pages(bytes, is_abandoned)?;
    let mut document = without_images(bytes)?;
    let pages = document.get_pages();
    let mut read = crate::Document::default();
    let mut length = 0;
    for (number, is_affordable) in affordable {
        if is_abandoned() {
            return Err(PdfError::Abandoned);
        }
        if length > MAX_TEXT_BYTES {
            read.left_out.push(format!("The pages from {number} on are left out, because the text is too long."));
            break;
        }
        match pages.get(&number).filter(|_| is_affordable).and_then(|page| page_text(&mut document, *page)) {
            Some(text) => {
                length += text.len();
                // A glyph that its font does not name comes as a control character.
                let text = text.replace(|c: char| c.is_control() && !c.is_ascii_whitespace(), "");
                read.parts.push(Part { page: Some(number), text: text.trim().to_owned() });
            }
            None => read.left_out.push(format!("Page {number} is left out, because it is damaged or too complex.")),
        }
    }
    match (read.parts.iter().any(|part| !part.text.is_empty()), read.left_out.is_empty()) {
        (true, _) => Ok(read),
        (false, false) => Err(PdfError::NoPages),
        (false, true) => Err(PdfError::NoText),
    }
}

/// The extractor would read an image's pixels as if they were instructions.
fn without_images(bytes: &[u8]) -> Result<pdf_extract::Document, PdfError> {
    let mut document = pdf_extract::Document::load_mem(bytes).map_err(damaged)?;
    if document.is_encrypted() {
        document.decrypt("").map_err(damaged)?;
    }
    for stream in document.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()) {
        if stream.dict.get(b"Subtype").and_then(pdf_extract::Object::as_name).is_ok_and(|kind| kind == b"Image") {
            stream.set_plain_content(Vec::new());
        }
    }
    Ok(document)
}

/// `None` if the extractor fails or panics, as it does on some valid pages.
fn page_text(document: &mut pdf_extract::Document, page: pdf_extract::ObjectId) -> Option<String> {
    // The extractor walks the whole tree of pages to find one, so it is given a tree of that page alone.
    let mut tree = pdf_extract::Dictionary::new();
    tree.set("Kids", vec![page.into()]);
    let tree = document.add_object(tree);
    document.catalog_mut().ok()?.set("Pages", tree);
    let mut text = String::new();
    let extract = || pdf_extract::output_doc_page(document, &mut pdf_extract::PlainTextOutput::new(&mut text), 1);
    catch_panic_now(extract).ok()?.ok()?;
    Some(text)
}

/// For each page's number, whether it is within the limits.
fn affordable_pages(bytes: &[u8], is_abandoned: IsAbandoned<'_>) -> Result<BTreeMap<u32, bool>, PdfError> {
    let options = LoadOptions::with_max_decompressed_size(MAX_STREAM_BYTES);
    let document = Document::load_mem_with_options(bytes, options).map_err(damaged)?;
    if document.is_encrypted() {
        return Err(damaged("it needs a password"));
    }
    let streams = document.objects.values().filter_map(|object| object.as_stream().ok());
    for stream in streams.filter(|stream| !is_an_image(stream)).take_while(|_| !is_abandoned()) {
        inflated(stream, MAX_STREAM_BYTES).ok_or(PdfError::TooLarge)?;
    }
    let pages = document.get_pages().into_iter().take_while(|_| !is_abandoned());
    let affordable = pages.map(|(number, page)| (number, is_affordable(&document, page))).collect();
    if is_abandoned() { Err(PdfError::Abandoned) } else { Ok(affordable) }
}

fn is_affordable(document: &Document, page: ObjectId) -> bool {
    let Ok(content) = document.get_page_content_with_limit(page, MAX_PAGE_BYTES) else { return false };
    let resources = lineage(document, page).find_map(|node| dictionary(document, node, b"Resources"));
    // The extractor would follow a loop of parents for ever.
    let has_a_root = lineage(document, page).count() < MAX_TREE_DEPTH;
    has_a_root && Measure { document, bytes_left: MAX_PAGE_BYTES }.spend(&content, resources, 0).is_some()
}

/// A page, and then its ancestors.
fn lineage(document: &Document, page: ObjectId) -> impl Iterator<Item = &Dictionary> {
    std::iter::successors(document.get_dictionary(page).ok(), |node| dictionary(document, node, b"Parent"))
        .take(MAX_TREE_DEPTH)
}

struct Measure<'a> {
    document: &'a Document,
    bytes_left: usize,
}

impl Measure<'_> {
    /// `None` once the page has cost too much.
    fn spend(&mut self, content: &[u8], resources: Option<&Dictionary>, depth: usize) -> Option<()> {
        /// What it costs to draw even an empty form.
        const FORM_BYTES: usize = 16;
        self.bytes_left =
            self.bytes_left.checked_sub(content.len() + FORM_BYTES).filter(|_| depth <= MAX_FORM_DEPTH)?;
        let Some(forms) = resources.and_then(|resources| dictionary(self.document, resources, b"XObject")) else {
            return Some(());
        };
        let operations = Content::decode(content).map(|content| content.operations).unwrap_or_default();
        let drawn = operations.into_iter().filter(|operation| operation.operator == "Do");
        let names: Vec<_> =
            drawn.filter_map(|operation| Some(operation.operands.first()?.as_name().ok()?.to_vec())).collect();
        for name in names {
            let form = forms.get_deref(&name, self.document).and_then(Object::as_stream).ok();
            if let Some(form) = form.filter(|form| !is_an_image(form)) {
                let own_resources = dictionary(self.document, &form.dict, b"Resources");
                self.spend(&inflated(form, self.bytes_left)?, own_resources.or(resources), depth + 1)?;
            }
        }
        Some(())
    }
}

fn dictionary<'a>(document: &'a Document, within: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
    within.get_deref(key, document).and_then(Object::as_dict).ok()
}

fn is_an_image(stream: &Stream) -> bool {
    stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Image")
}

/// `None` past `limit`. A stream that cannot be inflated is taken as it stands, as the extractor takes it.
fn inflated(stream: &Stream, limit: usize) -> Option<Vec<u8>> {
    match stream.decompressed_content_with_limit(limit) {
        Err(lopdf::Error::Decompress(lopdf::DecompressError::MemoryLimitExceeded { .. })) => None,
        inflated => Some(inflated.unwrap_or_else(|_| stream.content.clone())),
    }
}
