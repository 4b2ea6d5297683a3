//! One process to a run. The system lets go of a file's lock however its holder ends, so no claim goes stale.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crewcore::base::private_files::private_file;
use crewcore::base::text::digest;

use crate::fault::Fault;

/// Whoever only looks at a lock holds it for a moment.
const PATIENCE: [Duration; 3] = [Duration::ZERO, Duration::from_millis(10), Duration::from_millis(50)];

pub(crate) struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Claim {
    pub fn take(folder: &Path, run: &str) -> Result<Self, Fault> {
        let path = lock_file(folder, run);
        for pause in PATIENCE {
            std::thread::sleep(pause);
            let lock = private_file(&path)?;
            match lock.try_lock() {
                Ok(()) if !was_removed(&lock) => return Ok(Self { path, _lock: lock }),
                Ok(()) | Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        Err(Fault::Held(run.to_owned()))
    }

    pub fn is_held(folder: &Path, run: &str) -> bool {
        File::open(lock_file(folder, run)).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Its last holder removes it, and a lock on it would then keep nobody out.
#[cfg(unix)]
fn was_removed(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::nlink(&metadata) == 0)
}

#[cfg(not(unix))]
fn was_removed(_: &File) -> bool {
    false
}

fn lock_file(folder: &Path, run: &str) -> PathBuf {
    folder.join(format!("{}.lock", digest(run)))
}
