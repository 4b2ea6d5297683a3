//! The journal, as one SQLite file that several processes share. It does not look inside an entry.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.

mod claim;
mod database;
mod fault;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::values::journal::{RunEnds, RunLog};
use tokio::sync::Mutex;

use claim::Claim;
use database::Database;
use fault::Fault;
pub use fault::StoreError;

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

    pub async fn claim(&self, run: &str) -> Result<Box<dyn RunLog>, StoreError> {
        let folder = self.folder.clone();
        let run = run.to_owned();
        let store = self.clone();
        self.with(move |database| {
            let claim = Claim::take(&folder, &run)?;
            Ok(Box::new(Log { next: database.length(&run)?, store, run, _claim: claim }) as _)
        })
        .await
    }

    /// A run's entries, whoever holds it.
    pub async fn read(&self, run: &str) -> Result<Vec<String>, StoreError> {
        let run = run.to_owned();
        self.if_there(move |database| database.read(&run)).await
    }

    pub fn is_claimed(&self, run: &str) -> bool {
        Claim::is_held(&self.folder, run)
    }

    /// At most `limit` of the runs that began before the one with that id, the latest first.
    pub async fn latest(&self, before: Option<&str>, limit: usize) -> Result<Vec<RunEnds>, StoreError> {
        let before = before.map(str::to_owned);
        self.if_there(move |database| database.latest(before.as_deref(), limit)).await
    }

    /// The runs whose ids start with `prefix`.
    pub async fn starting_with(&self, prefix: &str) -> Result<Vec<RunEnds>, StoreError> {
        let prefix = prefix.to_owned();
        self.if_there(move |database| database.starting_with(&prefix)).await
    }

    /// At most `limit` of those, in the order of their ids, from the one after the id `after`.
    pub async fn page_starting_with(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<RunEnds>, StoreError> {
        let (prefix, after) = (prefix.to_owned(), after.to_owned());
        self.if_there(move |database| database.page_starting_with(&prefix, &after, limit)).await
    }

    /// The run with this id, or none.
    pub async fn with_id(&self, run: &str) -> Result<Vec<RunEnds>, StoreError> {
        let run = run.to_owned();
        self.if_there(move |database| database.with_id(&run)).await
    }

    /// The runs whose ids end with `suffix`.
    pub async fn ending_with(&self, suffix: &str) -> Result<Vec<RunEnds>, StoreError> {
        let suffix = suffix.to_owned();
        self.if_there(move |database| database.ending_with(&suffix)).await
    }

    /// Removes `runs` in order, or none if one is held. It stops at one that is claimed meanwhile.
    pub async fn remove(&self, mut runs: VecDeque<String>) -> Result<(), StoreError> {
        if let Some(held) = runs.iter().find(|run| self.is_claimed(run)) {
            return Err(self.error(Fault::Held(held.clone())));
        }
        loop {
            let store = self.clone();
            let began = Instant::now();
            let remove_some = move |database: &mut Database| {
                database.remove_some(&mut runs, |run| store.is_claimed(run)).map(|()| runs)
            };
            runs = self.if_there(remove_some).await?;
            if runs.is_empty() {
                return Ok(());
            }
            // SQLite has no queue of writers. Another process gets its turn only if it tries while the lock is free.
            tokio::time::sleep(began.elapsed() / 2).await;
        }
    }

    fn error(&self, fault: Fault) -> StoreError {
        StoreError { file: self.file(), fault }
    }

    /// Looking at a journal does not make one.
    async fn if_there<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Database) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        if self.file().exists() { self.with(work).await } else { Ok(T::default()) }
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Database) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut slot = self.database.clone().lock_owned().await;
        let file = self.file();
        let outcome = tokio::task::spawn_blocking(move || match &mut *slot {
            Some(database) => work(database),
            None => work(slot.insert(Database::open(&file)?)),
        });
        outcome.await.map_err(|panic| Fault::System(panic.into())).flatten().map_err(|fault| self.error(fault))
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
        let run = self.run.clone();
        let first = self.next;
        self.next = self.store.with(move |database| database.append(&run, first, &entries, sync)).await?;
        Ok(())
    }
}
