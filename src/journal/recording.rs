//! A run as a file that is fit to commit: its steps, one to a line, with no times, ids of runs or secrets.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crewcore::base::problem::{Place, Problem};
use crewcore::base::secrets::marks;
use crewcore::lock;
use crewcore::values::failure::{Failure, unjournalled};
use serde_json::json;

use super::entry::{Entry, Kind, Start, Step};
use super::history::History;
use crate::local::output_file;

const MAX_BYTES: u64 = 1 << 30;

pub(super) struct Recording {
    path: PathBuf,
    nonce: String,
    text: Mutex<String>,
}

impl Recording {
    pub fn new(path: PathBuf, nonce: &str) -> Self {
        Self { path, nonce: nonce.to_owned(), text: Mutex::default() }
    }

    pub fn add(&self, entry: &Entry) {
        let entry = match entry {
            Entry::Start(start) => Entry::Start(Start { time: None, tasks: Default::default(), ..start.clone() }),
            Entry::Step(step) if step.kind != Kind::Code => Entry::Step(Step { span: None, ..step.clone() }),
            Entry::End(output) => Entry::End(json!({ "status": output["status"] })),
            Entry::Forgotten(_) => entry.clone(),
            _ => return,
        };
        lock(&self.text).extend([&entry.to_line(), "\n"]);
    }

    pub async fn save(&self) -> Result<(), Failure> {
        // Nothing is ever turned back in a recording, and stand-ins of the same length leave the deltas whole.
        let blank = "0".repeat(self.nonce.len());
        let text = marks()
            .replace_all(&lock(&self.text), format!("[hidden:${{1}}:0000:{blank}]"))
            .replace(&self.nonce, &blank);
        let path = self.path.clone();
        let saved = tokio::task::spawn_blocking(move || output_file::replace(&path, &text, true)).await;
        saved.map_err(std::io::Error::other).flatten().map_err(|error| {
            unjournalled(format!(
                "cannot write the recording {}: {error}\n  fix: check its folder",
                self.path.display()
            ))
        })
    }
}

pub(crate) fn read(path: &Path) -> Result<History, Problem> {
    const FIX: &str = "restore it, or record it again with `crew run --record`";
    let place = Place::file(&path.display().to_string());
    if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        return Err(place.error("the recording is larger than the limit of 1 GiB", "record a shorter run"));
    }
    let bytes =
        std::fs::read(path).map_err(|error| place.error(format!("the recording cannot be read: {error}"), FIX))?;
    let history = History::of(encoding_rs::UTF_8.decode(&bytes).0.lines()).map_err(|(line, reason)| {
        let (reason, fix) = reason.split_once("\n  fix: ").unwrap_or((&reason, FIX));
        place.at_line(line as _).error(format!("the recording {reason}"), fix)
    })?;
    let is_whole = history.start.version > 0 && history.ending.is_some();
    if is_whole {
        Ok(history)
    } else {
        Err(place.error("the recording is cut off: its first or last line is missing", FIX))
    }
}
