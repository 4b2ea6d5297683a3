//! `jobs.db`, on a thread of its own. All the work that is waiting shares one transaction, and so one wait for the disk.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use crewcore::BoxError;
use crewcore::base::private_files::{private_file, private_folder};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use super::records::{Records, TABLES};
use crate::{Refusal, Result};

pub(super) const FILE: &str = "jobs.db";
/// Users keep this file, so a new version needs a migration.
const VERSION: u32 = 1;
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long work that nobody waits for is held, for more to join it.
const LINGERING: Duration = Duration::from_millis(10);
const MAX_BATCH: usize = 1000;

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Access {
    Read,
    /// A write that nobody waits for.
    Note,
    /// It outlives the process.
    Write,
    /// It outlives a power cut.
    Sync,
}

type Work = Box<dyn FnOnce(Records<'_>) -> rusqlite::Result<()> + Send>;
type Afterwards = Box<dyn FnOnce(Result<()>) + Send>;

struct Operation {
    access: Access,
    work: Work,
    afterwards: Afterwards,
}

#[derive(Clone)]
pub(super) struct Database(Sender<Operation>);

impl Database {
    /// With no folder it is a temporary file, which goes with the process.
    pub fn open(folder: Option<&Path>, scope: String) -> Result<Self> {
        let name = folder.map_or("of this process".to_owned(), |folder| folder.join(FILE).display().to_string());
        let explain = move |error: BoxError| {
            let fix =
                if error.is::<rusqlite::Error>() { "\n  fix: check its permissions, and the free space" } else { "" };
            Refusal::unavailable(format!("the job store {name} cannot be used: {error}{fix}"))
        };
        let connection = connect(folder).map_err(&explain)?;
        let (sender, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("jobs".to_owned());
        thread.spawn(move || serve(connection, &scope, &queue, explain)).map_err(Refusal::unavailable)?;
        Ok(Self(sender))
    }

    pub async fn with<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(Records<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let ((give, value), (tell, committed)) = (oneshot::channel(), oneshot::channel());
        self.send(
            access,
            move |records| work(records).map(|it| drop(give.send(it))),
            move |outcome| drop(tell.send(outcome)),
        );
        let gone = |_| Refusal::unavailable("the job store has stopped");
        committed.await.map_err(gone)??;
        value.await.map_err(gone)
    }

    /// Work is done in the order of its sending, and so is what comes `afterwards`, when it is committed or cannot be.
    pub fn send(
        &self,
        access: Access,
        work: impl FnOnce(Records<'_>) -> rusqlite::Result<()> + Send + 'static,
        afterwards: impl FnOnce(Result<()>) + Send + 'static,
    ) {
        let _ = self.0.send(Operation { access, work: Box::new(work), afterwards: Box::new(afterwards) });
    }
}

fn connect(folder: Option<&Path>) -> Result<Connection, BoxError> {
    let file = folder.map(|folder| folder.join(FILE)).unwrap_or_default();
    // SQLite does not wait for its turn to change the journal mode.
    let _turn = folder
        .map(|folder| -> std::io::Result<_> {
            private_folder(folder)?;
            let turn = private_file(&folder.join("setup.lock"))?;
            turn.lock()?;
            // Only if it is missing: to close a file is to lose this process's locks on it.
            if file.symlink_metadata().is_err() {
                private_file(&file)?;
            }
            Ok(turn)
        })
        .transpose()?;
    let connection = Connection::open(&file)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(32);
    // Otherwise a statement with a `LIMIT ?` is compiled again each time it is run.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => connection.execute_batch(&format!(
            "PRAGMA journal_mode = WAL; BEGIN; {TABLES} PRAGMA user_version = {VERSION}; COMMIT;"
        ))?,
        VERSION => {}
        newer => {
            return Err(format!(
                "it has version {newer}, and this crewkit reads up to {VERSION}\n  fix: upgrade crewkit"
            )
            .into());
        }
    }
    connection.execute_batch("PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;")?;
    Ok(connection)
}

fn serve(mut connection: Connection, scope: &str, queue: &Receiver<Operation>, explain: impl Fn(BoxError) -> Refusal) {
    while let Ok(first) = queue.recv() {
        let batch = gather(first, queue);
        let access = batch.iter().map(|operation| operation.access).max().unwrap_or(Access::Read);
        let (work, afterwards): (Vec<_>, Vec<_>) = batch.into_iter().map(|it| (it.work, it.afterwards)).unzip();
        let outcome = commit(&mut connection, scope, access, work).map_err(|error| explain(error.into()));
        afterwards.into_iter().for_each(|afterwards| afterwards(outcome.clone()));
    }
}

fn gather(first: Operation, queue: &Receiver<Operation>) -> Vec<Operation> {
    let mut deadline = (first.access == Access::Note).then(|| Instant::now() + LINGERING);
    let mut batch = vec![first];
    while batch.len() < MAX_BATCH {
        let wait = deadline.map_or(Duration::ZERO, |deadline| deadline.saturating_duration_since(Instant::now()));
        let Ok(next) = queue.recv_timeout(wait) else { break };
        deadline.take_if(|_| next.access != Access::Note);
        batch.push(next);
    }
    batch
}

fn commit(connection: &mut Connection, scope: &str, access: Access, work: Vec<Work>) -> rusqlite::Result<()> {
    if access != Access::Read {
        connection.pragma_update(None, "synchronous", if access == Access::Sync { "FULL" } else { "NORMAL" })?;
    }
    let behavior = if access == Access::Read { TransactionBehavior::Deferred } else { TransactionBehavior::Immediate };
    let transaction = connection.transaction_with_behavior(behavior)?;
    work.into_iter().try_for_each(|work| work(Records { connection: &transaction, scope }))?;
    transaction.commit()
}
