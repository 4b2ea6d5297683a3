//! Writing entries in the background, in order, and as many at once as are waiting.

use std::sync::{Arc, OnceLock};

use crewcore::base::panics::catch_panic;
use crewcore::values::journal::RunLog;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

/// A run's log, once it has been claimed.
pub(super) type Claim = BoxFuture<'static, Result<Box<dyn RunLog>, String>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Durability {
    /// The entry outlives the process.
    Written,
    /// It outlives a power cut.
    Synced,
}

struct Write {
    line: String,
    durability: Durability,
    is_last: bool,
    /// Dropped once the line is written, or cannot be.
    _done: oneshot::Sender<()>,
}

pub(super) struct Writer {
    writes: mpsc::UnboundedSender<Write>,
    fault: Arc<OnceLock<String>>,
}

impl Writer {
    pub fn start(claim: Claim) -> Self {
        let (writes, queue) = mpsc::unbounded_channel();
        let fault = Arc::<OnceLock<_>>::default();
        tokio::spawn(write_all(claim, queue, fault.clone()));
        Self { writes, fault }
    }

    /// The line is written whether or not the future is awaited. After the last, the run is no longer claimed.
    pub fn write(&self, line: String, durability: Durability, is_last: bool) -> impl Future<Output = ()> + use<> {
        let (done, written) = oneshot::channel();
        let _ = self.writes.send(Write { line, durability, is_last, _done: done });
        written.map(drop)
    }

    /// Why nothing more is written.
    pub fn fault(&self) -> Option<&String> {
        self.fault.get()
    }
}

async fn write_all(claim: Claim, mut queue: mpsc::UnboundedReceiver<Write>, fault: Arc<OnceLock<String>>) {
    // Declared first, so that whoever waits hears only after the log is dropped and any fault is known.
    let mut writes = Vec::new();
    let writing = async {
        let mut log = claim.await?;
        while queue.recv_many(&mut writes, usize::MAX).await > 0 {
            let lines = writes.iter_mut().map(|write| std::mem::take(&mut write.line)).collect();
            let sync = writes.iter().any(|write| write.durability == Durability::Synced);
            log.append(lines, sync).await.map_err(|error| error.to_string())?;
            if writes.iter().any(|write| write.is_last) {
                break;
            }
            writes.clear();
        }
        Ok(())
    };
    if let Err(reason) = catch_panic(writing).await.flatten() {
        fault.get_or_init(|| reason);
    }
}
