//! One run, as a future or as a stream of events.

mod ask;
mod backend;
mod batch;
mod execute;
#[cfg(any(feature = "eval", feature = "journal"))]
#[allow(missing_docs, missing_debug_implementations)] // It shows through `internal`.
pub(crate) mod kept_batch;
mod settings;

use std::fmt;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use base64::prelude::{BASE64_STANDARD, Engine};
use crewcore::base::problem::{Place, Problem};
use crewcore::values::chat::{Chat, ChatMessage};
use crewcore::values::event::Event;
use crewcore::values::output::CrewOutput;
use futures::future::{BoxFuture, MaybeDone, maybe_done};
use futures::{FutureExt, Stream, StreamExt};
use serde::Serialize;
use tokio::sync::mpsc;

pub use ask::Ask;
pub use batch::Batch;
#[cfg(any(feature = "serve", feature = "temporal"))]
pub(crate) use execute::secret_labels;
#[cfg(any(feature = "eval", feature = "temporal"))]
pub(crate) use execute::stopped;
pub(crate) use settings::KickoffSettings;

use crate::journal::Origin;
use crate::{Crew, Image, Inputs, Llm, Result, Resume};

/// A run of a crew. Await it for the output, or turn it into [`events`](Self::events).
///
/// It is `Send` and `'static`. Dropping it cancels the run and kills the servers that the run started. Its settings
/// must be made before it is first polled.
#[must_use = "a kickoff does nothing until it is awaited"]
pub struct Kickoff {
    settings: Option<Box<KickoffSettings>>,
    running: Option<BoxFuture<'static, Result<CrewOutput>>>,
}

impl Crew {
    /// A run of the crew, which starts when it is awaited.
    ///
    /// `inputs` fill the `{placeholders}`: pairs, a map, a struct, or `()` for none.
    #[track_caller]
    pub fn kickoff(&self, inputs: impl Serialize) -> Kickoff {
        Kickoff::new(self.clone(), crate::inputs::gather(inputs))
    }

    /// Goes on with a run in the crew's [journal](crate::CrewBuilder::journal), from the very call where it stopped.
    ///
    /// Finished calls are read back, and not made again. Tasks that the run had begun must be as they were.
    pub fn resume(&self, run: impl Into<Resume>) -> Kickoff {
        let resume = run.into();
        Kickoff::new(self.clone(), resume.inputs.clone()).with(|settings| settings.origin = Origin::Journal(resume))
    }

    /// One run for each set of inputs, several at a time. Await it for all the outcomes, or read them as a stream.
    ///
    /// The inputs are drawn only as they are needed, so there may be any number.
    pub fn kickoff_for_each<I>(&self, inputs: I) -> Batch
    where
        I: IntoIterator<Item: Serialize, IntoIter: Send + 'static>,
    {
        let crew = self.clone();
        Batch::new(futures::stream::iter(inputs.into_iter().map(move |inputs| crew.kickoff(inputs))))
    }
}

impl Kickoff {
    pub(crate) fn new(crew: Crew, inputs: Result<Inputs, Problem>) -> Self {
        Self { settings: Some(Box::new(KickoffSettings::new(crew, inputs))), running: None }
    }

    /// Uses this model for every agent, whatever the crew says.
    #[track_caller]
    pub fn llm(mut self, llm: impl Into<Llm>) -> Self {
        if let Some(settings) = &mut self.settings {
            settings.llm = Some(llm.into().declare(&mut settings.faults));
        }
        self
    }

