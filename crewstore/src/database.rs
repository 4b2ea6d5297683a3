//! The file: one table of numbered entries, each with a checksum.

use std::fs::{self, DirBuilder};
use std::path::Path;
use std::time::Duration;

use crewcore::base::text::digest;
use rusqlite::{Connection, Row, TransactionBehavior};

use crate::claim::private_file;
use crate::fault::Fault;

pub(crate) const VERSION: u32 = 1;
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// A run's first and last entry. One that is damaged is `None`.
pub struct Ends {
    pub run: String,
    pub first: Option<String>,
    pub last: Option<String>,
}

pub(crate) struct Database(Connection);

impl Database {
    pub fn open(file: &Path) -> Result<Self, Fault> {
        let folder = file.parent().unwrap_or(file);
        if !folder.exists() {
            let mut builder = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(folder)?;
            std::io::Write::write_all(&mut private_file(&folder.join(".gitignore"))?, b"*\n")?;
        }
        // SQLite does not wait for its turn to change the journal mode.
        let turn = private_file(&folder.join("setup.lock"))?;
        turn.lock()?;
        // Only if it is missing: to close a file is to lose this process's locks on it.
        if fs::symlink_metadata(file).is_err() {
            private_file(file)?;
        }
        let connection = Connection::open(file)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => connection.execute_batch(&format!(
                "PRAGMA auto_vacuum = FULL;
                 PRAGMA journal_mode = WAL;
                 BEGIN;
                 CREATE TABLE entries (
                     run TEXT NOT NULL, number INTEGER NOT NULL, checksum TEXT NOT NULL, entry TEXT NOT NULL,
                     PRIMARY KEY (run, number)
                 );
                 PRAGMA user_version = {VERSION};
                 COMMIT;"
            ))?,
            VERSION => {}
            newer => return Err(Fault::Newer(newer)),
        }
        connection.execute_batch("PRAGMA secure_delete = ON; PRAGMA cache_size = -256;")?;
        Ok(Self(connection))
    }

    pub fn length(&self, run: &str) -> Result<u32, Fault> {
        Ok(self.0.query_row("SELECT ifnull(max(number) + 1, 0) FROM entries WHERE run = ?", [run], |row| row.get(0))?)
    }

    /// Returns the number after the last. Without `sync` the entries outlive the process, but not a power cut.
    pub fn append(&mut self, run: &str, first: u32, entries: &[String], sync: bool) -> Result<u32, Fault> {
        self.0.pragma_update(None, "synchronous", if sync { "FULL" } else { "NORMAL" })?;
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut number = first;
        for entry in entries {
            transaction.prepare_cached("INSERT INTO entries VALUES (?, ?, ?, ?)")?.execute((
                run,
                number,
                digest(entry),
                entry,
            ))?;
            number += 1;
        }
        transaction.commit()?;
        Ok(number)
    }

    pub fn read(&self, run: &str) -> Result<Vec<String>, Fault> {
        let mut query = self.0.prepare("SELECT checksum, entry, number FROM entries WHERE run = ? ORDER BY number")?;
        let rows = query.query_map([run], |row| Ok((checked(row, 0), row.get::<_, u32>(2).ok())))?;
        let whole = |(row, expected): (rusqlite::Result<(Option<String>, _)>, u32)| {
            let (entry, number) = row?;
            entry.filter(|_| number == Some(expected)).ok_or_else(|| Fault::DamagedRun(run.to_owned()))
        };
        rows.zip(0..).map(whole).collect()
    }

    pub fn runs(&self) -> Result<Vec<Ends>, Fault> {
        let mut query = self.0.prepare(
            "SELECT span.run, first.checksum, first.entry, last.checksum, last.entry
             FROM (SELECT run, min(number) AS low, max(number) AS high FROM entries GROUP BY run) AS span
             JOIN entries AS first ON first.run = span.run AND first.number = low
             JOIN entries AS last ON last.run = span.run AND last.number = high
             ORDER BY first.rowid",
        )?;
        let ends =
            query.query_map([], |row| Ok(Ends { run: row.get(0)?, first: checked(row, 1), last: checked(row, 3) }))?;
        Ok(ends.collect::<Result<_, _>>()?)
    }

    pub fn remove(&mut self, runs: &[String]) -> Result<(), Fault> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for run in runs {
            transaction.prepare_cached("DELETE FROM entries WHERE run = ?")?.execute([run])?;
        }
        Ok(transaction.commit()?)
    }
}

/// The entry in the column after `column`, if it matches the checksum there.
fn checked(row: &Row<'_>, column: usize) -> Option<String> {
    let (checksum, entry): (String, String) = (row.get(column).ok()?, row.get(column + 1).ok()?);
    (digest(&entry) == checksum).then_some(entry)
}
