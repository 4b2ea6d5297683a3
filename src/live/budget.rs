//! What a run may use: its `limits`, and the time that does not count against them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use crewcore::lock;
use crewcore::spec::Limits;
use crewcore::step::{Meter, Spending, StepPath};
use tokio::time::Instant;

/// How often a limit that has run out is looked at again while a person is being asked.
const RECHECK: Duration = Duration::from_millis(50);

pub(crate) struct Budget {
    pub limits: Limits,
    pub meter: Meter,
    /// What servers have spent by sampling, during each step that is being carried out.
    sampled: Mutex<BTreeMap<StepPath, Vec<Spending>>>,
    pauses: Mutex<Pauses>,
}

#[derive(Default)]
struct Pauses {
    open_questions: usize,
    since: Option<Instant>,
    before: Duration,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self { limits, meter: Meter::default(), sampled: Mutex::default(), pauses: Mutex::default() }
    }

    pub fn add_sampled(&self, path: &StepPath, spending: Spending) {
        self.meter.update(|spent| spent.add_usage(spending.usage));
        lock(&self.sampled).entry(path.clone()).or_default().push(spending);
    }

    pub fn take_sampled(&self, path: &StepPath) -> Vec<Spending> {
        lock(&self.sampled).remove(path).unwrap_or_default()
    }

    /// Waits for a person, with every time limit of the run stopped.
    pub async fn paused<T>(&self, question: impl Future<Output = T>) -> T {
        struct Open<'a>(&'a Mutex<Pauses>);
        impl Drop for Open<'_> {
            fn drop(&mut self) {
                let mut pauses = lock(self.0);
                pauses.open_questions -= 1;
                if pauses.open_questions == 0 {
                    let lasted = pauses.since.take().map(|since| since.elapsed()).unwrap_or_default();
                    pauses.before += lasted;
                }
            }
        }
        let _open = {
            let mut pauses = lock(&self.pauses);
            pauses.open_questions += 1;
            pauses.since.get_or_insert_with(Instant::now);
            Open(&self.pauses)
        };
        question.await
    }

    /// Runs `work`, and drops it once it has had `limit` of time that was not paused.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let paused = || {
            let pauses = lock(&self.pauses);
            pauses.before + pauses.since.map(|since| since.elapsed()).unwrap_or_default()
        };
        let began = Instant::now();
        let paused_before = paused();
        let mut work = std::pin::pin!(work);
        let mut left = limit;
        while !left.is_zero() {
            if let Ok(outcome) = tokio::time::timeout(left.max(RECHECK.min(limit)), &mut work).await {
                return Some(outcome);
            }
            left = limit.saturating_sub(began.elapsed().saturating_sub(paused() - paused_before));
        }
        None
    }
}
