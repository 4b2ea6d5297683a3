//! What a run may use: its `limits`, and the time that does not count against them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crewcore::lock;
use crewcore::spec::Limits;
use crewcore::step::{Meter, Pauses, Spending, StepPath};
use tokio::time::Instant;

/// How often a limit that has run out is looked at again while a person is being asked.
const RECHECK: Duration = Duration::from_millis(50);

pub(crate) struct Budget {
    pub limits: Limits,
    pub meter: Meter,
    /// What servers have spent by sampling, during each step that is being carried out.
    sampled: Mutex<BTreeMap<StepPath, Vec<Spending>>>,
    pauses: Mutex<Pauses>,
    began: Instant,
    is_halted: AtomicBool,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            meter: Meter::default(),
            sampled: Mutex::default(),
            pauses: Mutex::default(),
            began: Instant::now(),
            is_halted: AtomicBool::new(false),
        }
    }

    pub fn add_sampled(&self, path: &StepPath, spending: Spending) {
        self.meter.update(|spent| spent.add_usage(spending.usage));
        lock(&self.sampled).entry(path.clone()).or_default().push(spending);
    }

    pub fn take_sampled(&self, path: &StepPath) -> Vec<Spending> {
        lock(&self.sampled).remove(path).unwrap_or_default()
    }

    /// Waits for a person's answer to the question at `path`, with the time limits around it stopped.
    pub async fn paused<T>(&self, path: &StepPath, question: impl Future<Output = T>) -> T {
        struct Open<'a>(&'a Budget, &'a StepPath);
        impl Drop for Open<'_> {
            fn drop(&mut self) {
                lock(&self.0.pauses).end(self.1, self.0.began.elapsed());
            }
        }
        lock(&self.pauses).begin(path, self.began.elapsed());
        let _open = Open(self, path);
        question.await
    }

    /// Stops every time limit for good, so that none drops a call while the run waits for its last ones.
    pub fn halt(&self) {
        self.is_halted.store(true, Ordering::Relaxed);
    }

    /// Runs the `work` at `path`, and drops it once it has had `limit` of time that was not paused.
    pub async fn within<T>(&self, path: &StepPath, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let clock = || {
            let now = self.began.elapsed();
            now.saturating_sub(lock(&self.pauses).total(path, now))
        };
        let began = clock();
        let mut work = std::pin::pin!(work);
        let mut left = limit;
        while !left.is_zero() {
            if let Ok(outcome) = tokio::time::timeout(left.max(RECHECK.min(limit)), &mut work).await {
                return Some(outcome);
            }
            if self.is_halted.load(Ordering::Relaxed) {
                return Some(work.await);
            }
            left = limit.saturating_sub(clock().saturating_sub(began));
        }
        None
    }
}
