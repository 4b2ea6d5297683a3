//! The tables, and the removing of rows from them. The file is a cache, so one of another version is simply replaced.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use crewcore::base::private_files::{private_file, private_folder};
use rusqlite::{Connection, ErrorCode, ToSql, TransactionBehavior};

use crate::database::{Outcome, connect};

/// Raise it with any change to how a document is read, cut or made into terms.
const VERSION: u32 = 1;

/// A passage's id starts with its shelf's, so that a search can keep to some shelves without reading any passage.
pub(super) const SHELF_SHIFT: u32 = 36;

/// `listing` is a digest of the names and stamps of a shelf's documents, while it has them all.
const TABLES: &str = "
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE shelves (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, day_used INTEGER NOT NULL, listing TEXT
    );
    CREATE TABLE documents (
        id INTEGER PRIMARY KEY, shelf INTEGER NOT NULL, name TEXT NOT NULL, stamp TEXT NOT NULL, hash TEXT NOT NULL,
        is_read INTEGER NOT NULL, faults TEXT NOT NULL
    );
    CREATE INDEX documents_by_shelf ON documents (shelf);
    CREATE INDEX documents_with_faults ON documents (shelf, name) WHERE faults != '';
    CREATE TABLE passages (
        id INTEGER PRIMARY KEY, document INTEGER NOT NULL, digest TEXT NOT NULL, page INTEGER, heading TEXT,
        text TEXT NOT NULL
    );
    CREATE INDEX passages_by_document ON passages (document);
    CREATE INDEX passages_by_digest ON passages (digest);
    CREATE VIRTUAL TABLE terms USING fts5 (
        context, body, neighbours, content = '', contentless_delete = 1, tokenize = ascii
    );
    CREATE TABLE vectors (digest TEXT NOT NULL, model TEXT NOT NULL, vector BLOB NOT NULL, UNIQUE (digest, model));
    CREATE TABLE dropped (digest TEXT NOT NULL);";

pub(super) fn open(file: &Path) -> Outcome<Connection> {
    private_folder(file.parent().unwrap_or(file))?;
    let _turn = take_turn(&file.with_extension("setup.lock"))?;
    let mut connection = connect(file)?;
    let version = match connection.pragma_query_value(None, "user_version", |row| row.get(0)) {
        Err(error)
            if matches!(error.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)) =>
        {
            0
        }
        version => version?,
    };
    if version != VERSION {
        drop(connection);
        remove(file)?;
        connection = connect(file)?;
        connection.execute_batch(&format!("{TABLES} PRAGMA user_version = {VERSION}; COMMIT;"))?;
    }
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -8192;")?;
    Ok(connection)
}

/// Waits for any other process that has this lock. The system releases it if we die.
pub(super) fn take_turn(lock_file: &Path) -> std::io::Result<File> {
    let turn = private_file(lock_file)?;
    turn.lock().map(|()| turn)
}

pub(super) fn remove(file: &Path) -> std::io::Result<()> {
    ["db-wal", "db-shm", "db"].into_iter().try_for_each(|ending| {
        match std::fs::remove_file(file.with_extension(ending)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    })
}

/// Its vectors stay until [`drop_unused_vectors`], since a changed file keeps most of its passages.
pub(super) fn drop_document(connection: &Connection, document: i64) -> rusqlite::Result<()> {
    let statements = [
        "INSERT INTO dropped SELECT digest FROM passages WHERE document = ?",
        "DELETE FROM terms WHERE rowid IN (SELECT id FROM passages WHERE document = ?)",
        "DELETE FROM passages WHERE document = ?",
        "DELETE FROM documents WHERE id = ?",
    ];
    statements.into_iter().try_for_each(|sql| connection.prepare_cached(sql)?.execute([document]).map(drop))
}

pub(super) fn drop_unused_vectors(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(
        "DELETE FROM vectors WHERE digest IN (SELECT digest FROM dropped)
             AND NOT EXISTS (SELECT 1 FROM passages WHERE passages.digest = vectors.digest);
         DELETE FROM dropped;",
    )
}

/// Drops the shelves whose ids `query` selects, and returns how many documents they had.
pub(super) fn drop_shelves(connection: &mut Connection, query: &str, parameter: impl ToSql) -> Outcome<usize> {
    if !connection.prepare(query)?.exists([&parameter])? {
        return Ok(0);
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let documents = transaction
        .prepare(&format!("SELECT id FROM documents WHERE shelf IN ({query})"))?
        .query_map([&parameter], |row| row.get(0))?
        .collect::<Result<Vec<i64>, _>>()?;
    documents.iter().try_for_each(|document| drop_document(&transaction, *document))?;
    transaction.execute(&format!("DELETE FROM shelves WHERE id IN ({query})"), [&parameter])?;
    drop_unused_vectors(&transaction)?;
    transaction.commit()?;
    Ok(documents.len())
}
