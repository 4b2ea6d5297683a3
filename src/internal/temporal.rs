//! Temporal, as the command line and our tests reach it.

use std::sync::Arc;

use crate::temporal::WorkerCrew;
use crate::{Crew, Kickoff, Result, RunSummary, Temporal, TemporalBuilder};

/// Settings that also take the variables of the project's `.env`.
pub fn builder(crew: &Crew) -> TemporalBuilder {
    let mut builder = Temporal::builder();
    builder.variables = crew.0.folder.environment.dotenv().map(|(name, value)| (name.to_owned(), value)).collect();
    builder
}

/// As [`Temporal::work`], and with `as_yaml` for the runs that were begun from the project's YAML alone.
pub async fn work(
    temporal: &Temporal,
    crew: &Crew,
    as_yaml: Option<&Crew>,
    stop: impl Future + Send + 'static,
) -> Result<()> {
    temporal.work_for_both(crew, as_yaml, stop).await
}

/// Its output holds only the run's id.
pub fn detached(kickoff: Kickoff, temporal: &Temporal) -> Kickoff {
    temporal.detached(kickoff)
}

/// Unlike [`Temporal::get`], it needs no worker.
pub async fn summary(temporal: &Temporal, run_id: &str) -> Result<RunSummary> {
    temporal.find(run_id).await.map(crate::temporal::summary)
}

/// That of the latest execution, or of one that has since continued as new.
pub async fn history(temporal: &Temporal, id: &str, execution: Option<&str>) -> Result<Vec<u8>, crewtemporal::Error> {
    temporal.0.history(id, execution.map(str::to_owned)).await
}

pub async fn replay(crew: &Crew, history: &[u8]) -> Result<(), crewtemporal::Error> {
    crewtemporal::replay(Arc::new(WorkerCrew::new(crew, None)), history).await
}
