//! What stops a batch before its last line, so that it pays for nothing that cannot be kept.

use tokio::sync::watch;

use crate::{interrupt, screen};

/// The most urgent is last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    JournalFailed,
    NoReader,
    Interrupted,
}

#[derive(Clone)]
pub struct Brake {
    reason: watch::Sender<Option<Reason>>,
    has_journal: bool,
    /// False if the results go to a file.
    needs_a_reader: bool,
}

impl Brake {
    /// A signal pulls it.
    pub fn new(has_journal: bool, needs_a_reader: bool) -> Self {
        let brake = Self { reason: watch::Sender::new(None), has_journal, needs_a_reader };
        let signal = interrupt::signal();
        let pulled = brake.clone();
        tokio::spawn(async move {
            signal.await;
            pulled.pull(Reason::Interrupted);
        });
        brake
    }

    pub fn pull(&self, reason: Reason) {
        self.reason.send_modify(|earlier| *earlier = Some(reason).max(*earlier));
    }

    pub fn check_reader(&self) {
        if self.needs_a_reader && !screen::has_reader() {
            self.pull(Reason::NoReader);
        }
    }

    pub fn reason(&self) -> Option<Reason> {
        *self.reason.borrow()
    }

    /// Completes when no more runs are to begin.
    pub fn stopped(&self) -> impl Future<Output = ()> + use<> {
        self.pulled_for(Reason::JournalFailed)
    }

    /// Completes when the runs in flight are to stop too. With a journal to keep them, they need no reader.
    pub fn cancelled(&self) -> impl Future<Output = ()> + use<> {
        self.pulled_for(if self.has_journal { Reason::Interrupted } else { Reason::NoReader })
    }

    fn pulled_for(&self, least: Reason) -> impl Future<Output = ()> + use<> {
        let mut reason = self.reason.subscribe();
        async move { drop(reason.wait_for(|reason| *reason >= Some(least)).await) }
    }
}
