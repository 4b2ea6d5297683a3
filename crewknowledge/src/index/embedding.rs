//! Giving texts their vectors. Embedding is slow, so each batch is kept as soon as it is done.

use std::collections::BTreeMap;

use crewcore::base::ranking::Scores;
use crewcore::base::text::digest;
use crewcore::values::embedder::{Embedder, Purpose};
use rusqlite::{OptionalExtension, TransactionBehavior};

use super::Index;
use super::schema::SHELF_SHIFT;
use crate::Result;
use crate::vectors::{BATCH, Nearest, Vector, embed};

const STEP: &str = "Embedding passages";

pub(super) fn embedded_text(heading: Option<&str>, text: &str) -> String {
    heading.map_or_else(|| text.to_owned(), |heading| format!("{heading}\n{text}"))
}

impl Index {
    /// Returns how many passages had no vector.
    pub(super) async fn embed_shelf(&self, shelf: i64, embedder: &dyn Embedder) -> Result<usize> {
        let model = embedder.identity();
        let lacking = self.database.with(move |connection, _| {
            let query = format!(
                "SELECT min(id) FROM passages INDEXED BY passages_by_digest WHERE id >> {SHELF_SHIFT} = ?
                 AND NOT EXISTS (SELECT 1 FROM vectors WHERE vectors.digest = passages.digest AND model = ?) GROUP BY digest"
            );
            let mut query = connection.prepare(&query)?;
            Ok(query.query_map((shelf, model), |row| row.get(0))?.collect::<rusqlite::Result<Vec<i64>>>()?)
        });
        let lacking = lacking.await.map_err(|error| self.explain(error))?;
        for (done, batch) in (0..).step_by(BATCH).zip(lacking.chunks(BATCH)) {
            let (ids, model) = (batch.to_vec(), embedder.identity());
            // Another run may have embedded or dropped some meanwhile.
            let texts = self.database.with(move |connection, _| {
                let mut query = connection.prepare_cached(
                    "SELECT heading, text FROM passages WHERE id = ?
                     AND NOT EXISTS (SELECT 1 FROM vectors WHERE vectors.digest = passages.digest AND model = ?)",
                )?;
                let mut texts = Vec::new();
                for id in ids {
                    let row = query.query_row((id, &model), |row| {
                        Ok((row.get::<_, Option<String>>(0)?, row.get::<_, String>(1)?))
                    });
                    texts.extend(row.optional()?.map(|(heading, text)| embedded_text(heading.as_deref(), &text)));
                }
                Ok(texts)
            });
            self.embed_and_keep(&texts.await.map_err(|error| self.explain(error))?, embedder).await?;
            // The first batch may have had to download the model, which shows its own progress.
            if done == 0 {
                self.report.indexing(STEP, 0, lacking.len());
            }
            self.report.indexing(STEP, done + batch.len(), lacking.len());
        }
        Ok(lacking.len())
    }

    /// By the digests of the texts.
    async fn embed_and_keep(&self, texts: &[String], embedder: &dyn Embedder) -> Result<BTreeMap<String, Vector>> {
        let vectors = embed(embedder, texts.iter().map(String::as_str), Purpose::Passage, &self.report).await?;
        let vectors: BTreeMap<_, _> = texts.iter().map(|text| digest(text)).zip(vectors).collect();
        let model = embedder.identity();
        let kept = self.database.with(move |connection, _| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (digest, vector) in &vectors {
                transaction
                    .prepare_cached("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)")?
                    .execute((digest, &model, vector))?;
            }
            transaction.commit()?;
            Ok(vectors)
        });
        kept.await.map_err(|error| self.explain(error))
    }

    /// The positions of the `texts` that are nearest to `query`. Their vectors are kept too, though they are no passages.
    pub async fn rank(&self, query: &str, texts: &[String], embedder: &dyn Embedder) -> Result<Scores> {
        let digests: Vec<_> = texts.iter().map(|text| digest(text)).collect();
        let (wanted, model) = (digests.clone(), embedder.identity());
        let known = self.database.with(move |connection, _| {
            let mut query = connection.prepare_cached("SELECT vector FROM vectors WHERE digest = ? AND model = ?")?;
            let mut known = BTreeMap::<_, Vector>::new();
            for digest in wanted {
                let vector = query.query_row((&digest, &model), |row| row.get(0)).optional()?;
                known.extend(vector.map(|vector| (digest, vector)));
            }
            Ok(known)
        });
        let mut known = known.await.map_err(|error| self.explain(error))?;
        let lacking = texts.iter().zip(&digests).filter(|(_, digest)| !known.contains_key(*digest));
        let lacking: Vec<_> = lacking.map(|(text, _)| text.clone()).collect();
        for batch in lacking.chunks(BATCH) {
            known.extend(self.embed_and_keep(batch, embedder).await?);
        }
        let mut nearest = Nearest::to(query, embedder, &self.report).await?;
        for (position, digest) in digests.iter().enumerate() {
            known.get(digest).map_or(Ok(()), |vector| nearest.offer(position, vector))?;
        }
        Ok(nearest.best())
    }
}
