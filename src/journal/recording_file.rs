//! A run as a file that is fit to commit: its steps, one to a line, with no times, ids of runs or secrets.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crewcore::base::problem::{Place, Problem};
use crewcore::base::secrets::marks;
use crewcore::lock;
use crewcore::step::Kind;
use crewcore::values::failure::{Failure, journal_failure};
use crewcore::values::output::Status;
use crewcore::values::report::Report;
use serde::Deserialize;
use serde_json::json;

use super::entry::{Entry, Start, StepEntry};
use super::history::History;
use crate::output_file;

const MAX_BYTES: u64 = 1 << 30;

pub(super) struct Recording {
    path: PathBuf,
    nonce: String,
    text: Mutex<String>,
}

impl Recording {
    /// Fails now if the file could not be written, and not after the run has been paid for.
    pub fn new(path: &Path, nonce: &str) -> Result<Self, Problem> {
        let unwritable = |error| Place::default().error(cannot_write(path, &error), "check its folder");
        output_file::check_writable(path).map_err(unwritable)?;
        Ok(Self { path: path.to_owned(), nonce: nonce.to_owned(), text: Mutex::default() })
    }

    pub fn add(&self, entry: &Entry) {
        let entry = match entry {
            Entry::Start(start) => Entry::Start(Start {
                time: None,
                tasks: Default::default(),
                labels: Default::default(),
                ..start.clone()
            }),
            Entry::Step(step) if step.kind != Kind::Code => Entry::Step(StepEntry { span: None, ..step.clone() }),
            Entry::End(output) => Entry::End(json!({ "status": output["status"] })),
            Entry::Forgotten(_) | Entry::ForgottenVisits(_) => entry.clone(),
            _ => return,
        };
        lock(&self.text).extend([&entry.to_line(), "\n"]);
    }

    /// A run that got less far than the one in the file does not replace it.
    pub async fn save(&self, status: Status, report: &Report) -> Result<(), Failure> {
        let progress = |status| [Status::Paused, Status::Completed].iter().position(|good| *good == status);
        if status != Status::Completed && self.recorded_status().is_some_and(|old| progress(old) > progress(status)) {
            let path = self.path.display();
            report.warn(format!(
                "the recording {path} is kept as it was, because this run got less far; remove it to record this"
            ));
            return Ok(());
        }
        // A recording is never unmasked, and stand-ins of the same length leave the deltas whole.
        let blank = "0".repeat(self.nonce.len());
        let text = marks()
            .replace_all(&lock(&self.text), format!("[hidden:${{1}}:0000:{blank}]"))
            .replace(&self.nonce, &blank);
        let path = self.path.clone();
        let saved = tokio::task::spawn_blocking(move || output_file::replace(&path, &text, true)).await;
        let saved = saved.map_err(std::io::Error::other).flatten();
        saved.map_err(|error| journal_failure(format!("{}\n  fix: check its folder", cannot_write(&self.path, &error))))
    }

    fn recorded_status(&self) -> Option<Status> {
        let recorded = self.path.is_file().then(|| read(&self.path))?.ok()?;
        Status::deserialize(&recorded.ending?["status"]).ok()
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> String {
    format!("cannot write the recording {}: {error}", path.display())
}

pub(crate) fn read(path: &Path) -> Result<History, Problem> {
    const FIX: &str = "restore it, or record it again";
    let place = Place::file(&path.display().to_string());
    if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        return Err(place.error("the recording is larger than the limit of 1 GiB", "record a shorter run"));
    }
    let bytes =
        std::fs::read(path).map_err(|error| place.error(format!("the recording cannot be read: {error}"), FIX))?;
    let history = History::of(encoding_rs::UTF_8.decode(&bytes).0.lines()).map_err(|(line, fault)| {
        place.at_line(line as _).error(format!("the recording {fault}"), fault.fix().unwrap_or(FIX))
    })?;
    let is_whole = history.start.version > 0 && history.ending.is_some();
    if is_whole {
        Ok(history)
    } else {
        Err(place.error("the recording is cut off: its first or last line is missing", FIX))
    }
}
