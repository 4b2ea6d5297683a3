//! Word, PowerPoint and Excel files, which are archives of XML, and tables in plain text.

mod archive;
mod paragraphs;
mod rows;
mod sheets;
mod slides;
pub mod table;
mod word;

use archive::Archive;
pub(crate) use sheets::read_csv;

use crate::Document;

pub(crate) fn read(bytes: &[u8]) -> Result<Document, String> {
    let mut archive = Archive::open(bytes)?;
    let main =
        archive.main_part()?.ok_or_else(|| format!("it is {} bytes of binary data, in an archive", bytes.len()))?;
    let document = match main.split('/').next() {
        Some("ppt") => slides::read(&mut archive, &main)?,
        Some("xl") => sheets::read_workbook(bytes)?,
        _ => word::read(&mut archive, &main)?,
    };
    match document.parts.iter().all(|part| part.text.trim().is_empty()) {
        true => Err("it holds no text, and may be only pictures".to_owned()),
        false => Ok(document),
    }
}

fn damaged(error: impl std::fmt::Display) -> String {
    format!("it is damaged ({error})")
}
