//! The journal, as one SQLite file that several processes share. It does not look inside an entry.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.

mod claim;
mod database;
mod fault;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::values::journal::RunLog;
use tokio::sync::Mutex;

use claim::Claim;
use database::Database;
pub use database::Ends;
use fault::Fault;

#[derive(Clone)]
pub struct Store {
    folder: Arc<Path>,
    /// Opened at its first use.
    database: Arc<Mutex<Option<Database>>>,
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder: folder.into(), database: Arc::default() }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.join("journal.db")
    }

    pub async fn claim(&self, run: &str) -> Result<Box<dyn RunLog>, String> {
        let (folder, run) = (self.folder.clone(), run.to_owned());
        let store = self.clone();
        self.with(move |database| {
            let claim = Claim::take(&folder, &run)?;
            Ok(Box::new(Log { next: database.length(&run)?, store, run, _claim: claim }) as _)
        })
        .await
    }

    /// A run's entries, whoever holds it.
    pub async fn read(&self, run: &str) -> Result<Vec<String>, String> {
        let run = run.to_owned();
        self.if_there(move |database| database.read(&run)).await
    }

    /// The first and the last entry of each run, oldest run first, and whether some process holds it.
    pub async fn runs(&self) -> Result<Vec<(Ends, bool)>, String> {
        let folder = self.folder.clone();
        let with_holder = move |ends: Ends| (Claim::is_held(&folder, &ends.run), ends);
        self.if_there(|database| {
            Ok(database.runs()?.into_iter().map(with_holder).map(|(held, ends)| (ends, held)).collect())
        })
        .await
    }

    /// Removes all of `runs`, or none if one is held.
    pub async fn remove(&self, runs: Vec<String>) -> Result<(), String> {
        let folder = self.folder.clone();
        self.if_there(move |database| match runs.iter().find(|run| Claim::is_held(&folder, run)) {
            Some(run) => Err(Fault::Held(run.clone())),
            None => database.remove(&runs),
        })
        .await
    }

    /// Looking at a journal does not make one.
    async fn if_there<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Database) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, String> {
        if self.file().exists() { self.with(work).await } else { Ok(T::default()) }
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Database) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, String> {
        let (mut slot, file) = (self.database.clone().lock_owned().await, self.file());
        let outcome = tokio::task::spawn_blocking(move || match &mut *slot {
            Some(database) => work(database),
            None => work(slot.insert(Database::open(&file)?)),
        });
        outcome.await.map_err(|error| error.to_string())?.map_err(|fault| fault.explain(&self.file()))
    }
}

struct Log {
    store: Store,
    run: String,
    /// The number of the next entry. Were there ever a second writer, the two would clash on it.
    next: u32,
    _claim: Claim,
}

#[async_trait]
impl RunLog for Log {
    async fn read(&mut self) -> Result<Vec<String>, BoxError> {
        Ok(self.store.read(&self.run).await?)
    }

    async fn append(&mut self, entries: Vec<String>, sync: bool) -> Result<(), BoxError> {
        let (run, first) = (self.run.clone(), self.next);
        self.next = self.store.with(move |database| database.append(&run, first, &entries, sync)).await?;
        Ok(())
    }
}
