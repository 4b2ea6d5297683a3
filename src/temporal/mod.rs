//! Runs across machines.

mod kickoff;
mod worker;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use crewcore::base::problem::fail_on_errors;
use crewtemporal::{Client, ListedRun, RunStatus, Settings};
use futures::FutureExt;

#[cfg(feature = "serve")]
pub(crate) use kickoff::{JOB_OPTION, unsupported};
pub(crate) use worker::WorkerCrew;

use crate::live::expand_all;
use crate::{Crew, CrewOutput, Error, Kickoff, Result, Run, RunFilter, RunSummary, Status};

/// A connection to [Temporal](https://temporal.io), on which workers run crews. It is cheap to clone.
///
/// ```no_run
/// # async fn run(crew: crewkit::Crew) -> crewkit::Result<()> {
/// let temporal = crewkit::Temporal::builder().address("127.0.0.1:7233").connect().await?;
///
/// // On each worker, with the application's own tools, state and hooks:
/// temporal.work(&crew, std::future::pending::<()>()).await?;
///
/// // Anywhere:
/// let output = crew.kickoff([("topic", "tides")]).on_temporal(&temporal).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Temporal(pub(crate) Client);

/// What is not set here is as Temporal's `TEMPORAL_` variables and `temporal.toml` say, TLS and the API key included.
#[derive(Default)]
#[must_use]
pub struct TemporalBuilder {
    settings: Settings,
    /// Those of a project's `.env`.
    pub(crate) variables: HashMap<String, String>,
}

impl TemporalBuilder {
    /// The server, as `HOST:PORT`.
    pub fn address(mut self, address: impl Into<String>) -> Self {
        self.settings.address = Some(address.into());
        self
    }

    /// The namespace.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.settings.namespace = Some(namespace.into());
        self
    }

    /// The task queue. Default: `TEMPORAL_TASK_QUEUE`, else `crewkit-` and the crew's name.
    pub fn task_queue(mut self, task_queue: impl Into<String>) -> Self {
        self.settings.task_queue = Some(task_queue.into());
        self
    }

    /// Connects, or fails within five seconds.
    pub async fn connect(mut self) -> Result<Temporal> {
        crate::blocking::needs_tokio()?;
        self.variables.extend(
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))),
        );
        Client::connect(self.settings, &self.variables).await.map(Temporal).map_err(failed)
    }
}

impl Temporal {
    /// Starts a connection's settings.
    pub fn builder() -> TemporalBuilder {
        TemporalBuilder::default()
    }

    /// Serves `crew` until `stop` completes. It then finishes the calls in hand, and other workers take over its runs.
    pub async fn work(&self, crew: &Crew, stop: impl Future + Send + 'static) -> Result<()> {
        self.work_for_both(crew, None, stop).await
    }

    /// Also goes on with runs that were begun from the project's YAML alone, as `as_yaml`.
    pub(crate) async fn work_for_both(
        &self,
        crew: &Crew,
        as_yaml: Option<&Crew>,
        stop: impl Future + Send + 'static,
    ) -> Result<()> {
        crate::blocking::needs_tokio()?;
        fail_on_errors(expand_all(&crew.0).problems)?;
        let client = self.0.clone();
        let crew = Arc::new(WorkerCrew::new(crew, as_yaml));
        // Workflows are not `Send`, so they get a thread. It also stops if this future is dropped.
        let (_alive, dropped) = tokio::sync::oneshot::channel::<()>();
        let executor = tokio::runtime::Handle::current();
        let working = move || {
            executor.block_on(crewtemporal::work(client, crew, futures::future::select(Box::pin(stop), dropped)))
        };
        tokio::task::spawn_blocking(working).await.map_err(failed)?.map_err(failed)
    }

    /// Starts a kickoff or a resume without following it, and returns the run's id.
    pub async fn start(&self, kickoff: Kickoff) -> Result<String> {
        Ok(self.detached(kickoff).await?.run_id)
    }

    pub(crate) fn detached(&self, kickoff: Kickoff) -> Kickoff {
        let temporal = self.clone();
        kickoff
            .with(|settings| settings.remote = Some(Box::new(|settings| kickoff::detach(temporal, settings).boxed())))
    }

    /// The latest thousand runs on the crew's task queue, the oldest first.
    pub async fn runs(&self, crew: &Crew) -> Result<Vec<RunSummary>> {
        Ok(self.0.list(crew.name()).await.map_err(failed)?.into_iter().map(summary).collect())
    }

    /// Those of the latest thousand that pass `filter`, the latest first. The list lags a moment behind the runs.
    pub async fn list(&self, crew: &Crew, filter: RunFilter) -> Result<Vec<RunSummary>> {
        let mut runs = self.runs(crew).await?;
        if let Some(run_id) = &filter.before {
            let position = runs.iter().position(|run| run.run_id == *run_id);
            runs.truncate(position.ok_or_else(|| Error::UnknownRun { run_id: run_id.clone() })?);
        }
        Ok(runs.into_iter().rev().filter(|run| filter.admits(run)).take(filter.limit.unwrap_or(usize::MAX)).collect())
    }

    /// A run's output so far, whose status says how it stands. One that has not ended needs a worker to answer for it.
    pub async fn output(&self, run_id: &str) -> Result<CrewOutput> {
        Ok(self.get(run_id).await?.output)
    }

    /// The run with this id, with its inputs, its [output](Self::output) and its questions.
    pub async fn get(&self, run_id: &str) -> Result<Run> {
        let run = self.find(run_id).await?;
        let output = self.output_of(&run).await?;
        let inputs = self.0.input(&run).await.map_err(failed)?.inputs;
        Ok(Run::new(summary(run), inputs, output))
    }

    pub(crate) async fn output_of(&self, run: &ListedRun) -> Result<CrewOutput> {
        let ending = match run.status {
            RunStatus::Running | RunStatus::Paused | RunStatus::Terminated => self.0.snapshot(&run.run_id).await,
            _ => self.0.ending(&run.run_id).await,
        };
        Ok(ending.map_err(failed)?.into_output())
    }

    pub(crate) async fn find(&self, run_id: &str) -> Result<ListedRun> {
        self.0.find(run_id).await.map_err(failed)?.ok_or_else(|| Error::UnknownRun { run_id: run_id.to_owned() })
    }
}

impl Kickoff {
    /// Has Temporal's workers do this run, and follows it. Only [`cancel_on`](Self::cancel_on) cancels it: if this is
    /// dropped, the run goes on.
    pub fn on_temporal(self, temporal: &Temporal) -> Self {
        let temporal = temporal.clone();
        self.with(|settings| settings.remote = Some(Box::new(|settings| kickoff::follow(temporal, settings).boxed())))
    }
}

pub(crate) fn summary(run: ListedRun) -> RunSummary {
    let status = match run.status {
        RunStatus::Running => Status::Running,
        RunStatus::Paused => Status::Paused,
        RunStatus::Completed => Status::Completed,
        RunStatus::Failed => Status::Failed,
        RunStatus::Cancelled => Status::Cancelled,
        RunStatus::Terminated => Status::Interrupted,
    };
    let started = run.started.and_then(|time| jiff::Timestamp::try_from(time).ok()).map(|time| format!("{time:.0}"));
    RunSummary {
        dry_run: false,
        run_id: run.run_id,
        crew: run.crew,
        started,
        status,
        batch: None,
        forked_from: None,
        labels: run.labels,
    }
}

fn failed<E: ToString>(reason: E) -> Error {
    Error::Temporal { reason: reason.to_string() }
}

impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal").finish_non_exhaustive()
    }
}

impl fmt::Debug for TemporalBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}
