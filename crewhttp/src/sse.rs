//! The lines and fields of server-sent events.
//!
//! This is ours because sse-stream fails on fields that the standard says to skip, and because gateways leave out the
//! blank line that ends an event.

use bytes::BytesMut;

/// Cuts a growing buffer into lines, which may end in CR, LF or both.
#[derive(Default)]
pub struct Lines {
    /// How much of the buffer is known to hold no line break.
    searched: usize,
    follows_carriage_return: bool,
}

impl Lines {
    /// Takes the next whole line out of `buffer`, without its ending.
    pub fn next(&mut self, buffer: &mut BytesMut) -> Option<BytesMut> {
        loop {
            let Some(at) = memchr::memchr2(b'\n', b'\r', &buffer[self.searched..]) else {
                self.searched = buffer.len();
                return None;
            };
            let mut line = buffer.split_to(std::mem::take(&mut self.searched) + at + 1);
            let is_rest_of_an_ending = self.follows_carriage_return && line == b"\n"[..];
            self.follows_carriage_return = line.ends_with(b"\r");
            if !is_rest_of_an_ending {
                line.truncate(line.len() - 1);
                return Some(line);
            }
        }
    }
}

/// A line's name and value. A comment has no name.
pub fn field(line: &str) -> (&str, &str) {
    let (name, value) = line.split_once(':').unwrap_or((line, ""));
    (name.trim_start_matches('\u{FEFF}'), value.strip_prefix(' ').unwrap_or(value))
}
