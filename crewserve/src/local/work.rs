//! One job in hand: it waits for a slot, and makes attempts until it has settled.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::json::parse_stored;
use crewcore::base::secrets::unrestored;
use crewcore::lock;
use crewcore::values::event::{Event, run_finished};
use crewcore::values::failure::Failure;
use crewcore::values::output::{CrewOutput, Status};
use crewcore::values::repeated_events::RepeatedEvents;
use crewcore::values::report::Listener;
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::database::Access;
use super::records::{Record, to_json};
use super::{Attempt, Local, nonce_of};
use crate::{JobStatus, Notice, Result};

/// A job that takes its process down must not do so for ever.
const MAX_CRASHES: u32 = 3;
/// How long a job waits before it tries a store that failed again.
const RETRY_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Handle {
    cancellation: CancellationToken,
    done: CancellationToken,
}

impl Handle {
    pub async fn cancel(&self) {
        self.cancellation.cancel();
        self.done.cancelled().await;
    }
}

impl Local {
    pub(super) fn handle_of(&self, id: &str) -> Option<Arc<Handle>> {
        lock(&self.0.in_hand).get(id).cloned()
    }

    /// `place` is a new job's in the queue. One that goes on has been promised already, and needs none.
    pub(super) fn take_in_hand(&self, id: &str, place: Option<OwnedSemaphorePermit>) {
        let (this, id, handle) = (self.clone(), id.to_owned(), Arc::<Handle>::default());
        lock(&self.0.in_hand).insert(id.clone(), handle.clone());
        self.0.tasks.spawn(async move {
            let _done = handle.done.clone().drop_guard();
            while let Err(fault) = this.work(&id, &handle.cancellation).await {
                tracing::warn!("the run {id} waits: {fault}");
                if this.0.interruption.run_until_cancelled(tokio::time::sleep(RETRY_WAIT)).await.is_none() {
                    break;
                }
            }
            drop(place);
            // An answer may have put the job in a new hand already.
            let mut in_hand = lock(&this.0.in_hand);
            if in_hand.get(&id).is_some_and(|own| Arc::ptr_eq(own, &handle)) {
                in_hand.remove(&id);
            }
        });
    }

    async fn work(&self, id: &str, cancellation: &CancellationToken) -> Result<()> {
        loop {
            let _slot = tokio::select! {
                biased;
                () = cancellation.cancelled() => {
                    let job = self.job(self.record(id).await?).await?;
                    return self.cancel_at_rest(id, job.status, job.output).await;
                }
                () = self.0.interruption.cancelled() => return Ok(()),
                slot = self.0.slots.acquire() => slot,
            };
            let wanted = id.to_owned();
            let Some(job) = self.write(move |records| records.begin(&wanted)).await? else { return Ok(()) };
            let (had, given) = (job.answers_given, job.answers.len());
            let output = Box::pin(self.attempt(job, cancellation)).await?;
            let answers_given = if output.run_id.is_empty() { had } else { given };
            if self.end(id, JobStatus::Running, Some(answers_given), output).await? {
                return Ok(());
            }
        }
    }

    async fn attempt(&self, mut job: Record, cancellation: &CancellationToken) -> Result<CrewOutput> {
        let listener = self.listener(&job).await?;
        let unmasks = self.masks(&job.id).reversed();
        let inputs = unmasks.scrub_inputs(job.inputs);
        let mut answers = job.answers.split_off(job.answers_given);
        answers.iter_mut().filter_map(|it| it.answer.outcome.as_mut()).for_each(|outcome| unmasks.scrub_json(outcome));
        let has_crashed = (job.crashes >= MAX_CRASHES).then(|| {
            format!("its server died {MAX_CRASHES} times while it ran\n  fix: resume it, if it was not the cause")
        });
        if let Some(fault) = has_crashed.or_else(|| unrestored(&json!([inputs, answers]), &nonce_of(&job.id))) {
            let mut output = self.0.runner.read(&job.id).await.unwrap_or_default();
            (output.run_id, output.status, output.error) = (String::new(), Status::Failed, Some(fault));
            output.questions.clear();
            return Ok(output);
        }
        let attempt = Attempt {
            is_first: job.last_event == 0 && job.crashes == 0,
            id: job.id,
            inputs,
            answers,
            depth: job.ticket.depth,
            listener,
            cancellation: cancellation.clone(),
            interruption: self.0.interruption.clone(),
        };
        Ok(self.0.runner.run(attempt).await)
    }

