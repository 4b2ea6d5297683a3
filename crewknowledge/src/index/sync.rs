//! Bringing one source's shelf up to date. A document is replaced whole or not at all.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crewcore::base::terms::Language;
use crewcore::base::text::digest;
use crewcore::spec::{KnowledgeSource, SourceContent};
use crewcore::values::report::Report;
use crewdocs::{Document, IsAbandoned};
use rusqlite::{Connection, OptionalExtension};
use sha2::{Digest, Sha256};

use super::embedding::embedded_text;
use super::schema::{self, SHELF_SHIFT};
use super::{Changes, Skipped};
use crate::database::Outcome;
use crate::passages::{Section, cut};
use crate::sources::Found;

/// How much work a kill can cost, and how long another writer may have to wait.
const COMMIT_EVERY: Duration = Duration::from_millis(500);
/// Another crew may share the file, so a run drops only the shelves that nobody has used for this long.
const DAYS_KEPT: i64 = 30;
const STEP: &str = "Reading files";

pub(super) struct Job {
    pub project: PathBuf,
    pub lock_file: PathBuf,
    pub key: String,
    pub source: KnowledgeSource,
    pub language: Language,
    /// The text of a source that is a URL.
    pub page: Option<String>,
    pub report: Arc<Report>,
}

/// A document as the source has it now.
struct Entry<'a> {
    name: String,
    stamp: String,
    read: Box<dyn Fn() -> Result<Vec<u8>, String> + 'a>,
}

/// A document as the shelf has it.
struct Known {
    id: i64,
    stamp: String,
    hash: String,
}

impl Job {
    pub fn run(&self, connection: &mut Connection, is_abandoned: IsAbandoned<'_>) -> Outcome<(i64, Changes)> {
        let _turn = schema::take_turn(&self.lock_file)?;
        let shelf = self.shelf(connection)?;
        let in_memory = |name: String, text: &str| {
            let bytes = text.as_bytes().to_vec();
            vec![Entry { name, stamp: digest(text), read: Box::new(move || Ok(bytes.clone())) }]
        };
        let mut found = None;
        let entries = match &self.source.content {
            SourceContent::Text(text) => in_memory(format!("note-{}", &digest(text)[..6]), text),
            SourceContent::Url(url) => {
                in_memory(self.report.secrets.scrub(url).into_owned(), self.page.as_deref().unwrap_or_default())
            }
            SourceContent::Path(path) => {
                let at = Found::at(&self.project, path).map_err(|(fault, fix)| format!("{fault}\n  fix: {fix}"))?;
                let found = &*found.insert(at);
                let files = found.files().map_err(|reason| format!("the knowledge source `{path}`: {reason}"))?;
                let entry = |file: crate::sources::File| Entry {
                    name: file.name(),
                    stamp: file.stamp.clone(),
                    read: Box::new(move || found.read(&file)),
                };
                files.into_iter().map(entry).collect()
            }
        };
        let updated = self.update(connection, shelf, &entries, is_abandoned);
        if !connection.is_autocommit() {
            connection.execute_batch("ROLLBACK")?;
        }
        let mut changes = updated?;
        changes.skipped = faults(connection, shelf)?;
        let query = "SELECT 1 FROM documents WHERE shelf = ? AND is_read";
        if let Some(Skipped { source, reason }) = changes.skipped.first()
            && !connection.prepare(query)?.exists([shelf])?
        {
            let what =
                if entries.len() == 1 { "the knowledge source" } else { "no file of a knowledge source can be used:" };
            let reason = reason.trim_start_matches("it is skipped, because ");
            return Err(format!("{what} `{source}` cannot be read: {reason}\n  fix: replace it, or remove it").into());
        }
        Ok((shelf, changes))
    }

    /// It writes only on the first use of a day.
    fn shelf(&self, connection: &mut Connection) -> Outcome<i64> {
        let today = jiff::Timestamp::now().as_second() / 86_400;
        let query = "SELECT id FROM shelves WHERE key = ? AND day_used = ?";
        if let Some(shelf) = connection.query_row(query, (&self.key, today), |row| row.get(0)).optional()? {
            return Ok(shelf);
        }
        let upsert =
            "INSERT INTO shelves (key, day_used) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET day_used = ?2 RETURNING id";
        let shelf = connection.query_row(upsert, (&self.key, today), |row| row.get(0))?;
        schema::drop_shelves(connection, "SELECT id FROM shelves WHERE day_used < ?", today - DAYS_KEPT)?;
        Ok(shelf)
    }

