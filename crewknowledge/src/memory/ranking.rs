//! Which records bear on a query.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::base::ranking::{CANDIDATES, Ranking, Scores, fuse};
use crewcore::base::terms::Language;
use crewcore::spec::KnowledgeConfig;
use crewcore::values::embedder::{Embedder, Purpose};
use crewcore::values::report::Report;
use jiff::SignedDuration;

use super::{Record, Store};
use crate::database::off_thread;
use crate::vectors::{BATCH, Nearest, embed};
use crate::{Result, query};

/// What a word counts for in a record's date or in one of its neighbours. A reply seldom repeats its question.
const CONTEXT_WEIGHT: f64 = 0.4;
const NEIGHBOURS_BEFORE: usize = 2;
const NEIGHBOURS_AFTER: usize = 1;
/// Records that are further apart are not of one conversation.
const NEIGHBOURHOOD: SignedDuration = SignedDuration::from_hours(1);
const STEP: &str = "Embedding memories";

/// One agent's way to search a store.
pub struct Recall<'a> {
    pub store: &'a dyn Store,
    pub config: &'a KnowledgeConfig,
    pub embedder: Option<&'a dyn Embedder>,
    pub report: &'a Report,
}

impl Recall<'_> {
    /// Up to `count` records, best first, each with a score from 0 to 1.
    pub async fn search(&self, scope: Option<&str>, query: &str, count: usize) -> Result<Vec<(Record, f64)>> {
        let (records, ranked) = self.rank(self.store.records(scope).await?, scope, query).await?;
        Ok(ranked.into_iter().take(count).map(|(position, score)| (records[position].clone(), score)).collect())
    }

    /// The best `count` records of other runs than this one. The latest make up the number.
    pub async fn before_a_task(&self, scope: &str, run_id: &str, query: &str, count: usize) -> Result<Vec<Record>> {
        let mut records = self.store.records(Some(scope)).await?;
        records.retain(|record| record.run_id.as_deref() != Some(run_id));
        if records.len() <= count {
            return Ok(records);
        }
        let (records, ranked) = self.rank(records, Some(scope), query).await?;
        let mut chosen = BTreeSet::new();
        for position in ranked.into_iter().map(|(position, _)| position).chain(0..count) {
            chosen.extend((chosen.len() < count).then_some(position));
        }
        Ok(chosen.into_iter().rev().map(|position| records[position].clone()).collect())
    }

    /// The records are returned newest first, which is the order that ties keep.
    async fn rank(&self, mut records: Vec<Record>, scope: Option<&str>, query: &str) -> Result<(Vec<Record>, Scores)> {
        records.reverse();
        let language = self.config.language();
        let wanted = query::terms(query, &language);
        let ranked = off_thread(move |_| Ok((by_keywords(&records, &wanted, &language), records))).await;
        let (by_keywords, records) = ranked.map_err(|error| error.to_string())?;
        let Some(embedder) = self.embedder.filter(|_| !records.is_empty() && !query.trim().is_empty()) else {
            let mut ranked = fuse(&[(&by_keywords, 1.0)]);
            ranked.extend(by_keywords.iter().skip(CANDIDATES).map(|(position, _)| (*position, 0.0)));
            return Ok((records, ranked));
        };
        let mut nearest = Nearest::to(query, embedder, self.report).await?;
        let mut vectors = self.store.vectors(scope, &embedder.identity()).await?;
        let lacking: Vec<_> = records.iter().filter(|record| !vectors.contains_key(&record.id)).collect();
        for (done, batch) in (0..).step_by(BATCH).zip(lacking.chunks(BATCH)) {
            self.report.indexing(STEP, done, lacking.len());
            let embedded =
                embed(embedder, batch.iter().map(|it| it.text.as_str()), Purpose::Passage, self.report).await?;
            let embedded: Vec<_> = batch.iter().map(|record| record.id.clone()).zip(embedded).collect();
            self.store.add_vectors(&embedder.identity(), embedded.clone()).await?;
            vectors.extend(embedded);
        }
        if !lacking.is_empty() {
            self.report.indexing(STEP, lacking.len(), lacking.len());
        }
        for (position, record) in records.iter().enumerate() {
            vectors.get(&record.id).map_or(Ok(()), |vector| nearest.offer(position, vector))?;
        }
        Ok((records, nearest.fused_with(&by_keywords, self.config.score_threshold)))
    }
}

/// How many terms a text has, and which of them are wanted.
type Matches = (usize, Vec<String>);

/// `records` are newest first.
fn by_keywords(records: &[Record], wanted: &BTreeSet<String>, language: &Language) -> Scores {
    let matches = |text: &str| -> Matches {
        let terms = language.terms(text, |_| false);
        (terms.len(), terms.into_iter().filter(|term| wanted.contains(term)).collect())
    };
    let of_texts: Vec<_> = records.iter().map(|record| matches(&record.text)).collect();
    let mut of_dates = BTreeMap::new();
    let mut ranking = Ranking::default();
    for (position, record) in records.iter().enumerate() {
        let date =
            of_dates.entry(record.time.strftime("%-d %B %Y").to_string()).or_insert_with_key(|date| matches(date));
        let is_a_neighbour = |other: &usize| {
            let is_near = |other: &Record| other.time.duration_since(record.time).abs() <= NEIGHBOURHOOD;
            *other != position && records.get(*other).is_some_and(|other| other.scope == record.scope && is_near(other))
        };
        let neighbours =
            (position.saturating_sub(NEIGHBOURS_AFTER)..=position + NEIGHBOURS_BEFORE).filter(is_a_neighbour);
        let context = neighbours.map(|other| &of_texts[other]).chain([&*date]).map(|matches| (matches, CONTEXT_WEIGHT));
        let parts: Vec<_> = context.chain([(&of_texts[position], 1.0)]).collect();
        let terms = parts.iter().flat_map(|((_, terms), weight)| terms.iter().map(|term| (term.clone(), *weight)));
        ranking.add(parts.iter().map(|((length, _), _)| length).sum(), terms);
    }
    ranking.scores(wanted)
}
