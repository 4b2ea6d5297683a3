//! `max_rpm`: no more than so many requests in any minute.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::Duration;

use crewcore::lock;
use crewcore::spec::CrewSpec;
use tokio::time::Instant;

const MINUTE: Duration = Duration::from_secs(60);

/// A crew's requests in the last minute, and whose they were. All of its kickoffs share one.
#[derive(Default)]
pub(crate) struct Pacer(Mutex<VecDeque<(Instant, String)>>);

/// The crew's limit, and the agent's own.
#[derive(Clone, Copy)]
pub(crate) struct Rates([Option<NonZeroU32>; 2]);

impl Rates {
    pub fn of(spec: &CrewSpec, agent: &str) -> Self {
        Self([spec.max_rpm, spec.agents.get(agent).and_then(|agent| agent.max_rpm)])
    }
}

impl Pacer {
    /// Counts a request of `agent`'s now, or says how long to wait before asking again.
    pub fn admit(&self, agent: &str, Rates([of_crew, of_agent]): Rates) -> Result<(), Duration> {
        if of_crew.or(of_agent).is_none() {
            return Ok(());
        }
        let mut recent = lock(&self.0);
        while recent.pop_front_if(|(sent, _)| sent.elapsed() >= MINUTE).is_some() {}
        let blocker = |limit: Option<NonZeroU32>, only: Option<&str>| {
            let mut counted = recent.iter().filter(|(_, whose)| only.is_none_or(|agent| whose == agent));
            counted.nth_back(limit?.get() as usize - 1).map(|(sent, _)| *sent)
        };
        if let Some(sent) = blocker(of_crew, None).max(blocker(of_agent, Some(agent))) {
            return Err(MINUTE.saturating_sub(sent.elapsed()));
        }
        recent.push_back((Instant::now(), agent.to_owned()));
        Ok(())
    }
}
