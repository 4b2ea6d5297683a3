//! Many runs of one crew.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use crewcore::values::output::CrewOutput;
use futures::future::BoxFuture;
use futures::stream::{BoxStream, FuturesUnordered};
use futures::{FutureExt, Stream, StreamExt};

use crate::{Error, Failure, Kickoff, Result};

const DEFAULT_CONCURRENCY: usize = 4;
/// How much finished runs may hold while they wait for a slow one before them. Past it, no more begin.
const MAX_WAITING_BYTES: usize = 64 << 20;
/// About what an output takes beside its answers.
const OUTPUT_BYTES: usize = 2000;

/// Runs of one crew, from [`Crew::kickoff_for_each`](crate::Crew::kickoff_for_each). Each has its own outcome, servers
/// and limits, and they share the crew's `max_rpm`. Outcomes come in the order of their inputs, and a slow run does
/// not hold up the others. Once the journal cannot be written, each run that is left fails without beginning.
///
/// ```no_run
/// # async fn run(crew: crewkit::Crew) {
/// let cities = [[("city", "Oslo")], [("city", "Lima")]];
/// for outcome in crew.kickoff_for_each(cities).concurrency(8).await {
///     println!("{outcome:?}");
/// }
/// # }
/// ```
#[must_use = "a batch does nothing until it is awaited"]
pub struct Batch {
    /// `None` after the last has begun.
    unstarted: Option<BoxStream<'static, Kickoff>>,
    concurrency: usize,
    running: FuturesUnordered<BoxFuture<'static, (usize, Result<CrewOutput>)>>,
    /// By their place among the inputs, each with its size.
    finished: BTreeMap<usize, (Result<CrewOutput>, usize)>,
    waiting_bytes: usize,
    started: usize,
    given: usize,
    journal_failure: Arc<OnceLock<Failure>>,
}

impl Batch {
    pub(crate) fn new(kickoffs: impl Stream<Item = Kickoff> + Send + 'static) -> Self {
        Self {
            unstarted: Some(kickoffs.boxed()),
            concurrency: DEFAULT_CONCURRENCY,
            running: FuturesUnordered::new(),
            finished: BTreeMap::new(),
            waiting_bytes: 0,
            started: 0,
            given: 0,
            journal_failure: Arc::default(),
        }
    }

    fn start_more(&mut self, context: &mut Context<'_>) {
        while self.running.len() < self.concurrency
            && self.waiting_bytes < MAX_WAITING_BYTES
            && let Some(Poll::Ready(next)) = self.unstarted.as_mut().map(|kickoffs| kickoffs.poll_next_unpin(context))
        {
            let Some(kickoff) = next else { return self.unstarted = None };
            let kickoff = kickoff.with(|settings| settings.journal_failure = self.journal_failure.clone());
            let place = self.started;
            let run = async move {
                // On a busy runtime a new run waits its turn. Otherwise thousands would open their own connections
                // before any of them was served.
                tokio::task::coop::consume_budget().await;
                (place, kickoff.await)
            };
            self.running.push(run.boxed());
            self.started += 1;
        }
    }

    /// How many runs are in flight at once: at least 1. Default: 4.
    pub fn concurrency(self, runs: usize) -> Self {
        Self { concurrency: runs.clamp(1, 1 << 20), ..self }
    }

    /// Passes each kickoff through `adjust`, to give it a listener, state or a way to cancel it.
    pub fn each(self, adjust: impl FnMut(Kickoff) -> Kickoff + Send + 'static) -> Self {
        Self { unstarted: self.unstarted.map(|kickoffs| kickoffs.map(adjust).boxed()), ..self }
    }

    /// The next outcome, or `None` after the last.
    pub async fn next(&mut self) -> Option<Result<CrewOutput>> {
        StreamExt::next(self).await
    }
}

impl Stream for Batch {
    type Item = Result<CrewOutput>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let batch = &mut *self;
        loop {
            if let Some((outcome, bytes)) = batch.finished.remove(&batch.given) {
                batch.given += 1;
                batch.waiting_bytes -= bytes;
                return Poll::Ready(Some(outcome));
            }
            batch.start_more(context);
            let Some((place, outcome)) = ready!(batch.running.poll_next_unpin(context)) else {
                return if batch.unstarted.is_some() { Poll::Pending } else { Poll::Ready(None) };
            };
            let bytes = size_of_outcome(&outcome);
            batch.waiting_bytes += bytes;
            batch.finished.insert(place, (outcome, bytes));
        }
    }
}

fn size_of_outcome(outcome: &Result<CrewOutput>) -> usize {
    let output = outcome.as_ref().map_or_else(Error::output, Some);
    let answers = output.into_iter().flat_map(|output| output.tasks.iter().map(|task| &task.raw).chain([&output.raw]));
    OUTPUT_BYTES + answers.map(String::len).sum::<usize>()
}

impl IntoFuture for Batch {
    type Output = Vec<Result<CrewOutput>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.collect().boxed()
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("concurrency", &self.concurrency).finish_non_exhaustive()
    }
}
