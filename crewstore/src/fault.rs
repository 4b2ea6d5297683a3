//! What can go wrong with the journal, and the fix for each.

use std::fmt;
use std::path::{Path, PathBuf};

use crewcore::base::text::too_many_files;
use rusqlite::ErrorCode;

use crate::database::{BUSY_TIMEOUT, VERSION};

#[derive(Debug)]
pub struct StoreError {
    pub(crate) file: PathBuf,
    pub(crate) fault: Fault,
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.fault.explain(&self.file))
    }
}

impl std::error::Error for StoreError {}

#[derive(Debug)]
pub(crate) enum Fault {
    Held(String),
    /// The run that a list was to go on from is gone.
    Removed(String),
    Newer(u32),
    DamagedRun(String),
    Sqlite(rusqlite::Error),
    System(std::io::Error),
}

impl Fault {
    fn explain(&self, file: &Path) -> String {
        const NO_ROOM: &str = "free some space, and check the folder's permissions";
        let (cause, fix) = match self {
            Self::Held(run) => {
                return format!("the run {run} is already running\n  fix: wait for it, or stop its process");
            }
            Self::Removed(run) => (format!("has no run {run} to list from"), "list from the start"),
            Self::Newer(version) => {
                (format!("has version {version}, and this crewkit reads up to {VERSION}"), "upgrade crewkit")
            }
            Self::DamagedRun(run) => {
                (format!("is damaged in the run {run}"), "start that run anew; others are unharmed")
            }
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                    (format!("has been locked by another program for {BUSY_TIMEOUT:?}"), "close that program")
                }
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                    (format!("is damaged: {error}"), "restore it, or move it away to start an empty one")
                }
                Some(ErrorCode::DiskFull) => ("cannot grow, because the disk is full".to_owned(), NO_ROOM),
                _ => (format!("cannot be used: {error}"), NO_ROOM),
            },
            Self::System(error) => (format!("cannot be used: {error}"), too_many_files(error).unwrap_or(NO_ROOM)),
        };
        format!("the journal {} {cause}\n  fix: {fix}", file.display())
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::System(error)
    }
}
