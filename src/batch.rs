//! Many runs of one crew.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crewcore::values::output::CrewOutput;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};
use tokio::sync::Semaphore;

use crate::{Kickoff, Result};

const DEFAULT_CONCURRENCY: usize = 4;
/// For each run in flight, how many may have finished and be waiting for a slow one before them.
const LOOKAHEAD: usize = 8;

/// Runs of one crew, from [`Crew::kickoff_for_each`](crate::Crew::kickoff_for_each). Each has its own outcome, servers
/// and limits, and they share the crew's `max_rpm`. Outcomes come in the order of their inputs.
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
    waiting: Option<BoxStream<'static, Kickoff>>,
    concurrency: usize,
    running: Option<BoxStream<'static, Result<CrewOutput>>>,
}

impl Batch {
    pub(crate) fn new(kickoffs: impl Stream<Item = Kickoff> + Send + 'static) -> Self {
        Self { waiting: Some(kickoffs.boxed()), concurrency: DEFAULT_CONCURRENCY, running: None }
    }

    /// How many runs are in flight at once: at least 1. Default: 4.
    pub fn concurrency(self, runs: usize) -> Self {
        Self { concurrency: runs.clamp(1, 1 << 20), ..self }
    }

    /// Passes each kickoff through `adjust`, to give it a listener, state or a way to cancel it.
    pub fn each(self, adjust: impl FnMut(Kickoff) -> Kickoff + Send + 'static) -> Self {
        Self { waiting: self.waiting.map(|kickoffs| kickoffs.map(adjust).boxed()), ..self }
    }

    /// The next outcome, or `None` after the last.
    pub async fn next(&mut self) -> Option<Result<CrewOutput>> {
        StreamExt::next(self).await
    }
}

impl Stream for Batch {
    type Item = Result<CrewOutput>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(kickoffs) = self.waiting.take() {
            let slots = Arc::new(Semaphore::new(self.concurrency));
            let runs =
                kickoffs.map(move |kickoff| slots.clone().acquire_owned().then(|slot| kickoff.inspect(|_| drop(slot))));
            self.running = Some(runs.buffered(self.concurrency * LOOKAHEAD).boxed());
        }
        self.running.as_mut().map_or(Poll::Ready(None), |running| running.poll_next_unpin(context))
    }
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
