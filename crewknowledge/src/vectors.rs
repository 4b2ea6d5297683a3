//! Vectors as they are stored and compared: one signed byte to a dimension.

use crewcore::base::ranking::{CANDIDATES, Scores, best_first, fuse};
use crewcore::base::text::head;
use crewcore::values::embedder::{Embedder, Purpose};
use crewcore::values::model::full_stream;
use crewcore::values::report::Report;

use crate::Result;

/// How many texts are embedded before their vectors are kept.
pub(crate) const BATCH: usize = 64;
/// Well within what hosted models take.
const MAX_EMBEDDED_CHARS: usize = 4000;
/// Against 1 for vectors.
const KEYWORD_WEIGHT: f64 = 2.0;
/// On CrewAI's scale, from 0 for opposites to 1 for the same.
const DEFAULT_THRESHOLD: f64 = 0.6;

pub(crate) type Vector = Vec<u8>;

pub(crate) async fn embed(
    embedder: &dyn Embedder,
    texts: impl Iterator<Item = &str>,
    purpose: Purpose,
    report: &Report,
) -> Result<Vec<Vector>> {
    let texts: Vec<_> = texts.map(|text| report.secrets.scrub(head(text, MAX_EMBEDDED_CHARS)).into_owned()).collect();
    let loading = |step: &str, done, total| report.model_loading(step, done, total);
    let warn = |message: &str| report.warn(message);
    let vectors = embedder.embed(&texts, purpose, &full_stream(&|_| {}, &loading, &warn)).await?;
    Ok(vectors.iter().map(|vector| quantized(vector)).collect())
}

/// Only its direction counts, so it is scaled to fill the bytes.
fn quantized(vector: &[f32]) -> Vector {
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    vector.iter().map(|value| ((value / largest * 127.0).round() as i8).cast_unsigned()).collect()
}

fn dot(one: &[u8], other: &[u8]) -> f64 {
    let product = |(one, other): (&u8, &u8)| i32::from(one.cast_signed()) * i32::from(other.cast_signed());
    one.iter().zip(other).map(product).fold(0, i32::saturating_add).into()
}

/// A query's vector, and those that have come nearest to it so far.
pub(crate) struct Nearest<Id> {
    query: Vector,
    length: f64,
    scores: Scores<Id>,
}

impl<Id: Ord + Copy> Nearest<Id> {
    pub async fn to(query: &str, embedder: &dyn Embedder, report: &Report) -> Result<Self> {
        let query = embed(embedder, [query].into_iter(), Purpose::Query, report).await?.pop().unwrap_or_default();
        Ok(Self { length: dot(&query, &query).sqrt(), query, scores: Vec::new() })
    }

    pub fn offer(&mut self, id: Id, vector: &[u8]) -> Result<()> {
        if vector.len() != self.query.len() {
            return Err(format!(
                "the embedder gives {} dimensions, and gave {} before\n  fix: name the model that it was, or another by its own name",
                self.query.len(),
                vector.len()
            ));
        }
        let cosine = dot(&self.query, vector) / (self.length * dot(vector, vector).sqrt()).max(1.0);
        self.scores.push((id, cosine));
        if self.scores.len() > CANDIDATES * 10 {
            self.scores = self.best();
        }
        Ok(())
    }

    pub fn best(&self) -> Scores<Id> {
        let mut best = best_first(self.scores.iter().copied());
        best.truncate(CANDIDATES);
        best
    }

    /// `threshold` keeps out what is found by meaning alone and is not near enough.
    pub fn fused_with(&self, by_keywords: &[(Id, f64)], threshold: Option<f64>) -> Scores<Id> {
        let by_meaning = self.best();
        let is_near = |cosine: f64| (1.0 + cosine) / 2.0 >= threshold.unwrap_or(DEFAULT_THRESHOLD);
        let has = |ranking: &[(Id, f64)], id: Id| ranking.iter().find(|(own, _)| *own == id).map(|(_, score)| *score);
        let mut fused = fuse(&[(by_keywords, KEYWORD_WEIGHT), (&by_meaning, 1.0)]);
        fused.retain(|(id, _)| has(by_keywords, *id).is_some() || has(&by_meaning, *id).is_some_and(is_near));
        fused
    }
}
