//! The parts of an Office file, and how they refer to each other.

use std::io::{self, Cursor, Read};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use zip::ZipArchive;

use super::damaged;

/// What all its parts may unpack to, and what may be read of them in all.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

pub(super) struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    bytes_left: u64,
}

pub(super) struct Relation {
    pub id: String,
    /// The last word of its type, such as `slide`.
    pub kind: String,
    pub part: String,
}

fn too_large() -> String {
    format!("it unpacks to more than the limit of {} MiB", MAX_UNPACKED_BYTES >> 20)
}

impl<'a> Archive<'a> {
    /// The sizes that an archive states may be false, so each part is unpacked once to be measured.
    pub fn open(bytes: &'a [u8]) -> Result<Self, String> {
        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let mut bytes_left = MAX_UNPACKED_BYTES;
        for index in 0..zip.len() {
            let part = zip.by_index(index).map_err(damaged)?;
            let size = io::copy(&mut part.take(bytes_left + 1), &mut io::sink()).map_err(damaged)?;
            bytes_left = bytes_left.checked_sub(size).ok_or_else(too_large)?;
        }
        Ok(Self { zip, bytes_left: MAX_UNPACKED_BYTES })
    }

    /// `None` for an archive of another kind.
    pub fn main_part(&mut self) -> Result<Option<String>, String> {
        let main = self.relations("")?.into_iter().find(|relation| relation.kind == "officeDocument");
        Ok(main.map(|relation| relation.part))
    }

    /// One part may be named any number of times, so reading is counted too.
    pub fn text(&mut self, part: &str) -> Result<String, String> {
        let mut bytes = Vec::new();
        self.zip.by_name(part).map_err(damaged)?.read_to_end(&mut bytes).map_err(damaged)?;
        self.bytes_left = self.bytes_left.checked_sub(bytes.len() as u64).ok_or_else(too_large)?;
        Ok(crate::decode(&bytes, Some(encoding_rs::UTF_8)).0)
    }

    pub fn relations(&mut self, part: &str) -> Result<Vec<Relation>, String> {
        let (folder, name) = part.rsplit_once('/').unwrap_or(("", part));
        let list = joined(folder, &format!("_rels/{name}.rels"));
        if self.zip.index_for_name(&list).is_none() {
            return Ok(Vec::new());
        }
        let mut relations = Vec::new();
        each_element(&self.text(&list)?, |element| {
            if let [Some(id), Some(kind), Some(target)] = ["Id", "Type", "Target"].map(|name| attribute(element, name))
            {
                let kind = kind.rsplit('/').next().unwrap_or_default().to_owned();
                relations.push(Relation { id, kind, part: joined(folder, &target) });
            }
        })?;
        Ok(relations)
    }
}

fn joined(folder: &str, target: &str) -> String {
    let start = if target.starts_with('/') { "" } else { folder };
    let mut parts = Vec::new();
    for part in start.split('/').chain(target.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

pub(super) fn each_element(xml: &str, mut visit: impl FnMut(&BytesStart<'_>)) -> Result<(), String> {
    let mut reader = Reader::from_str(xml);
    loop {
        match reader.read_event().map_err(damaged)? {
            Event::Start(element) | Event::Empty(element) => visit(&element),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

/// A slide has both `id` and `r:id`, and the one with a prefix is meant.
pub(super) fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    let named = element.attributes().flatten().filter(|attribute| attribute.key.local_name().as_ref() == name);
    Some(
        named
            .max_by_key(|attribute| attribute.key.prefix().is_some())?
            .normalized_value(XmlVersion::Implicit1_0)
            .ok()?
            .into_owned(),
    )
}
