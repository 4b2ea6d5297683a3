//! Following a run from afar. Its events are not in its history, so they are asked for.

use std::time::Duration;

use crewcore::values::event::Event;
use crewcore::values::report::Report;
use tokio::time::{sleep, timeout};

use crate::wire::Ending;
use crate::{Client, Error};

const SHORTEST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Follower<'a> {
    client: &'a Client,
    run_id: &'a str,
    queue: String,
    /// `None` if nobody wants the events.
    hear: Option<&'a (dyn Fn(&Event) + Sync)>,
    /// For the follower's own warnings.
    report: &'a Report,
    execution: Option<String>,
    next: usize,
}

impl<'a> Follower<'a> {
    pub fn new(
        client: &'a Client,
        crew: &str,
        run_id: &'a str,
        hear: Option<&'a (dyn Fn(&Event) + Sync)>,
        report: &'a Report,
    ) -> Self {
        Self { client, run_id, queue: client.queue_of(crew), hear, report, execution: None, next: 0 }
    }

    /// Passes on events until the run ends, or pauses.
    pub async fn until_it_stops(&mut self) -> Result<Ending, Error> {
        let client = self.client;
        let run_id = self.run_id;
        let report = self.report;
        let ended = async {
            loop {
                match client.ending(run_id).await {
                    Err(Error::Interrupted(reason)) => {
                        report.warn(format!("Temporal does not answer, and the run is still followed: {reason}"))
                    }
                    ending => return ending,
                }
                sleep(LONGEST_WAIT).await;
            }
        };
        let ending = tokio::select! {
            ending = ended => ending?,
            snapshot = self.until_paused() => return Ok(snapshot),
        };
        if self.hear.is_some() && matches!(ending, Ending::Ran { .. }) {
            let _ = timeout(PATIENCE, self.catch_up()).await;
        }
        Ok(ending)
    }

    async fn until_paused(&mut self) -> Ending {
        let mut wait = SHORTEST_WAIT;
        loop {
            sleep(wait).await;
            let seen = self.next;
            match timeout(PATIENCE, self.catch_up()).await.ok().flatten() {
                Some(true) => match self.client.snapshot(self.run_id).await {
                    Ok(snapshot @ Ending::Ran { failure: Some(_), .. }) => return snapshot,
                    _ => continue,
                },
                Some(false) => {}
                None if self.execution.is_some() => {}
                None => self.report.warn(format!(
                    "no worker has taken the run yet; it waits on the task queue `{}` for `crew worker`",
                    self.queue
                )),
            }
            wait = if self.hear.is_some() && self.next > seen { SHORTEST_WAIT } else { (wait * 2).min(LONGEST_WAIT) };
        }
    }

    /// Whether the run is paused. `None` if no worker answered.
    async fn catch_up(&mut self) -> Option<bool> {
        // The latest execution, unless the end of the one before has yet to be heard.
        let mut wanted = None;
        loop {
            let from = if self.hear.is_some() { self.next } else { usize::MAX };
            let progress = self.client.progress(self.run_id, wanted.clone(), from).await.ok()?;
            if self.hear.is_some() && self.execution.as_ref().is_some_and(|known| *known != progress.execution) {
                wanted.clone_from(&self.execution);
                continue;
            }
            self.hear.iter().for_each(|hear| progress.events.iter().for_each(hear));
            self.execution = Some(progress.execution);
            self.next = progress.next;
            match (progress.has_more, &wanted) {
                (true, _) => {}
                (false, Some(_)) => (wanted, self.execution, self.next) = (None, None, 0),
                (false, None) => return Some(progress.is_paused),
            }
        }
    }
}
