//! `.crew/knowledge.db`: a cache of passages, their terms and their vectors.
//!
//! Each source has a shelf of its own, so that agents and crews can share the file and see only what they name.

mod embedding;
mod schema;
mod search;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::base::terms::Language;
use crewcore::base::text::digest;
use crewcore::spec::{KnowledgeSource, KnowledgeSpec, SourceContent};
use crewcore::values::embedder::Embedder;
use crewcore::values::report::Report;
use serde::Serialize;
use serde_json::json;

pub use search::Search;

use crate::database::Database;
use crate::{Result, STATE_FOLDER};

/// A folder of scans would bury every other warning.
const MAX_WARNINGS: usize = 20;

/// Reads the sources that are URLs.
#[async_trait]
pub trait Web: Send + Sync {
    async fn page(&self, url: &str) -> Result<String>;
}

/// The index as one run has it. Each source is looked at once, when it is first needed.
pub struct Index {
    project: PathBuf,
    database: Database,
    web: Arc<dyn Web>,
    report: Arc<Report>,
    synced: tokio::sync::Mutex<Synced>,
}

#[derive(Default)]
struct Synced {
    /// By key.
    shelves: BTreeMap<String, i64>,
    /// Each shelf that has all its vectors, with the embedder's identity.
    embedded: BTreeSet<(i64, String)>,
    changes: Changes,
}

/// What bringing sources up to date came to. The first four count files.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Changes {
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    pub unchanged: usize,
    /// Passages that were given a vector.
    pub embedded: usize,
    pub skipped: Vec<Skipped>,
}

impl std::ops::AddAssign for Changes {
    fn add_assign(&mut self, more: Self) {
        self.added += more.added;
        self.changed += more.changed;
        self.removed += more.removed;
        self.unchanged += more.unchanged;
        self.embedded += more.embedded;
        self.skipped.extend(more.skipped);
    }
}

/// A file, or a page of one, that could not be read.
#[derive(Debug, Clone, Serialize)]
pub struct Skipped {
    pub source: String,
    pub reason: String,
}

impl Index {
    pub fn new(project: &Path, web: Arc<dyn Web>, report: Arc<Report>) -> Self {
        let database = Database::new(project.join(STATE_FOLDER).join("knowledge.db"), schema::open);
        Self { project: project.to_owned(), database, web, report, synced: Default::default() }
    }

    /// Brings an agent's sources up to date, and returns their shelves.
    pub async fn sync(&self, knowledge: &KnowledgeSpec, embedder: Option<&dyn Embedder>) -> Result<Vec<i64>> {
        let mut synced = self.synced.lock().await;
        let language = knowledge.knowledge_config.language();
        let mut shelves = Vec::new();
        for source in &knowledge.knowledge_sources {
            let key = digest(&json!([source.value, language.code()]).to_string());
            let shelf = match synced.shelves.get(&key) {
                Some(shelf) => *shelf,
                None => self.sync_one(&key, source, &language, &mut synced.changes).await?,
            };
            synced.shelves.insert(key, shelf);
            if let Some(embedder) = embedder.filter(|it| !synced.embedded.contains(&(shelf, it.identity()))) {
                synced.changes.embedded += self.embed_shelf(shelf, embedder).await?;
                synced.embedded.insert((shelf, embedder.identity()));
            }
            shelves.push(shelf);
        }
        Ok(shelves)
    }

    async fn sync_one(
        &self,
        key: &str,
        source: &KnowledgeSource,
        language: &Language,
        all: &mut Changes,
    ) -> Result<i64> {
        let page = match &source.content {
            SourceContent::Url(url) => Some(self.web.page(url).await.map_err(|reason| {
                format!(
                    "the knowledge source {url} cannot be read: {reason}\n  fix: correct it, or save it in `knowledge/`"
                )
            })?),
            _ => None,
        };
        let job = sync::Job {
            project: self.project.clone(),
            lock_file: self.database.file.with_extension("lock"),
            key: key.to_owned(),
            source: source.clone(),
            language: language.clone(),
            page,
            report: self.report.clone(),
        };
        let synced = self.database.with(move |connection, is_abandoned| job.run(connection, is_abandoned)).await;
        let (shelf, changes) = synced.map_err(|error| self.explain(error))?;
        for Skipped { source, reason } in changes.skipped.iter().take(MAX_WARNINGS) {
            self.report.warn(format!("knowledge: `{source}`: {reason}"));
        }
        if let Some(more) = changes.skipped.len().checked_sub(MAX_WARNINGS).filter(|more| *more > 0) {
            self.report.warn(format!("knowledge: {more} more are skipped, which `crew knowledge index` lists"));
        }
        *all += changes;
        Ok(shelf)
    }

    /// Drops every source that this index was not asked for, and says what all its syncs came to.
    pub async fn conclude(&self) -> Result<Changes> {
        let synced = self.synced.lock().await;
        let kept = json!(synced.shelves.values().collect::<Vec<_>>());
        let others = "SELECT id FROM shelves WHERE id NOT IN (SELECT value FROM json_each(?))";
        let removed =
            self.database.with(move |connection, _| schema::drop_shelves(connection, others, kept.to_string()));
        let removed = removed.await.map_err(|error| self.explain(error))?;
        Ok(Changes { removed: synced.changes.removed + removed, ..synced.changes.clone() })
    }

    /// Starts again from nothing.
    pub fn clear(&self) -> Result<()> {
        self.database.close();
        schema::remove(&self.database.file).map_err(|error| self.explain(error.into()))
    }

    /// Our own errors have their fix already.
    fn explain(&self, error: BoxError) -> String {
        if !error.is::<rusqlite::Error>() && !error.is::<std::io::Error>() {
            return error.to_string();
        }
        let fix = "check the folder's permissions and free space, or run `crew knowledge index --rebuild`";
        format!("the index {} cannot be used: {error}\n  fix: {fix}", self.database.file.display())
    }
}
