//! The file: one table of numbered entries, each with a checksum.

use std::collections::VecDeque;
use std::fs;
use std::path::Path;
use std::time::Duration;

use crewcore::base::private_files::{private_file, private_folder};
use crewcore::base::text::digest;
use crewcore::values::journal::RunEnds;
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior};

use crate::fault::Fault;

pub(crate) const VERSION: u32 = 1;
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// How much one transaction removes, unless a single run is larger. The write-ahead log grows by about as much.
const REMOVED_AT_ONCE_BYTES: i64 = 2 << 20;
/// Each run's first entry, with its last. The first is the one that no entry of its run comes before.
const ENDS: &str = "SELECT first.run, first.checksum, first.entry, last.checksum, last.entry
    FROM entries AS first CROSS JOIN entries AS last
    WHERE NOT EXISTS (SELECT 1 FROM entries WHERE run = first.run AND number < first.number)
    AND last.rowid = (SELECT rowid FROM entries WHERE run = first.run ORDER BY number DESC LIMIT 1)";

pub(crate) struct Database(Connection);

impl Database {
    pub fn open(file: &Path) -> Result<Self, Fault> {
        let folder = file.parent().unwrap_or(file);
        private_folder(folder)?;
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

    /// Rows are numbered in the order of their writing, so this reads back only as far as the runs that it returns.
    pub fn latest(&self, before: Option<&str>, limit: usize) -> Result<Vec<RunEnds>, Fault> {
        let end = match before {
            Some(run) => self.first_row(run)?.ok_or_else(|| Fault::Removed(run.to_owned()))?,
            None => i64::MAX,
        };
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.ends("first.rowid < ? ORDER BY first.rowid DESC LIMIT ?", (end, limit))
    }

    fn first_row(&self, run: &str) -> Result<Option<i64>, Fault> {
        let query = "SELECT rowid FROM entries WHERE run = ? ORDER BY number LIMIT 1";
        Ok(self.0.query_row(query, [run], |row| row.get(0)).optional()?)
    }

    pub fn with_id(&self, run: &str) -> Result<Vec<RunEnds>, Fault> {
        self.ends("first.run = ?", [run])
    }

    pub fn starting_with(&self, prefix: &str) -> Result<Vec<RunEnds>, Fault> {
        self.ends("first.run >= ? AND first.run < ?", (prefix, format!("{prefix}{}", char::MAX)))
    }

    pub fn page_starting_with(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<RunEnds>, Fault> {
        let parameters = (after, format!("{prefix}{}", char::MAX), limit as i64);
        self.ends("first.run > ? AND first.run < ? ORDER BY first.run LIMIT ?", parameters)
    }

    /// No index helps with this, so every id is looked at.
    pub fn ending_with(&self, suffix: &str) -> Result<Vec<RunEnds>, Fault> {
        self.ends("first.run IN (SELECT run FROM entries WHERE number = 0 AND substr(run, -length(?1)) = ?1)", [suffix])
    }

    fn ends(&self, condition: &str, parameters: impl Params) -> Result<Vec<RunEnds>, Fault> {
        let mut query = self.0.prepare_cached(&format!("{ENDS} AND {condition}"))?;
        let entry = |row: &Row<'_>, column| checked(row, column).unwrap_or_default();
        let ends = query
            .query_map(parameters, |row| Ok(RunEnds::new(row.get::<_, String>(0)?, entry(row, 1), entry(row, 3))))?;
        Ok(ends.collect::<Result<_, _>>()?)
    }

    /// Removes whole runs from the front of `runs`, as many as one short transaction takes, and gives their room back.
    pub fn remove_some(&mut self, runs: &mut VecDeque<String>, is_claimed: impl Fn(&str) -> bool) -> Result<(), Fault> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut bytes = 0;
        while bytes < REMOVED_AT_ONCE_BYTES
            && let Some(run) = runs.pop_front()
        {
            if is_claimed(&run) {
                return Err(Fault::Held(run));
            }
            let mut size =
                transaction.prepare_cached("SELECT total(octet_length(entry) + 200) FROM entries WHERE run = ?")?;
            bytes += size.query_row([&run], |row| row.get::<_, f64>(0))? as i64;
            transaction.prepare_cached("DELETE FROM entries WHERE run = ?")?.execute([&run])?;
        }
        transaction.commit()?;
        Ok(self.0.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?)
    }
}

/// The entry in the column after `column`, if it matches the checksum there.
fn checked(row: &Row<'_>, column: usize) -> Option<String> {
    let (checksum, entry): (String, String) = (row.get(column).ok()?, row.get(column + 1).ok()?);
    (digest(&entry) == checksum).then_some(entry)
}
