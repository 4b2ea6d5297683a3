//! Ctrl-C and its kin. Servers are in process groups of their own, so a signal that killed us would strand them.

#[cfg(unix)]
use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering},
};

use crate::exit::{Exit, Outcome};

/// Set by the signal's own handler, so that it is seen even while our one thread waits to write.
#[cfg(unix)]
static HAS_COME: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

#[cfg(unix)]
pub fn has_come() -> bool {
    HAS_COME.load(Ordering::Relaxed)
}

/// Starts listening at once, and completes when we are asked to stop.
#[cfg(unix)]
pub fn signal() -> impl Future<Output = ()> + Send + 'static {
    use std::task::Poll;

    use tokio::signal::unix::{SignalKind, signal};

    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()];
    // Under `nohup` a hang-up is not meant for us, and that is when there is no terminal.
    let is_wanted = |kind: &SignalKind| *kind != SignalKind::hangup() || console::Term::stderr().is_term();
    let mut signals = Vec::new();
    for kind in kinds.into_iter().filter(is_wanted) {
        signals.extend(signal(kind));
        let _ = signal_hook::flag::register(kind.as_raw_value(), HAS_COME.clone());
    }
    std::future::poll_fn(move |context| {
        if signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready()) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
}

#[cfg(not(unix))]
pub async fn signal() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

/// Runs a command, and drops it, which kills its servers, if we are asked to stop.
pub async fn or(command: impl Future<Output = Outcome>) -> Outcome {
    tokio::select! {
        () = signal() => Ok(Exit::Interrupted),
        outcome = command => outcome,
    }
}
