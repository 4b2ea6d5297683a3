//! Documents as text, for `fetch`, `files` and knowledge alike.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.

mod document;
mod folder;
pub mod html;
mod html_table;
mod json;
#[cfg_attr(not(feature = "office"), path = "no_office.rs")]
mod office;
mod pdf;
mod text;

use std::path::Path;

use crewcore::base::panics::{CONTAINED_THREAD, catch_panic_now};

pub use cap_std::fs::Metadata;
#[cfg(unix)]
pub use cap_std::fs::MetadataExt;
pub use document::{Document, Part};
pub use folder::{Folder, MAX_FILE_BYTES, MAX_WALKED};
#[cfg(feature = "office")]
pub use office::table;
pub use text::decode;

/// The HTML and PDF libraries recurse as deep as a document nests.
const STACK_BYTES: usize = 64 << 20;
/// What a password-protected Office file starts with, and so does one in the formats of before 2007.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

/// Says whether nobody waits for the result any more. A reader asks between its pages or stages.
pub type IsAbandoned<'a> = &'a (dyn Fn() -> bool + Sync);

/// Whether the file is one whose text has to be taken out of it, as a PDF's has.
pub fn is_packed(bytes: &[u8]) -> bool {
    bytes.starts_with(b"%PDF-") || bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(COMPOUND_FILE)
}

/// The text of a file that [`is_packed`]. An error says why there is none, as in "it is …".
pub fn unpack(bytes: &[u8], is_abandoned: IsAbandoned<'_>) -> Result<Document, String> {
    contained(|| match bytes {
        [b'P', b'K', ..] => office::read(bytes),
        _ if bytes.starts_with(COMPOUND_FILE) => {
            Err("it is locked with a password, or is in one of Office's old formats".to_owned())
        }
        _ => pdf::read(bytes, is_abandoned).map_err(|error| error.to_string()),
    })
}

/// A file as a person would edit it: plain text stays as it is written, whatever its format.
pub fn as_text(name: &str, bytes: &[u8]) -> Result<String, String> {
    if is_packed(bytes) || extension(name) == "pdf" {
        unpack(bytes, &|| false).map(|document| document.to_text())
    } else {
        plain(name, bytes)
    }
}

/// A file as a person would read it: a page without its markup, and each row of a table with its headers.
pub fn read(name: &str, bytes: &[u8], is_abandoned: IsAbandoned<'_>) -> Result<Document, String> {
    // Some programs write a few bytes before a PDF's mark.
    if is_packed(bytes) || extension(name) == "pdf" {
        return unpack(bytes, is_abandoned);
    }
    match extension(name).as_str() {
        "html" | "htm" | "xhtml" => contained(|| {
            let page = text::strictly(bytes, html::declared_encoding(bytes))?;
            html::to_markdown(&page, None, is_abandoned).map(Document::of_markdown)
        }),
        "md" | "markdown" | "mdx" => plain(name, bytes).map(Document::of_markdown),
        "csv" | "tsv" => office::read_csv(&plain(name, bytes)?),
        "json" | "jsonl" | "ndjson" => json::read(&plain(name, bytes)?),
        _ => plain(name, bytes).map(Document::of_text),
    }
}

/// Runs a reader where neither its panic nor its recursion can end the process.
pub fn contained<T: Send>(read: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        let reader = std::thread::Builder::new().name(CONTAINED_THREAD.to_owned()).stack_size(STACK_BYTES);
        let reader = reader.spawn_scoped(scope, || catch_panic_now(read));
        let outcome = reader.map_err(|error| error.to_string())?.join().map_err(|_| "its reader failed")?;
        outcome.map_err(|panic| format!("its reader failed, because {panic}"))?
    })
}

fn plain(name: &str, bytes: &[u8]) -> Result<String, String> {
    match extension(name).as_str() {
        kind @ ("docx" | "pptx" | "xlsx") => Err(format!("it is damaged: it does not start as a .{kind} does")),
        _ => text::strictly(bytes, None),
    }
}

fn extension(name: &str) -> String {
    Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
