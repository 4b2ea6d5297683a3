//! Finding the passages that bear on a query.

use std::collections::BTreeSet;

use crewcore::base::ranking::{CANDIDATES, Scores, fuse};
use crewcore::base::terms::Language;
use crewcore::spec::KnowledgeSpec;
use crewcore::values::embedder::Embedder;
use crewcore::values::knowledge::Passage;
use rusqlite::{Connection, Row};
use serde_json::json;

use super::Index;
use super::schema::SHELF_SHIFT;
use crate::database::Outcome;
use crate::passages::PASSAGE_CHARS;
use crate::vectors::Nearest;
use crate::{Result, query};

const DEFAULT_RESULTS: usize = 5;
/// What a word counts for in the passage before or after, against one in the passage itself, its headings or its file's name.
const NEIGHBOUR_WEIGHT: f64 = 0.25;
const PASSAGES: &str = "SELECT name, page, heading, text FROM passages JOIN documents ON documents.id = document";

/// One agent's view of the index.
pub struct Search<'a> {
    pub index: &'a Index,
    pub knowledge: &'a KnowledgeSpec,
    pub embedder: Option<&'a dyn Embedder>,
}

impl Search<'_> {
    fn results_limit(&self) -> usize {
        self.knowledge.knowledge_config.results_limit.map_or(DEFAULT_RESULTS, |limit| limit.get() as usize)
    }

    fn max_chars(&self) -> usize {
        let sizes = self.knowledge.knowledge_sources.iter().filter_map(|source| source.chunk_size);
        let largest = sizes.map(|size| size.get() as usize).fold(PASSAGE_CHARS, usize::max);
        let set = self.knowledge.knowledge_config.max_chars;
        set.map_or(self.results_limit().saturating_mul(largest), |limit| limit.get() as usize)
    }

    /// Every passage, if they all fit `max_chars`, and else the best.
    pub async fn all_or_best(&self, query: &str) -> Result<Vec<Passage>> {
        let (shelves, max_chars) = (self.index.sync(self.knowledge, self.embedder).await?, self.max_chars());
        let all = self.index.database.with(move |connection, _| all_within(connection, &shelves, max_chars)).await;
        match all.map_err(|error| self.index.explain(error))? {
            Some(all) => Ok(all),
            None => self.best(query).await,
        }
    }

    /// As many of the best as `results_limit` and `max_chars` allow, and at least one.
    pub async fn best(&self, query: &str) -> Result<Vec<Passage>> {
        let mut passages = self.first(query, self.results_limit()).await?;
        let lengths = passages.iter().scan(0, |sum, passage| {
            *sum += passage.text.chars().count();
            Some(*sum)
        });
        let fitting = lengths.take_while(|length| *length <= self.max_chars()).count();
        passages.truncate(fitting.max(1));
        Ok(passages)
    }

    pub async fn first(&self, query: &str, count: usize) -> Result<Vec<Passage>> {
        let Self { index, knowledge, embedder } = *self;
        let shelves = index.sync(knowledge, embedder).await?;
        let meaning = match embedder.filter(|_| !query.trim().is_empty()) {
            Some(embedder) => Some((Nearest::to(query, embedder, &index.report).await?, embedder.identity())),
            None => None,
        };
        let language = knowledge.knowledge_config.language();
        let terms = query::terms(query, &language);
        let threshold = knowledge.knowledge_config.score_threshold;
        let found = index.database.with(move |connection, _| {
            let connection = connection.transaction()?;
            check_shelves(&connection, &shelves)?;
            let by_keywords = by_keywords(&connection, &shelves, &terms, count.max(CANDIDATES))?;
            let has_vectors = meaning.is_some();
            let mut ranked = match meaning {
                Some((mut nearest, model)) => {
                    scan_vectors(&connection, &shelves, &model, &mut nearest)?;
                    nearest.fused_with(&by_keywords, threshold)
                }
                None => fuse(&[(&by_keywords, 1.0)]),
            };
            ranked.extend(by_keywords.iter().skip(CANDIDATES).map(|(id, _)| (*id, 0.0)));
            let mut read = connection.prepare_cached(&format!("{PASSAGES} WHERE passages.id = ?"))?;
            let mut passages = Distinct::default();
            for (id, score) in ranked {
                if passages.all.len() == count {
                    break;
                }
                let found = Passage { score, ..read.query_row([id], passage)? };
                if has_vectors || has_a_term(&found, &terms, &language) {
                    passages.add(found);
                }
            }
            Ok(passages.all)
        });
        found.await.map_err(|error| index.explain(error))
    }
}

