//! Running a future for a caller that has no async runtime.

use std::sync::OnceLock;

use crewcore::base::problem::{Place, Problem};
use tokio::runtime::{Builder, Handle, Runtime};

/// It is kept between calls, because connections that outlive a kickoff belong to it.
#[derive(Default)]
pub(crate) struct Executor(OnceLock<std::io::Result<Runtime>>);

impl Executor {
    pub fn block_on<T: Send>(&self, work: impl Future<Output = T> + Send) -> Result<T, Problem> {
        let runtime = self.0.get_or_init(|| Builder::new_current_thread().enable_all().build()).as_ref();
        let runtime = runtime.map_err(|error| {
            Place::default().error(format!("cannot start an async runtime: {error}"), "raise the limit on open files")
        })?;
        // tokio panics if a thread that is already in a runtime enters another.
        if Handle::try_current().is_err() {
            return Ok(runtime.block_on(work));
        }
        let outcome = std::thread::scope(|scope| scope.spawn(|| runtime.block_on(work)).join());
        Ok(outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        if let Some(Ok(runtime)) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// Our timers, sockets and processes are tokio's, and would panic anywhere else.
pub(crate) fn needs_tokio() -> Result<(), Problem> {
    let fault = |_| {
        Place::default().error(
            "this future was polled outside a tokio runtime",
            "run it on tokio, or call `.wait()` on the kickoff",
        )
    };
    Handle::try_current().map(drop).map_err(fault)
}