    /// State for this run alone, laid over the [crew's](crate::CrewBuilder::state).
    pub fn state<T: Send + Sync + 'static>(self, value: T) -> Self {
        self.with(|settings| settings.states.insert(value))
    }

    /// The value of `${variable}` in the settings of models and servers, for this run alone, such as a tenant's key.
    ///
    /// It is taken as it is, and hidden wherever it turns up. It is not stored, so give it to a resume again.
    pub fn secret(self, variable: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|settings| drop(settings.secrets.insert(variable.into(), value.into())))
    }

    /// Makes the run the next turn of a chat, which every task is shown. The start of a long one is summed up first.
    pub fn history(self, messages: impl IntoIterator<Item = ChatMessage>) -> Self {
        self.with_chat(|chat| chat.messages.extend(messages))
    }

    /// Shows every task an image, of a type such as `image/png`.
    pub fn image(self, media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        self.with_chat(|chat| chat.images.push(Image::new(media_type, BASE64_STANDARD.encode(bytes))))
    }

    fn with_chat(self, change: impl FnOnce(&mut Chat)) -> Self {
        self.with(|settings| {
            let Ok(inputs) = &mut settings.inputs else { return };
            let mut chat = Chat::of(inputs);
            change(&mut chat);
            chat.put_in(inputs);
        })
    }

    /// Labels the run, such as with its tenant. [`Runs`](crate::Runs) finds runs by their labels, and a resume is
    /// refused unless it has exactly those that the run began with.
    pub fn label(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|settings| drop(settings.labels.insert(name.into(), value.into())))
    }

    /// Who answers this run's questions, in place of the [crew's](crate::CrewBuilder::person).
    pub fn person(self, person: impl crate::Person + 'static) -> Self {
        self.with(|settings| settings.person = Some(Arc::new(person)))
    }

    /// Calls `listener` with each event of this run. It must not block.
    pub fn on_event(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.listeners.push(Arc::new(listener)))
    }

    /// Cancels the run when `signal` completes. Unlike a drop, this closes servers in good order and returns the
    /// finished work, in [`Error::output`](crate::Error::output).
    pub fn cancel_on(self, signal: impl Future + Send + 'static) -> Self {
        self.with(|settings| settings.cancellations.push(signal.map(drop).boxed()))
    }

    /// Makes it a trial that changes nothing. A tool call that is not `safe_to_repeat` is not sent and needs no
    /// approval: the model gets its [stub](crate::CrewBuilder::stub), or a plain note. No `output_file` is written, and
    /// nothing is saved to memory. Hooks and guardrails still run.
    ///
    /// A dry run stays one when it is resumed. Of a real run, only a [fork](Resume::from_task) can be dry.
    pub fn dry_run(self, is_dry: bool) -> Self {
        self.with(|settings| settings.trial.is_dry = is_dry)
    }

    /// A stub for this run alone, which holds over the [crew's](crate::CrewBuilder::stub).
    pub fn stub(self, tool: impl Into<String>, result: impl Into<serde_json::Value>) -> Self {
        self.with(|settings| drop(settings.trial.stubs.insert(tool.into(), result.into())))
    }

    /// Stops once this task, or a flow's method of this name, has finished. If work is left, the output's status is
    /// [`Paused`](crate::Status::Paused), and [`Crew::resume`] goes on.
    pub fn until(self, task: impl Into<String>) -> Self {
        self.with(|settings| settings.until = Some(task.into()))
    }

    /// Writes the run to a file that is fit to commit, for [`testing::replay`](crate::testing::replay).
    pub fn record(self, path: impl AsRef<Path>) -> Self {
        self.with(|settings| settings.record = Some(path.as_ref().to_owned()))
    }

    /// The run as a stream of events, the last of which is always [`Event::RunFinished`].
    pub fn events(self) -> Events {
        let (sender, queue) = mpsc::unbounded_channel();
        Events { run: maybe_done(self.on_event(move |event| drop(sender.send(event.clone())))), queue }
    }

    /// Blocks this thread until the run ends. For programs and tests that have no async runtime.
    pub fn wait(self) -> Result<CrewOutput> {
        let runtime = self.settings.as_ref().map(|settings| settings.crew.runtime().clone()).unwrap_or_default();
        runtime.0.executor.block_on(self)?
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut KickoffSettings)) -> Self {
        if let Some(settings) = &mut self.settings {
            change(settings);
        }
        self
    }
}

impl Future for Kickoff {
    type Output = Result<CrewOutput>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(settings) = self.settings.take() {
            self.running = Some(execute::run(settings).boxed());
        }
        let Some(running) = &mut self.running else {
            return Poll::Ready(Err(Place::default().error("this kickoff has already ended", "start another").into()));
        };
        let outcome = std::task::ready!(running.poll_unpin(context));
        self.running = None;
        Poll::Ready(outcome)
    }
}

/// The events of a run, which advances as they are read. Dropping the stream cancels the run.
#[must_use = "a run does nothing until its events are read"]
pub struct Events {
    run: MaybeDone<Kickoff>,
    queue: mpsc::UnboundedReceiver<Event>,
}

impl Events {
    /// The next event, or `None` after the last.
    pub async fn next(&mut self) -> Option<Event> {
        StreamExt::next(self).await
    }

    /// Lets the run end, skipping any events that are left, and returns what awaiting the kickoff would have.
    pub async fn output(mut self) -> Result<CrewOutput> {
        self.queue.close();
        match self.run {
            MaybeDone::Future(kickoff) => kickoff.await,
            MaybeDone::Done(outcome) => outcome,
            MaybeDone::Gone => Kickoff { settings: None, running: None }.await,
        }
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        // The run waits while events do, so a slow reader cannot make the queue grow.
        if self.queue.is_empty() && self.run.poll_unpin(context).is_ready() {
            self.queue.close();
        }
        self.queue.poll_recv(context)
    }
}

impl fmt::Debug for Kickoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kickoff").field("has_started", &self.settings.is_none()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
