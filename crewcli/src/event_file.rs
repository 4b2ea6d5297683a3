//! `--events FILE`: each event as a line of JSON, written as it happens, so that the file survives a crash.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crewcore::base::json::parse_stored;
use crewcore::lock;
use crewcore::values::event::published_line;
use crewcore::values::repeated_events::RepeatedEvents;
use crewkit::Event;
use serde_json::Value;

use crate::exit::Stop;
use crate::screen;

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
    /// `None` once it has failed.
    file: Mutex<Option<File>>,
    written: Mutex<RepeatedEvents>,
}

impl EventFile {
    pub fn open(path: &Path, arrival: Arrival) -> Result<Self, Stop> {
        let is_resume = arrival != Arrival::Start;
        let opened = || -> io::Result<Self> {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file =
                if is_resume { File::options().create(true).append(true).open(path)? } else { File::create(path)? };
            let written = if is_resume && path.is_file() {
                count_events(path, &mut file, arrival)?
            } else {
                RepeatedEvents::default()
            };
            Ok(Self { path: path.to_owned(), file: Mutex::new(Some(file)), written: Mutex::new(written) })
        };
        opened().map_err(|error| {
            Stop::usage(format!("cannot write events to {}: {error}\n  fix: check --events", path.display()))
        })
    }

    pub fn write(&self, event: &Event) {
        if lock(&self.written).take(event) {
            return;
        }
        let line = published_line(event) + "\n";
        let mut file = lock(&self.file);
        if let Some(Err(error)) = file.as_ref().map(|file| screen::write_all(file, line.as_bytes())) {
            screen::warn(format!("no more events are written to {}: {error}", self.path.display()));
            *file = None;
        }
    }
}

/// Also ends a last line that a crash cut off.
fn count_events(path: &Path, appended: &mut File, arrival: Arrival) -> io::Result<RepeatedEvents> {
    let mut counts = RepeatedEvents::new(arrival == Arrival::Rejoin);
    let mut reader = BufReader::new(File::open(path)?);
    let mut line = Vec::new();
    // The first release named the run only in its first event.
    let mut run_id = String::new();
    while reader.read_until(b'\n', &mut line)? > 0 {
        let event: Value = parse_stored(&String::from_utf8_lossy(&line)).unwrap_or_default();
        if let Some(named) = event["run_id"].as_str() {
            named.clone_into(&mut run_id);
        }
        counts.note(&event, &run_id);
        if !line.ends_with(b"\n") {
            appended.write_all(b"\n")?;
        }
        line.clear();
    }
    Ok(counts)
}
