//! The memory of a trial, which is gone when the trial ends.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use crewcore::lock;

use super::{Record, Store};
use crate::Result;
use crate::vectors::Vector;

/// It reads the store beneath it, if there is one, and never writes to that.
pub struct TrialStore {
    pub beneath: Option<Arc<dyn Store>>,
    /// All the agents of one trial share these.
    pub added: Arc<Mutex<Vec<Record>>>,
}

#[async_trait]
impl Store for TrialStore {
    async fn add(&self, records: Vec<Record>) -> Result<()> {
        let mut added = lock(&self.added);
        for record in records {
            let is_replaced =
                |old: &Record| old.subject.is_some() && (&old.scope, &old.subject) == (&record.scope, &record.subject);
            added.retain(|old| old.id != record.id && !is_replaced(old));
            added.push(record);
        }
        Ok(())
    }

    async fn records(&self, scope: Option<&str>) -> Result<Vec<Record>> {
        let mut records = match &self.beneath {
            Some(store) => store.records(scope).await?,
            None => Vec::new(),
        };
        records.extend(lock(&self.added).iter().filter(|it| scope.is_none_or(|scope| it.scope == scope)).cloned());
        Ok(records)
    }

    async fn vectors(&self, scope: Option<&str>, model: &str) -> Result<BTreeMap<String, Vector>> {
        match &self.beneath {
            Some(store) => store.vectors(scope, model).await,
            None => Ok(BTreeMap::new()),
        }
    }

    /// A search makes the vectors that it lacks, so none need be kept.
    async fn add_vectors(&self, _: &str, _: Vec<(String, Vector)>) -> Result<()> {
        Ok(())
    }

    async fn forget(&self, ids: Vec<String>) -> Result<()> {
        lock(&self.added).retain(|record| !ids.contains(&record.id));
        Ok(())
    }
}