    /// It numbers and stores the events that the job has not had. A reader hears of one only once it is stored.
    async fn listener(&self, job: &Record) -> Result<Listener> {
        let mut earlier = RepeatedEvents::default();
        if job.last_event > 0 {
            let id = job.id.clone();
            for (_, event) in self.read(move |records| records.events(&id, 0, u32::MAX)).await? {
                earlier.note(&parse_stored(&event).unwrap_or_default(), &job.id);
            }
        }
        let state = Mutex::new((earlier, job.last_event));
        let (database, feeds) = (self.0.database.clone(), self.0.feeds.clone());
        let (id, row): (Arc<str>, _) = (job.id.as_str().into(), job.number);
        Ok(Arc::new(move |event| {
            let (earlier, last) = &mut *lock(&state);
            let is_stored = !Notice::is_only_live(event);
            // The ending is stored together with the job's status.
            if matches!(event, Event::RunFinished { .. })
                || earlier.take(event)
                || !(is_stored || feeds.has_readers(&id))
            {
                return;
            }
            *last += u64::from(is_stored);
            let stored = is_stored.then(|| (*last, to_json(event)));
            let notice = Notice { number: is_stored.then_some(*last), event: Arc::new(event.clone()) };
            let (feeds, id) = (feeds.clone(), id.clone());
            database.send(
                Access::Note,
                move |records| stored.map_or(Ok(()), |(number, event)| records.add_event(row, number, &event)),
                move |outcome| outcome.into_iter().for_each(|()| feeds.publish(&id, notice.clone())),
            );
        }))
    }

    /// Ends a job that no attempt is at work on, unless its status is no longer `from`.
    pub(super) async fn cancel_at_rest(&self, id: &str, from: JobStatus, mut output: CrewOutput) -> Result<()> {
        (output.run_id, output.status, output.error) =
            (id.to_owned(), Status::Cancelled, Some(Failure::Cancelled.to_string()));
        output.questions.clear();
        if self.end(id, from, None, output.clone()).await?
            && let Err(fault) = self.0.runner.note_cancelled(&output).await
        {
            tracing::warn!("the run {id} is cancelled, and its journal does not say so: {fault}");
        }
        Ok(())
    }

    /// Stores how a job has come to rest, if its status is still `from`. False if it has not: it is to go on.
    ///
    /// With no `answers_given`, the answers that still wait are void.
    pub(super) async fn end(
        &self,
        id: &str,
        from: JobStatus,
        answers_given: Option<usize>,
        mut output: CrewOutput,
    ) -> Result<bool> {
        let (status, is_interrupted) = (JobStatus::from(output.status), output.status == Status::Interrupted);
        id.clone_into(&mut output.run_id);
        let event = Arc::new(run_finished(output));
        let (job, stored) = (id.to_owned(), to_json(&event));
        let number = self.write(move |records| {
            let Some(job) = records.get(&job)?.filter(|job| job.status == from) else { return Ok(None) };
            let answers_given = answers_given.unwrap_or(job.answers.len());
            // An answer that came while the attempt was ending would otherwise wait for ever.
            if is_interrupted || (status == JobStatus::Paused && job.answers.len() > answers_given) {
                return records.put_back(&job.id, answers_given).map(|()| None);
            }
            records.settle(&job, status, answers_given, &stored).map(Some)
        });
        let number = number.await?;
        if number.is_some() {
            self.0.feeds.publish(id, Notice { number, event });
        }
        Ok(number.is_some())
    }
}
