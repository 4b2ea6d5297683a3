//! A SQLite file that is worked on away from the async threads.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::private_files::{private_file, private_folder};
use crewcore::{BoxError, lock};
use crewdocs::IsAbandoned;
use rusqlite::Connection;

const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) type Outcome<T> = Result<T, BoxError>;

/// It is opened at its first use.
#[derive(Clone)]
pub(crate) struct Database {
    pub file: PathBuf,
    open: fn(&Path) -> Outcome<Connection>,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Database {
    pub fn new(file: PathBuf, open: fn(&Path) -> Outcome<Connection>) -> Self {
        Self { file, open, connection: Arc::default() }
    }

    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection, IsAbandoned<'_>) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let Self { file, open, connection } = self.clone();
        off_thread(move |is_abandoned| {
            let mut slot = lock(&connection);
            let connection = slot.take().map_or_else(|| open(&file), Ok)?;
            work(slot.insert(connection), is_abandoned)
        })
        .await
    }

    pub fn close(&self) {
        lock(&self.connection).take();
    }
}

/// The file and its folder are made for their owner alone.
pub(crate) fn connect(file: &Path) -> Outcome<Connection> {
    private_folder(file.parent().unwrap_or(file))?;
    // Only if it is missing: to close a file is to lose this process's locks on it.
    if file.symlink_metadata().is_err() {
        private_file(file)?;
    }
    let connection = Connection::open(file)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

/// `work` can ask whether this future has been dropped.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce(IsAbandoned<'_>) -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    struct Caller(Arc<AtomicBool>);

    impl Drop for Caller {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let caller = Caller(Arc::default());
    let has_gone = caller.0.clone();
    tokio::task::spawn_blocking(move || work(&|| has_gone.load(Ordering::Relaxed))).await?
}
