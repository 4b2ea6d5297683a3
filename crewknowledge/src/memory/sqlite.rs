//! `memory.db`. It has no write-ahead log, in which a forgotten text would stay.

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use jiff::Timestamp;
use rusqlite::{Connection, Row, TransactionBehavior};

use super::{Record, Store, VERSION, explained, newer};
use crate::Result;
use crate::database::{Database, Outcome, connect};
use crate::vectors::Vector;

/// `time` is in microseconds since 1970, in UTC.
const TABLES: &str = "
    CREATE TABLE records (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, time INTEGER NOT NULL,
        text TEXT NOT NULL, run_id TEXT, task TEXT, agent TEXT, subject TEXT
    );
    CREATE INDEX records_by_scope ON records (scope, subject);
    CREATE TABLE vectors (
        id TEXT NOT NULL REFERENCES records (id) ON DELETE CASCADE, model TEXT NOT NULL, vector BLOB NOT NULL,
        PRIMARY KEY (id, model)
    );";

pub(super) struct Sqlite(Database);

fn open(file: &Path) -> Outcome<Connection> {
    let mut connection = connect(file)?;
    connection.execute_batch("PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;")?;
    let version = |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get(0));
    if version(&connection)? == 0 {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if version(&transaction)? == 0 {
            transaction.execute_batch(&format!("{TABLES} PRAGMA user_version = {VERSION};"))?;
        }
        transaction.commit()?;
    }
    match version(&connection)? {
        VERSION => Ok(connection),
        other => Err(newer(other).into()),
    }
}

fn record(row: &Row<'_>) -> rusqlite::Result<Record> {
    Ok(Record {
        id: row.get(0)?,
        scope: row.get(1)?,
        time: Timestamp::from_microsecond(row.get(2)?).unwrap_or_default(),
        text: row.get(3)?,
        run_id: row.get(4)?,
        task: row.get(5)?,
        agent: row.get(6)?,
        subject: row.get(7)?,
    })
}

/// One condition for both would keep SQLite from using its index.
fn within(scope: Option<&str>) -> &'static str {
    if scope.is_some() { "scope = ?1" } else { "?1 IS NULL" }
}

impl Sqlite {
    pub fn new(folder: &Path) -> Self {
        let file =
            if folder.extension().is_some_and(|it| it == "db") { folder.to_owned() } else { folder.join("memory.db") };
        Self(Database::new(file, open))
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let fix = "check its permissions and free space; if it is damaged, restore it or move it away";
        let outcome = self.0.with(move |connection, _| work(connection)).await;
        outcome.map_err(|error| explained(&self.0.file.display().to_string(), &error.to_string(), fix))
    }

    async fn write(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static) -> Result<()> {
        self.with(move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            work(&transaction)?;
            Ok(transaction.commit()?)
        })
        .await
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn add(&self, records: Vec<Record>) -> Result<()> {
        self.write(move |connection| {
            let mut insert =
                connection.prepare("INSERT OR IGNORE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?;
            let mut supersede =
                connection.prepare("DELETE FROM records WHERE scope = ? AND subject = ? AND id != ?")?;
            for Record { id, scope, time, text, run_id, task, agent, subject } in &records {
                if insert.execute((id, scope, time.as_microsecond(), text, run_id, task, agent, subject))? > 0 {
                    supersede.execute((scope, subject, id))?;
                }
            }
            Ok(())
        })
        .await
    }

    async fn records(&self, scope: Option<&str>) -> Result<Vec<Record>> {
        if matches!(self.0.file.try_exists(), Ok(false)) {
            return Ok(Vec::new());
        }
        let columns = "id, scope, time, text, run_id, task, agent, subject";
        let query = format!("SELECT {columns} FROM records WHERE {} ORDER BY scope, time, number", within(scope));
        let scope = scope.map(str::to_owned);
        self.with(move |connection| {
            Ok(connection.prepare(&query)?.query_map([scope], record)?.collect::<rusqlite::Result<_>>()?)
        })
        .await
    }

    async fn vectors(&self, scope: Option<&str>, model: &str) -> Result<BTreeMap<String, Vector>> {
        let query =
            format!("SELECT id, vector FROM records JOIN vectors USING (id) WHERE {} AND model = ?2", within(scope));
        let parameters = (scope.map(str::to_owned), model.to_owned());
        self.with(move |connection| {
            let mut query = connection.prepare(&query)?;
            Ok(query.query_map(parameters, |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<rusqlite::Result<_>>()?)
        })
        .await
    }

    async fn add_vectors(&self, model: &str, vectors: Vec<(String, Vector)>) -> Result<()> {
        let model = model.to_owned();
        self.write(move |connection| {
            let mut insert =
                connection.prepare("INSERT OR IGNORE INTO vectors SELECT id, ?2, ?3 FROM records WHERE id = ?1")?;
            vectors.iter().try_for_each(|(id, vector)| insert.execute((id, &model, vector)).map(drop))
        })
        .await
    }

    async fn forget(&self, ids: Vec<String>) -> Result<()> {
        self.write(move |connection| {
            let mut delete = connection.prepare("DELETE FROM records WHERE id = ?")?;
            ids.iter().try_for_each(|id| delete.execute([id]).map(drop))
        })
        .await?;
        // A row that was moved between pages earlier may have left a copy, which deleting it does not reach.
        self.with(|connection| Ok(connection.execute_batch("VACUUM")?)).await
    }
}
