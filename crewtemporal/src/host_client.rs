//! The worker that hosts a run, as the workflow reaches it: finding it, sending it steps, and replacing it when lost.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use crewcore::base::secrets::Secrets;
use crewcore::base::text::excerpt;
use crewcore::step::{Spending, Spent, Step, StepPath};
use crewcore::values::failure::{Failure, temporal_failure};
use crewcore::values::output::CrewOutput;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use serde_json::{Value, json};
use temporalio_common::RetryPolicy;
use temporalio_sdk::{ActivityOptions, TimeoutType, WaitConditionOptions, WorkflowCancellationToken, WorkflowContext};

use crate::activities::Activities;
use crate::request_deltas::Conversations;
use crate::wire::{self, CLOSE, HostInfo, MAX_PAYLOAD_BYTES, Open, Outcome, RunInput, StepInput, too_large};
use crate::workflow::CrewRun;

/// A host that takes no step, or gives no sign of life during one, for this long is lost.
const LOST_AFTER: Duration = Duration::from_secs(20);
/// Models and tools have time limits of their own.
const LONGEST_STEP: Duration = Duration::from_secs(7 * 24 * 3600);
/// All that one workflow task sends must fit a message of 4 MB.
const MAX_BYTES_IN_FLIGHT: usize = 3_000_000;

/// What is sent for one step.
pub(crate) struct Work<'a> {
    pub step: Step<'a>,
    pub name: &'static str,
    pub request: Value,
    pub summary: String,
    pub spent: Spent,
}

pub(crate) enum Sent {
    Done(Value, Vec<Spending>),
    NeedsApproval,
    /// The host lacks the start of this conversation.
    NeedsWholeRequest,
    Lost {
        may_have_begun: bool,
    },
}

pub(crate) struct Host<'a> {
    ctx: &'a WorkflowContext<CrewRun>,
    input: &'a RunInput,
    masks: &'a Secrets,
    report: Arc<Report>,
    /// The conversations as the host has them.
    pub conversations: RefCell<Conversations>,
    /// It grows whenever a list of tools may have changed.
    pub tools_revision: Cell<u64>,
    last_reported_revision: Cell<u64>,
    pub activities_in_flight: Cell<usize>,
    bytes_in_flight: Cell<usize>,
    searches_in_flight: Cell<usize>,
    /// The size of this execution's inputs and replies.
    pub history_bytes: Cell<usize>,
}

/// An activity in flight, which is cancelled if this is dropped first.
struct Activity<'a> {
    /// What it has added to each of these counts.
    counted: [(&'a Cell<usize>, usize); 2],
    cancellation: WorkflowCancellationToken,
}

impl Drop for Activity<'_> {
    fn drop(&mut self) {
        self.counted.iter().for_each(|(count, share)| count.update(|count| count - share));
        self.cancellation.cancel();
    }
}

/// Waits for a change of the workflow's state. A cancellation of the run does not end the wait.
pub(crate) async fn wait_until(ctx: &WorkflowContext<CrewRun>, holds: impl Fn(&CrewRun) -> bool) {
    let options = WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new()).build();
    let _ = ctx.wait_condition_with_options(holds, options).await;
}

impl<'a> Host<'a> {
    pub fn new(ctx: &'a WorkflowContext<CrewRun>, input: &'a RunInput, masks: &'a Secrets) -> Self {
        Self {
            ctx,
            input,
            masks,
            report: ctx.state(|run| run.report.clone()),
            conversations: RefCell::default(),
            tools_revision: Cell::new(0),
            last_reported_revision: Cell::new(0),
            activities_in_flight: Cell::new(0),
            bytes_in_flight: Cell::new(0),
            searches_in_flight: Cell::new(0),
            history_bytes: Cell::new(0),
        }
    }

    /// Reads what the present host said of itself when it was found. Before that, it gives the default.
    pub fn opened<T: Default>(&self, read: impl FnOnce(&HostInfo) -> T) -> T {
        self.ctx.state(|run| run.checkpoint.state.opened.as_ref().map(read).unwrap_or_default())
    }

    fn begin_activity<'b>(&'b self, count: &'b Cell<usize>, share: usize) -> Activity<'b> {
        let counted = [(&self.activities_in_flight, 1), (count, share)];
        counted.iter().for_each(|(count, share)| count.update(|count| count + share));
        Activity { counted, cancellation: WorkflowCancellationToken::new() }
    }

