//! What differs between a run in one process and a run on Temporal.

use std::time::Duration;

use super::decision::Answer;
use super::log::{Record, Spending, StepLog};
use super::meter::Meter;
use super::path::StepPath;
use super::request::{Request, Step};
use crate::plan::Offer;
use crate::spec::Limits;
use crate::values::failure::Failure;
use crate::values::model::ModelRequest;
use crate::values::question::Question;
use crate::values::trial::Trial;

/// What came of handing a request to whoever carries it out.
pub enum Performed<T> {
    /// With what a server's sampling cost meanwhile, which the meter has already counted.
    Done(T, Vec<Spending>),
    /// That process is gone, and another is ready. A side effect that may have happened is in flight in the log.
    Lost,
    /// That process has a guard which the loop did not know of. Nothing was sent.
    NeedsApproval,
}

/// Where steps are stored, and who carries them out. It holds no rule about when a step is read back.
///
/// There is no `Send` bound, because a workflow engine's context has none. A back end that is `Sync` still yields a
/// loop that is `Send`.
#[allow(async_fn_in_trait)]
pub trait Backend {
    /// The log holds at least the steps of earlier attempts.
    fn with_log<T>(&self, read: impl FnOnce(&StepLog) -> T) -> T;

    /// A step of the log, as the loop is to see it.
    fn read(&self, path: &StepPath) -> Option<Record> {
        self.with_log(|log| log.get(path).cloned())
    }

    /// Hears that a step was read back. An error stops the run.
    fn on_read_back<R: Request>(&self, _: Step<'_>, _: &R, _: &R::Outcome) -> Result<(), Failure> {
        Ok(())
    }

    /// Whether the log is a recording, which must hold every step but those of the crew's own code.
    fn is_replay(&self) -> bool {
        false
    }

    /// `None` for a real run.
    fn trial(&self) -> Option<&Trial> {
        None
    }

    /// False for a run that is kept nowhere, which then spends no time on making records.
    fn stores_steps(&self) -> bool {
        true
    }

    /// A model call comes with its request, for a back end that stores prompts.
    async fn store(&self, path: &StepPath, record: Record, sampled: Vec<Spending>, prompt: Option<&ModelRequest>);

    /// Marks a side effect as in flight before it is sent.
    async fn perform<R: Request>(&self, step: Step<'_>, request: &R) -> Performed<R::Outcome>;

    /// Runs the hooks on a model request. It is no step, because storing each request whole would be too large.
    async fn before_model(&self, step: Step<'_>, request: &mut ModelRequest) -> Result<(), String>;

    /// Waits for a person. If the run can pause for a later attempt to hear the answer, it never returns. `None` if
    /// there is nobody to wait for.
    async fn ask(&self, step: Step<'_>, question: &Question) -> Option<Answer>;

    /// Stops this branch, and any other at its next step. What is in flight is finished first.
    async fn halt<T>(&self, failure: Failure) -> T;

    /// Runs `work`, and drops it if it takes longer than `limit`. Time spent waiting for a person does not count.
    async fn timeout<T>(&self, path: &StepPath, limit: Duration, work: impl Future<Output = T>) -> Option<T>;

    /// Lets other work have a turn. A flow may go a long way without any step that waits.
    async fn yield_now(&self) {}

    /// The revision by which a list that has just arrived will be known.
    fn revision_of(&self, offer: &Offer) -> u64 {
        offer.revision
    }

    /// Whether the lists of these sources are still as they were at `revision`.
    fn is_current(&self, step: Step<'_>, sources: &[usize], revision: u64) -> bool;

    fn meter(&self) -> &Meter;

    fn limits(&self) -> Limits;

    /// The local date and time.
    fn now(&self) -> jiff::ZonedDateTime;

    /// How long the run has been running, in all its attempts.
    fn clock(&self) -> Duration;
}