/// A neighbour's words may raise a passage, but are no reason to give it.
fn has_a_term(passage: &Passage, terms: &BTreeSet<String>, language: &Language) -> bool {
    let parts = [&passage.text, passage.heading.as_deref().unwrap_or_default(), &passage.source];
    parts.into_iter().any(|part| language.terms(part, |_| false).iter().any(|term| terms.contains(term)))
}

/// Two sources may name one file.
#[derive(Default)]
struct Distinct {
    all: Vec<Passage>,
    seen: BTreeSet<(String, String)>,
}

impl Distinct {
    fn add(&mut self, passage: Passage) -> bool {
        let is_new = self.seen.insert((passage.address(), format!("{:?}{}", passage.heading, passage.text)));
        self.all.extend(is_new.then_some(passage));
        is_new
    }
}

fn passage(row: &Row<'_>) -> rusqlite::Result<Passage> {
    Ok(Passage { source: row.get(0)?, page: row.get(1)?, heading: row.get(2)?, text: row.get(3)?, score: 0.0 })
}

/// A search of a shelf that is gone would find nothing, as if its documents did not hold the answer.
fn check_shelves(connection: &Connection, shelves: &[i64]) -> Outcome<()> {
    let mut query = connection.prepare_cached("SELECT 1 FROM shelves WHERE id = ?")?;
    for shelf in shelves {
        if !query.exists([shelf])? {
            return Err("another process took a source out of the index\n  fix: resume the run".into());
        }
    }
    Ok(())
}

fn all_within(connection: &Connection, shelves: &[i64], mut room: usize) -> Outcome<Option<Vec<Passage>>> {
    check_shelves(connection, shelves)?;
    let mut query = connection
        .prepare_cached(&format!("{PASSAGES} WHERE passages.id >= ? AND passages.id < ? ORDER BY passages.id"))?;
    let mut passages = Distinct::default();
    for shelf in shelves {
        for passage in query.query_map((shelf << SHELF_SHIFT, (shelf + 1) << SHELF_SHIFT), passage)? {
            let passage = passage?;
            let length = passage.text.chars().count();
            let Some(left) = room.checked_sub(if passages.add(passage) { length } else { 0 }) else { return Ok(None) };
            room = left;
        }
    }
    Ok(Some(passages.all))
}

/// A term is only letters, digits and marks, so within quotes it cannot be an operator.
fn by_keywords(
    connection: &Connection,
    shelves: &[i64],
    terms: &BTreeSet<String>,
    count: usize,
) -> Outcome<Scores<i64>> {
    if terms.is_empty() {
        return Ok(Vec::new());
    }
    let any: Vec<_> = terms.iter().map(|term| format!("\"{}\"", term.replace('"', ""))).collect();
    let mut query = connection.prepare_cached(&format!(
        "SELECT rowid, -bm25(terms, 1, 1, {NEIGHBOUR_WEIGHT}) AS score FROM terms
         WHERE terms MATCH ? AND rowid >> {SHELF_SHIFT} IN (SELECT value FROM json_each(?)) ORDER BY score DESC LIMIT ?"
    ))?;
    let parameters = (any.join(" OR "), json!(shelves).to_string(), i64::try_from(count).unwrap_or(i64::MAX));
    Ok(query.query_map(parameters, |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<rusqlite::Result<_>>()?)
}

fn scan_vectors(connection: &Connection, shelves: &[i64], model: &str, nearest: &mut Nearest<i64>) -> Outcome<()> {
    let mut query = connection.prepare_cached(&format!(
        "SELECT id, vector FROM vectors NOT INDEXED CROSS JOIN passages USING (digest)
         WHERE model = ? AND id >> {SHELF_SHIFT} IN (SELECT value FROM json_each(?))"
    ))?;
    let mut rows = query.query((model, json!(shelves).to_string()))?;
    while let Some(row) = rows.next()? {
        nearest.offer(row.get(0)?, row.get_ref(1)?.as_blob()?)?;
    }
    Ok(())
}