    /// Finds a host among the workers, for as long as that takes. An error is that worker's refusal of the run.
    pub async fn open(&self) -> Result<HostInfo, String> {
        let before = self.ctx.state(|run| run.checkpoint.state.opened.clone());
        let input = RunInput {
            identity: self.input.identity.clone(),
            inputs: before.as_ref().map_or(&self.input.inputs, |opened| &opened.inputs).clone(),
            nonce: self.ctx.state(|run| run.checkpoint.state.nonce.clone()),
            ..RunInput::default()
        };
        let activity = self.begin_activity(&self.searches_in_flight, 1);
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_STEP)
            .heartbeat_timeout(LOST_AFTER)
            .retry_policy(RetryPolicy::builder().maximum_interval(Duration::from_secs(10)).build())
            .cancellation_token(activity.cancellation.clone())
            .summary("Find a host".to_owned());
        let open = Open { input, is_first: before.is_none() };
        let found = self.ctx.execute_activity(Activities::open, open, options.build()).await;
        let (opened, events) = found.map_err(|error| error.to_string())??;
        events.into_iter().for_each(|event| self.report.forward(event));
        if before.is_some_and(|before| before.session != opened.session) {
            for server in self.ctx.state(|run| run.checkpoint.state.used_servers.clone()) {
                self.report.warn(format!(
                    "{server} was restarted on the worker that took over this run, and has lost any state of its own"
                ));
            }
            self.conversations.take();
            self.tools_revision.update(|revision| revision + 1);
        }
        self.ctx.state_mut(|run| run.checkpoint.state.opened = Some(opened.clone()));
        Ok(opened)
    }

    /// Finds another host in place of the one that had this session, unless another branch already has.
    pub async fn replace(&self, lost_session: &str) -> Result<(), Failure> {
        wait_until(self.ctx, |_| self.searches_in_flight.get() == 0).await;
        if self.opened(|opened| opened.session == lost_session) {
            let refused = |reason| temporal_failure(format!("no worker could take over the run: {reason}"));
            self.open().await.map_err(refused)?;
        }
        Ok(())
    }

    /// Sends one step, once, and also returns the session that it was meant for. After an error no tool was called.
    pub async fn send(&self, work: Work<'_>) -> Result<(Sent, String), Failure> {
        let Work { step, name, request, summary, spent } = work;
        let summary = excerpt(&self.masks.scrub(&summary), 150);
        let mut input = json!(StepInput {
            id: step.path.clone(),
            task: step.scope.task.to_owned(),
            agent: step.scope.agent.to_owned(),
            role: step.scope.role.to_owned(),
            work: [(name.to_owned(), request)].into_iter().collect(),
            spent,
        });
        self.masks.scrub_json(&mut input);
        let bytes = wire::size(&input);
        if bytes > MAX_PAYLOAD_BYTES {
            return Err(too_large(&format!("the request of the step {}", step.path), bytes));
        }
        let has_room = || self.bytes_in_flight.get() + bytes <= MAX_BYTES_IN_FLIGHT;
        wait_until(self.ctx, |_| self.searches_in_flight.get() == 0 && has_room()).await;
        let session = self.opened(|opened| opened.session.clone());
        let activity = self.begin_activity(&self.bytes_in_flight, bytes);
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_STEP)
            .task_queue(self.opened(|opened| opened.queue.clone()))
            .schedule_to_start_timeout(LOST_AFTER)
            .heartbeat_timeout(LOST_AFTER)
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .cancellation_token(activity.cancellation.clone())
            .summary(summary)
            .build();
        // The three activities do the same. Their names are for Temporal's UI, and histories hold them.
        let reply = match name {
            "model" => self.ctx.execute_activity(Activities::model, input, options).await,
            "tool" => self.ctx.execute_activity(Activities::tool, input, options).await,
            _ => self.ctx.execute_activity(Activities::step, input, options).await,
        };
        drop(activity);
        // This wakes whoever waits for room.
        self.ctx.state_mut(|_| ());
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => {
                let never_began =
                    error.as_timeout().is_some_and(|timeout| timeout.timeout_type() == TimeoutType::ScheduleToStart);
                return Ok((Sent::Lost { may_have_begun: !never_began }, session));
            }
        };
        self.history_bytes.update(|sum| sum + bytes + wire::size(&reply));
        reply.events.into_iter().for_each(|event| self.report.forward(event));
        if self.last_reported_revision.replace(reply.revision) != reply.revision {
            self.tools_revision.update(|revision| revision + 1);
        }
        let sent = match reply.outcome {
            Outcome::Done(outcome) => Sent::Done(outcome, reply.sampled),
            Outcome::Gone => Sent::Lost { may_have_begun: false },
            Outcome::Miss => Sent::NeedsWholeRequest,
            Outcome::NeedsApproval => Sent::NeedsApproval,
            Outcome::Halt(failure) => return Err(failure),
        };
        Ok((sent, session))
    }

    /// Stops the run's servers, and lets its hooks change `output`. A lost host is replaced only for their sake.
    pub async fn close(&self, output: Option<Box<CrewOutput>>) -> Result<Option<Box<CrewOutput>>, Failure> {
        let step = Step { path: &StepPath::root().named(CLOSE), scope: Scope::default() };
        loop {
            let summary = "Stop the servers".to_owned();
            let work = Work { step, name: CLOSE, request: json!(output), summary, spent: Spent::default() };
            match self.send(work).await?.0 {
                Sent::Done(outcome, _) => return serde_json::from_value(outcome).unwrap_or(Ok(None)),
                _ if output.is_none() => return Ok(None),
                _ => drop(self.open().await.map_err(temporal_failure)?),
            }
        }
    }
}
