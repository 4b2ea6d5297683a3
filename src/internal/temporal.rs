//! Temporal, as the command line and our tests reach it.

use std::sync::Arc;

use crate::temporal::{Placement, Workshop};
use crate::{Crew, CrewOutput, Kickoff, Result, RunSummary, Temporal, TemporalBuilder};

/// Settings that also take the variables of the project's `.env`.
pub fn builder(crew: &Crew) -> TemporalBuilder {
    let mut builder = Temporal::builder();
    builder.variables = crew.0.folder.environment.dotenv().map(|(name, value)| (name.to_owned(), value)).collect();
    builder
}

/// Its output holds only the run's id.
pub fn detached(kickoff: Kickoff, temporal: &Temporal) -> Kickoff {
    kickoff.with(|order| order.temporal = Some(Placement::detached(temporal)))
}

pub async fn show(temporal: &Temporal, run_id: &str) -> Result<(RunSummary, CrewOutput)> {
    temporal.show(run_id).await
}

pub async fn history(temporal: &Temporal, run_id: &str) -> Result<Vec<u8>, String> {
    temporal.0.history(run_id).await
}

pub async fn replay(crew: &Crew, history: &[u8]) -> Result<(), String> {
    crewtemporal::replay(Arc::new(Workshop::new(crew)), history).await
}
