//! A task's `input_files`. An input may fill in the path, so it is held to the project as a model's would be.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use crewcore::values::knowledge::Attachment;
use crewcore::values::tools::Image;
use crewdocs::{Folder, MAX_FILE_BYTES};

use crate::Result;
use crate::database::off_thread;

/// In base64 it is the 5 MiB that every provider takes.
const MAX_IMAGE_BYTES: usize = (5 << 20) / 4 * 3;

/// The file, and a sentence for each part of it that could not be read.
pub async fn read_input_file(project: &Path, path: &str) -> Result<(Attachment, Vec<String>)> {
    if path.contains("://") {
        return Err(format!("`{path}` is a URL\n  fix: save the file in the project, or give the agent `fetch`"));
    }
    let (project, name) = (project.to_owned(), path.to_owned());
    let read = off_thread(move |is_abandoned| {
        let folder = Folder::open(&project)?;
        let bytes = folder.bytes(&folder.resolve(&name)?, MAX_FILE_BYTES)?;
        match media_type(&bytes) {
            Some(_) if bytes.len() > MAX_IMAGE_BYTES => {
                Err("it is larger than the limit of 3.75 MiB for an image".into())
            }
            Some(kind) => Ok((Attachment::Image(Image::new(kind, BASE64_STANDARD.encode(&bytes))), Vec::new())),
            None => {
                let document = crewdocs::read(&name, &bytes, is_abandoned)?;
                Ok((Attachment::Text(document.to_text()), document.left_out))
            }
        }
    });
    let fix = "name a document or a PNG, JPEG, GIF or WebP image, by its path within the project";
    read.await.map_err(|reason| format!("`{path}` cannot be read: {reason}\n  fix: {fix}"))
}

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
