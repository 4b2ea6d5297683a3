//! What stands in for the readers of Office's files in a build without them.

use crate::Document;

pub(crate) fn read(bytes: &[u8]) -> Result<Document, String> {
    Err(format!("it is {} bytes of binary data; an Office file needs crewkit's feature `office`", bytes.len()))
}

pub(crate) fn read_csv(text: &str) -> Result<Document, String> {
    Ok(Document::of_text(text.to_owned()))
}
