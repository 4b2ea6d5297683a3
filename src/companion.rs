//! A process that accompanies each run of a crew, as the Python of a CrewAI project does.

use crewcore::values::context::States;
use futures::future::BoxFuture;

pub(crate) trait Companion: Send + Sync {
    /// Puts one run's share among its `states`, before any hook. It is killed when the last of those is dropped.
    fn join(&self, states: &mut States);

    /// Stops that share in good order, after the last hook.
    fn leave(&self, states: &States) -> BoxFuture<'static, ()>;

    /// What a run has lost when it goes on in another process than it began in.
    fn loss_on_resuming(&self) -> Option<&'static str>;
}
