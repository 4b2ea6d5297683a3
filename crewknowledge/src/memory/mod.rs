//! Memory: dated records, each in one scope.
//!
//! A store keeps a record's text and its vectors and nothing else that comes of it, so to forget is only to delete.

#[cfg_attr(not(feature = "postgres"), path = "no_postgres.rs")]
mod postgres;
mod ranking;
mod sqlite;
mod trial;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use crewcore::base::text::fits;
use crewcore::lock;
use jiff::Timestamp;
use serde::Serialize;

pub use ranking::Recall;
pub use trial::TrialStore;

use crate::vectors::Vector;
use crate::{Result, STATE_FOLDER};

/// Both stores hold this number. Users keep their memory for good, so a new version needs a migration.
const VERSION: i32 = 1;
pub const MAX_RECORD_CHARS: usize = 100_000;
const MAX_SCOPE_CHARS: usize = 500;
/// A service may give each tenant a database.
const MAX_OPEN_STORES: usize = 64;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Record {
    pub id: String,
    pub scope: String,
    pub time: Timestamp,
    pub text: String,
    /// Where it came from, unless a person added it.
    pub run_id: Option<String>,
    pub task: Option<String>,
    pub agent: Option<String>,
    /// A later record of this scope with the same subject replaces it.
    #[serde(skip)]
    pub subject: Option<String>,
}

impl Record {
    /// Why it cannot be kept, if it cannot.
    pub fn fault(&self) -> Option<String> {
        let faults = [
            (self.text.trim().is_empty(), "its text is empty".to_owned()),
            (
                !fits(&self.text, MAX_RECORD_CHARS),
                format!("its text is past the limit of {MAX_RECORD_CHARS} characters"),
            ),
            (self.text.contains('\0'), "its text holds a NUL character".to_owned()),
            (self.scope.is_empty() || self.scope.contains(char::is_control), "its scope is no name".to_owned()),
            (
                !fits(&self.scope, MAX_SCOPE_CHARS),
                format!("its scope is past the limit of {MAX_SCOPE_CHARS} characters"),
            ),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map(|(_, fault)| fault)
    }
}

/// A scope of `None` is every scope.
#[async_trait]
pub trait Store: Send + Sync {
    /// All of them or none. One whose id is there already is passed over.
    async fn add(&self, records: Vec<Record>) -> Result<()>;

    /// By scope, and then oldest first.
    async fn records(&self, scope: Option<&str>) -> Result<Vec<Record>>;

    /// By the ids of their records.
    async fn vectors(&self, scope: Option<&str>, model: &str) -> Result<BTreeMap<String, Vector>>;

    /// One whose record has been forgotten meanwhile is passed over.
    async fn add_vectors(&self, model: &str, vectors: Vec<(String, Vector)>) -> Result<()>;

    /// Erases the records with these ids.
    async fn forget(&self, ids: Vec<String>) -> Result<()>;
}

/// The stores that one runtime has used, so that its runs share a connection to each.
#[derive(Default)]
pub struct Stores(Mutex<BTreeMap<String, Arc<dyn Store>>>);

impl Stores {
    /// `storage` is the URL of a database, or a folder from the project's. Nothing is opened yet.
    pub fn get(&self, storage: Option<&str>, project: &Path) -> Result<Arc<dyn Store>> {
        let storage = storage.map(str::trim).filter(|storage| !storage.is_empty()).unwrap_or(STATE_FOLDER);
        let url = match storage.split_once("://") {
            Some(("postgres" | "postgresql", _)) => storage,
            // It may be a setting of libpq's, with a password.
            None if !storage.contains('=') => return Ok(Arc::new(sqlite::Sqlite::new(&project.join(storage)))),
            _ => {
                return Err(
                    "`storage` is no folder and no URL of Postgres\n  fix: write postgres://HOST/DATABASE".to_owned()
                );
            }
        };
        let mut open = lock(&self.0);
        if let Some(store) = open.get(url) {
            return Ok(store.clone());
        }
        if open.len() >= MAX_OPEN_STORES {
            open.pop_first();
        }
        Ok(open.entry(url.to_owned()).or_insert(postgres::open(url)?).clone())
    }
}

fn newer(version: i32) -> String {
    format!("it has version {version}, and this crewkit reads up to {VERSION}\n  fix: upgrade crewkit")
}

/// Adds `fix`, unless the error has its own.
fn explained(store: &str, error: &str, fix: &str) -> String {
    let fix = if error.contains("\n  fix: ") { String::new() } else { format!("\n  fix: {fix}") };
    format!("the memory in {store} cannot be used: {error}{fix}")
}
