//! A run's events over all its executions, with numbers that any reader gives them alike.
//!
//! An execution's own events have even numbers. A pause or an ending, which is no event in the workflow, has the odd
//! number after the last of them. Only the present one can be read.

use std::time::Duration;

use crewcore::values::event::{Event, run_finished};
use crewcore::values::repeated_events::RepeatedEvents;
use serde_json::json;

use crate::client::by_a_worker;
use crate::{Client, Error, ListedRun, RunInput, RunStatus};

const NUMBERS_IN_AN_EXECUTION: u64 = 1_000_000_000;
const SHORTEST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// That of the last of `count` events.
fn number(earlier_executions: u64, count: usize) -> u64 {
    earlier_executions * NUMBERS_IN_AN_EXECUTION + 2 * count as u64
}

fn is_open(run: &ListedRun) -> bool {
    matches!(run.status, RunStatus::Running | RunStatus::Paused)
}

impl Client {
    /// Whether the run is paused, and the number of its last event.
    pub async fn last_event(&self, run: &ListedRun) -> Result<(bool, u64), Error> {
        let earlier = self.input(run).await?.earlier_executions();
        let progress = by_a_worker(self.progress(&run.run_id, Some(run.execution.clone()), usize::MAX)).await?;
        Ok((progress.is_paused, number(earlier, progress.next) + u64::from(progress.is_paused || !is_open(run))))
    }
}

pub struct EventReader {
    client: Client,
    run_id: String,
    /// The one that it has come to, and how many came before that.
    execution: Option<(String, u64)>,
    next: usize,
    last_number: u64,
    given: RepeatedEvents,
    /// Those that this execution gives again, since it is a resume.
    repeats: RepeatedEvents,
    news: Vec<(u64, Event)>,
}

impl EventReader {
    pub fn new(client: Client, run_id: &str) -> Self {
        let (given, repeats, news) = Default::default();
        Self { client, run_id: run_id.to_owned(), execution: None, next: 0, last_number: 0, given, repeats, news }
    }

    /// Waits for events, also while Temporal or the workers do not answer. `None` if the run is gone.
    pub async fn news(&mut self) -> Option<Vec<(u64, Event)>> {
        let mut wait = SHORTEST_WAIT;
        while self.news.is_empty() {
            if self.execution.is_some() || wait > SHORTEST_WAIT {
                tokio::time::sleep(wait).await;
            }
            wait = (wait * 3 / 2).min(LONGEST_WAIT);
            if let Ok(run) = self.client.find(&self.run_id).await {
                let _ = self.catch_up(run?).await;
            }
        }
        Some(std::mem::take(&mut self.news))
    }

    async fn catch_up(&mut self, run: ListedRun) -> Result<(), Error> {
        let unread = self.executions_up_to(&run).await?;
        let mut is_paused = self.read_on().await?;
        for (execution, input) in unread {
            if input.previous.as_ref().is_some_and(|previous| previous.had_stopped) {
                self.repeats = self.given.clone();
            }
            (self.execution, self.next) = (Some((execution, input.earlier_executions())), 0);
            is_paused = self.read_on().await?;
        }
        let ending_number = number(self.execution.as_ref().map_or(0, |(_, earlier)| *earlier), self.next) + 1;
        if ending_number <= self.last_number || (is_open(&run) && !is_paused) {
            return Ok(());
        }
        let is_in_the_workflow = is_open(&run) || run.status == RunStatus::Terminated;
        let ending = if is_in_the_workflow {
            self.client.snapshot(&self.run_id).await
        } else {
            self.client.ending(&self.run_id).await
        };
        let mut output = ending?.into_output();
        output.run_id.clone_from(&self.run_id);
        if run.status == RunStatus::Terminated {
            (output.status, output.error) = (Default::default(), Some(Error::Terminated(run.run_id).to_string()));
        } else if is_open(&run) && output.questions.is_empty() {
            // It has been answered meanwhile.
            return Ok(());
        }
        self.last_number = ending_number;
        self.news.push((ending_number, run_finished(output)));
        Ok(())
    }

    /// Those after the one that it has come to, in order. One that Temporal no longer keeps is passed over.
    async fn executions_up_to(&self, run: &ListedRun) -> Result<Vec<(String, RunInput)>, Error> {
        let mut unread = Vec::new();
        let mut execution = Some(run.execution.clone());
        while let Some(id) = execution.filter(|id| self.execution.as_ref().is_none_or(|(reached, _)| reached != id)) {
            let input = match self.client.input(&ListedRun { execution: id.clone(), ..run.clone() }).await {
                Err(_) if !unread.is_empty() => break,
                input => input?,
            };
            execution = input.previous.as_ref().map(|previous| previous.execution.clone());
            unread.insert(0, (id, input));
        }
        Ok(unread)
    }

    /// Reads the rest of its execution's events, and says whether that is paused.
    async fn read_on(&mut self) -> Result<bool, Error> {
        let Some((execution, earlier)) = self.execution.clone() else { return Ok(false) };
        loop {
            let progress = by_a_worker(self.client.progress(&self.run_id, Some(execution.clone()), self.next)).await?;
            let first = progress.next - progress.events.len();
            for (event, count) in progress.events.into_iter().zip(first + 1..) {
                if !self.repeats.take(&event) {
                    self.given.note(&json!(event), &self.run_id);
                    self.news.push((number(earlier, count), event));
                }
            }
            self.next = progress.next;
            if !progress.has_more {
                return Ok(progress.is_paused);
            }
        }
    }
}