    fn update(
        &self,
        connection: &Connection,
        shelf: i64,
        entries: &[Entry<'_>],
        is_abandoned: IsAbandoned<'_>,
    ) -> Outcome<Changes> {
        let listing = listing_of(entries);
        if connection.prepare("SELECT 1 FROM shelves WHERE id = ? AND listing = ?")?.exists((shelf, &listing))? {
            return Ok(Changes { unchanged: entries.len(), ..Changes::default() });
        }
        let mut known = known_documents(connection, shelf)?;
        let with_known = entries.iter().map(|entry| (entry, known.remove(&entry.name)));
        let is_touched =
            |(entry, known): &(&Entry<'_>, Option<Known>)| known.as_ref().is_none_or(|it| it.stamp != entry.stamp);
        let touched: Vec<_> = with_known.filter(is_touched).collect();
        let mut changes =
            Changes { removed: known.len(), unchanged: entries.len() - touched.len(), ..Changes::default() };
        if touched.is_empty() && known.is_empty() {
            return Ok(changes);
        }
        self.report.indexing(STEP, 0, touched.len());
        connection.execute_batch("BEGIN IMMEDIATE")?;
        connection.execute("UPDATE shelves SET listing = NULL WHERE id = ?", [shelf])?;
        known.values().try_for_each(|gone| schema::drop_document(connection, gone.id))?;
        let mut committed = Instant::now();
        for (done, (entry, known)) in touched.iter().enumerate() {
            let bytes = (entry.read)();
            let hash = bytes.as_ref().map(|bytes| format!("{:x}", Sha256::digest(bytes))).unwrap_or_default();
            if let Some(known) = known.as_ref().filter(|known| known.hash == hash && !hash.is_empty()) {
                connection
                    .prepare_cached("UPDATE documents SET stamp = ? WHERE id = ?")?
                    .execute((&entry.stamp, known.id))?;
                changes.unchanged += 1;
            } else {
                let document = bytes.and_then(|bytes| self.read(&entry.name, &bytes, is_abandoned));
                if is_abandoned() {
                    return Err("nobody waits for it any more".into());
                }
                known.iter().try_for_each(|known| schema::drop_document(connection, known.id))?;
                self.add(connection, shelf, entry, &hash, &document)?;
                *(if known.is_some() { &mut changes.changed } else { &mut changes.added }) +=
                    usize::from(document.is_ok());
            }
            if committed.elapsed() > COMMIT_EVERY && done + 1 < touched.len() {
                connection.execute_batch("COMMIT; BEGIN IMMEDIATE")?;
                committed = Instant::now();
                self.report.indexing(STEP, done + 1, touched.len());
            }
        }
        schema::drop_unused_vectors(connection)?;
        connection.execute("UPDATE shelves SET listing = ? WHERE id = ?", (listing, shelf))?;
        connection.execute_batch("COMMIT")?;
        self.report.indexing(STEP, touched.len(), touched.len());
        Ok(changes)
    }

    fn read(&self, name: &str, bytes: &[u8], is_abandoned: IsAbandoned<'_>) -> Result<Document, String> {
        let mut document = match self.source.content {
            SourceContent::Path(_) => crewdocs::read(name, bytes, is_abandoned)?,
            _ => Document::of_markdown(String::from_utf8_lossy(bytes).into_owned()),
        };
        document.parts.iter_mut().for_each(|part| self.report.secrets.scrub_in_place(&mut part.text));
        Ok(document)
    }

    fn add(
        &self,
        connection: &Connection,
        shelf: i64,
        entry: &Entry<'_>,
        hash: &str,
        document: &Result<Document, String>,
    ) -> rusqlite::Result<()> {
        let faults = match document {
            Ok(document) => document.left_out.join("\n"),
            Err(reason) => format!("it is skipped, because {}", reason.replace('\n', " ")),
        };
        let insert = "INSERT INTO documents (shelf, name, stamp, hash, is_read, faults) VALUES (?, ?, ?, ?, ?, ?)";
        let id = connection.prepare_cached(insert)?.insert((
            shelf,
            &entry.name,
            &entry.stamp,
            hash,
            document.is_ok(),
            faults,
        ))?;
        let Ok(document) = document else { return Ok(()) };

        let last = "SELECT ifnull(max(id), ?1) FROM passages WHERE id BETWEEN ?1 AND ?2 - 1";
        let range = (shelf << SHELF_SHIFT, (shelf + 1) << SHELF_SHIFT);
        let mut passage_id: i64 = connection.prepare_cached(last)?.query_row(range, |row| row.get(0))?;
        let title = Path::new(&entry.name).with_extension("");
        let title =
            if matches!(self.source.content, SourceContent::Path(_)) { title.to_string_lossy() } else { "".into() };
        let terms = |text: &str| self.language.terms(text, |_| false).join(" ");
        cut(document, &self.source, |Section { page, heading, passages }| {
            let context = terms(&format!("{title}\n{}", heading.as_deref().unwrap_or_default()));
            let mut bodies = passages.iter().map(|text| terms(text)).peekable();
            let mut before = String::new();
            for text in &passages {
                let body = bodies.next().unwrap_or_default();
                let neighbours = format!("{before} {}", bodies.peek().map_or("", String::as_str));
                passage_id += 1;
                let insert = "INSERT INTO terms (rowid, context, body, neighbours) VALUES (?, ?, ?, ?)";
                connection.prepare_cached(insert)?.execute((passage_id, &context, &body, neighbours))?;
                let row = (passage_id, id, digest(&embedded_text(heading.as_deref(), text)), page, &heading, text);
                connection.prepare_cached("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)")?.execute(row)?;
                before = body;
            }
            Ok(())
        })
    }
}

fn listing_of(entries: &[Entry<'_>]) -> String {
    let mut hash = Sha256::new();
    for part in entries.iter().flat_map(|entry| [&entry.name, "\0", &entry.stamp, "\0"]) {
        hash.update(part);
    }
    format!("{:x}", hash.finalize())
}

/// By name.
fn known_documents(connection: &Connection, shelf: i64) -> rusqlite::Result<HashMap<String, Known>> {
    connection
        .prepare("SELECT name, id, stamp, hash FROM documents WHERE shelf = ?")?
        .query_map([shelf], |row| Ok((row.get(0)?, Known { id: row.get(1)?, stamp: row.get(2)?, hash: row.get(3)? })))?
        .collect()
}

fn faults(connection: &Connection, shelf: i64) -> rusqlite::Result<Vec<Skipped>> {
    let mut query =
        connection.prepare("SELECT name, faults FROM documents WHERE shelf = ? AND faults != '' ORDER BY name")?;
    let mut skipped = Vec::new();
    for row in query.query_map([shelf], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)))? {
        let (source, faults) = row?;
        skipped.extend(faults.lines().map(|reason| Skipped { source: source.clone(), reason: reason.to_owned() }));
    }
    Ok(skipped)
}
