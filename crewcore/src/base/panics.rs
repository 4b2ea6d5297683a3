//! User code may panic. The run must not.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures::FutureExt;

/// The future's output or, if it panicked, a message that says so.
pub async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|payload| describe(&*payload))
}

/// [`catch_panic`], for a function.
pub fn catch_panic_now<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| describe(&*payload))
}

fn describe(payload: &(dyn Any + Send)) -> String {
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    format!("it panicked: {}", message.unwrap_or("no message"))
}

/// The name of a thread whose panics are expected, and are reported as faults of the file that it was reading.
pub const CONTAINED_THREAD: &str = "document reader";
