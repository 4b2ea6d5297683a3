//! All the trials of an evaluation. With a journal it is kept as a batch, which also holds each trial's result.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use crewcore::lock;
use creweval::report::{self, Outcome, Report, TrialResult};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::plan::EvalPlan;
use super::trial::Trial;
use crate::journal::{History, unusable};
use crate::kickoff::kept_batch::{KeptBatch, NewBatch, in_batch};
use crate::kickoff::stopped;
use crate::{CrewOutput, Failure, Inputs, Kickoff, Result, Resume, Status};

/// The option that holds [`EvalPlan::digest`].
pub const DIGEST: &str = "digest";
/// Results are written together. One that is lost is marked again from its run, which is read back.
const SAVING_INTERVAL: Duration = Duration::from_millis(200);

type Listener = Box<dyn Fn(&str, &str, &TrialResult) + Send + Sync>;

/// What the command line adds to one go at an evaluation.
#[derive(Default)]
pub struct Attempt {
    /// The id of the evaluation to go on with. Its errors are tried again.
    pub resumes: Option<String>,
    /// Kept with it, so that the command line can resume it.
    pub options: Inputs,
    /// Hears the names of the case and the model, and the result, of each trial.
    pub listener: Option<Listener>,
    pub cancellation: Option<BoxFuture<'static, ()>>,
}

impl EvalPlan {
    pub async fn run(&self, attempt: Attempt) -> Result<Report> {
        crate::blocking::needs_tokio()?;
        let Attempt { resumes, options, listener, cancellation } = attempt;
        let is_resumed = resumes.is_some();
        let (mut kept, mut results) = self.keep(resumes, options).await?;
        let id = kept.as_ref().map(|kept| kept.id.clone()).unwrap_or_default();
        let tell = |index: usize, result: &TrialResult| {
            let (case, model) = self.position(index);
            let name = self.cases.get_index(case).map_or("", |(name, _)| name);
            listener.iter().for_each(|listener| listener(&self.secrets.scrub(name), &self.models[model].name, result));
        };
        results.iter().for_each(|(index, result)| tell(*index, result));

        let cancelled = cancellation.unwrap_or_else(|| std::future::pending().boxed()).shared();
        let left: Vec<_> = (0..self.trials()).filter(|index| !results.contains_key(index)).collect();
        let unsaved = Mutex::new(Vec::new());
        let (end, has_ended) = oneshot::channel::<()>();
        let running = async {
            let trials = futures::stream::iter(left).take_until(cancelled.clone());
            let trials = trials.map(|index| self.trial(index, &id, is_resumed, &cancelled));
            let mut trials = trials.buffer_unordered(self.concurrency).boxed();
            while let Some((index, result)) = trials.next().await {
                if cancelled.peek().is_none() || result.outcome != Outcome::Error {
                    tell(index, &result);
                    lock(&unsaved).extend((!id.is_empty()).then(|| json!([index, result])));
                    results.insert(index, result);
                }
            }
            drop(end);
            Ok(())
        };
        futures::future::try_join(running, save(kept.as_mut(), &unsaved, has_ended)).await?;
        let is_whole = results.len() == self.trials();
        if let Some(kept) = kept {
            kept.end(if is_whole { Status::Completed } else { Status::Cancelled }).await?;
        }
        if is_whole { Ok(self.report(id, results)) } else { Err(cancellation_of(id)) }
    }

    /// The positions of a trial's case and model. Models take turns, so that a provider's bad minute hits each alike.
    fn position(&self, index: usize) -> (usize, usize) {
        (index / (self.repeat * self.models.len()), index % self.models.len())
    }

    async fn trial(
        &self,
        index: usize,
        id: &str,
        is_resumed: bool,
        cancelled: &Shared<BoxFuture<'static, ()>>,
    ) -> (usize, TrialResult) {
        let enlist = |kickoff: Kickoff, suffix: &str| match kickoff.cancel_on(cancelled.clone()) {
            kickoff if id.is_empty() => kickoff,
            kickoff => in_batch(kickoff, id, format!("{}{suffix}", index + 1), is_resumed.then(|| Resume::new(id))),
        };
        let (case, model) = self.position(index);
        (index, Trial { plan: self, case: &self.cases[case], model: &self.models[model], enlist: &enlist }.run().await)
    }

    /// Its place in any journal, and the results that are there, by the numbers of their trials.
    async fn keep(
        &self,
        resumes: Option<String>,
        mut options: Inputs,
    ) -> Result<(Option<KeptBatch>, BTreeMap<usize, TrialResult>)> {
        let Some(journal) = self.crew.0.journal() else { return Ok(Default::default()) };
        let Some(id) = resumes else {
            options.insert(DIGEST.to_owned(), self.digest().into());
            let new = NewBatch { options, is_dry: self.is_dry, ..NewBatch::default() };
            return Ok((Some(KeptBatch::begin(&**journal, &self.crew, new).await?), BTreeMap::new()));
        };
        let past = History::of_run(&id, &journal.read_run(&id).await.map_err(unusable)?)?;
        let read = |entry: &Value| <(usize, TrialResult)>::deserialize(entry).ok();
        let is_settled =
            |(index, result): &(usize, TrialResult)| result.outcome != Outcome::Error && *index < self.trials();
        let results = past.finished.iter().filter_map(read).filter(is_settled).collect();
        Ok((Some(KeptBatch::resume(&**journal, id, past.start).await?), results))
    }

    fn report(&self, id: String, results: BTreeMap<usize, TrialResult>) -> Report {
        let mut trials = vec![vec![Vec::new(); self.cases.len()]; self.models.len()];
        for (index, result) in results {
            let (case, model) = self.position(index);
            trials[model][case].push(result);
        }
        let score = |(model, of_cases): (&super::plan::Contender, Vec<_>)| {
            let cases = self
                .cases
                .keys()
                .zip(of_cases)
                .map(|(name, trials)| report::case_result(&self.secrets.scrub(name), trials));
            report::score(&model.name, cases.collect())
        };
        let warnings = self.warnings.iter().map(ToString::to_string).collect();
        report::report(id, self.crew.name(), self.is_dry, self.models.iter().zip(trials).map(score).collect(), warnings)
    }
}

/// Writes results as they come, until the last trial has ended.
async fn save(
    kept: Option<&mut KeptBatch>,
    unsaved: &Mutex<Vec<Value>>,
    mut has_ended: oneshot::Receiver<()>,
) -> Result<()> {
    let Some(kept) = kept else { return Ok(()) };
    loop {
        let is_last = tokio::time::timeout(SAVING_INTERVAL, &mut has_ended).await.is_ok();
        let results = std::mem::take(&mut *lock(unsaved));
        if !results.is_empty() {
            kept.note(results).await?;
        }
        if is_last {
            return Ok(());
        }
    }
}

fn cancellation_of(id: String) -> crate::Error {
    let mut output = CrewOutput::default();
    output.run_id = id;
    output.status = Status::Cancelled;
    stopped(output, Failure::Cancelled)
}
