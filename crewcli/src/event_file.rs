//! `--events FILE`: each event as a line of JSON, written as it happens, so that the file survives a crash.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crewcore::base::json::{parse_stored, with_plain_integers};
use crewcore::base::text::digest;
use crewcore::lock;
use crewkit::Event;
use serde_json::{Value, json};

use crate::exit::Stop;
use crate::screen;

/// The events that a resume gives again for what it reads back.
#[rustfmt::skip]
const REPEATED: [&str; 14] = [
    "run_started", "planned", "task_started", "compacted", "model_replied", "tool_started", "tool_finished",
    "source_noted", "answer_drafted", "answer_sent_back", "question_answered", "task_finished", "file_written",
    "warning",
];

/// How a run is come to, which decides what becomes of the events that the file has.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    /// They are replaced.
    Start,
    /// They are kept, and those of the steps that are read back are not added again.
    Resume,
    /// They are kept, and none is added again: an execution on Temporal that is still open gives all of its events.
    #[cfg_attr(not(feature = "temporal"), allow(dead_code))]
    Rejoin,
}

pub struct EventFile {
    path: PathBuf,
    arrival: Arrival,
    /// `None` once it has failed.
    file: Mutex<Option<File>>,
    /// How often the file already has each event that may come again.
    written: Mutex<HashMap<String, usize>>,
}

impl EventFile {
    pub fn open(path: &Path, arrival: Arrival) -> Result<Self, Stop> {
        let is_resume = arrival != Arrival::Start;
        let opened = || -> io::Result<Self> {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file =
                if is_resume { File::options().create(true).append(true).open(path)? } else { File::create(path)? };
            let written =
                if is_resume && path.is_file() { count_events(path, &mut file, arrival)? } else { HashMap::new() };
            Ok(Self { path: path.to_owned(), arrival, file: Mutex::new(Some(file)), written: Mutex::new(written) })
        };
        opened().map_err(|error| {
            Stop::usage(format!("cannot write events to {}: {error}\n  fix: check --events", path.display()))
        })
    }

    pub fn write(&self, event: &Event) {
        if self.has_already(event) {
            return;
        }
        let line = with_plain_integers(serde_json::to_string(event).unwrap_or_default()) + "\n";
        let mut file = lock(&self.file);
        if let Some(Err(error)) = file.as_ref().map(|file| screen::write_all(file, line.as_bytes())) {
            screen::warn(format!("no more events are written to {}: {error}", self.path.display()));
            *file = None;
        }
    }

    fn has_already(&self, event: &Event) -> bool {
        let mut written = lock(&self.written);
        if written.is_empty() {
            return false;
        }
        match identity(&json!(event), event.run_id(), self.arrival).and_then(|identity| written.get_mut(&identity)) {
            Some(count @ 1..) => {
                *count -= 1;
                true
            }
            _ => false,
        }
    }
}

/// Also ends a last line that a crash cut off.
fn count_events(path: &Path, appended: &mut File, arrival: Arrival) -> io::Result<HashMap<String, usize>> {
    let mut counts = HashMap::new();
    let mut reader = BufReader::new(File::open(path)?);
    let mut line = Vec::new();
    // The first release named the run only in its first event.
    let mut run_id = String::new();
    while reader.read_until(b'\n', &mut line)? > 0 {
        let event: Value = parse_stored(&String::from_utf8_lossy(&line)).unwrap_or_default();
        if let Some(named) = event["run_id"].as_str() {
            named.clone_into(&mut run_id);
        }
        if let Some(identity) = identity(&event, &run_id, arrival) {
            *counts.entry(identity).or_default() += 1;
        }
        if !line.ends_with(b"\n") {
            appended.write_all(b"\n")?;
        }
        line.clear();
    }
    Ok(counts)
}

/// What tells an event from the others of its run, without its times. `None` for one that is never given again.
fn identity(event: &Value, run_id: &str, arrival: Arrival) -> Option<String> {
    let kind = event["type"].as_str()?;
    let is_repeated = match kind {
        "run_finished" => event["output"]["status"] == "completed",
        _ => arrival == Arrival::Rejoin || REPEATED.contains(&kind),
    };
    let fields = ["/task", "/id", "/message", "/text", "/output/name", "/source/url", "/decision/question_id"];
    let fields = fields.map(|field| event.pointer(field));
    is_repeated.then(|| digest(&json!([run_id, kind, fields]).to_string()))
}
