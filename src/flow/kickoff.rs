//! One run of a flow, with its state as the flow's own type.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};

use crewcore::base::problem::Place;
use futures::FutureExt;
use serde::Serialize;

use super::builder::mistaken_state;
use super::{Flow, FlowState, step};
use crate::{CrewOutput, Error, Event, Events, Inputs, Kickoff, Llm, Person, Result, Resume};

/// A [`Kickoff`] of a flow, which gives a [`FlowOutput`]. It converts into a plain one.
#[must_use = "a kickoff does nothing until it is awaited"]
pub struct FlowKickoff<S = Inputs> {
    kickoff: Kickoff,
    state: PhantomData<fn() -> S>,
}

/// What a flow came to. It has every field of a [`CrewOutput`] too, such as `raw`, `usage` and `methods`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct FlowOutput<S = Inputs> {
    /// The state at the end.
    pub state: S,
    /// The result, and all else that the run gave.
    pub output: CrewOutput,
}

impl<S: FlowState> Flow<S> {
    /// A run of the flow, which starts when it is awaited.
    ///
    /// `inputs` replace fields of the first state: pairs, a map, a struct, or `()` for none.
    #[track_caller]
    pub fn kickoff(&self, inputs: impl Serialize) -> FlowKickoff<S> {
        FlowKickoff { kickoff: self.crew.kickoff(inputs), state: PhantomData }
    }

    /// Goes on with a run in the flow's journal. A step that had finished is not run again, and one that had not starts
    /// from its top, with its named calls read back.
    pub fn resume(&self, run: impl Into<Resume>) -> FlowKickoff<S> {
        FlowKickoff { kickoff: self.crew.resume(run), state: PhantomData }
    }
}

impl<S: FlowState> FlowKickoff<S> {
    /// See [`Kickoff::llm`].
    #[track_caller]
    pub fn llm(self, llm: impl Into<Llm>) -> Self {
        Self { kickoff: self.kickoff.llm(llm), ..self }
    }

    /// See [`Kickoff::state`]. It is no part of the flow's own state, which the inputs set.
    #[track_caller]
    pub fn state<T: Send + Sync + 'static>(self, value: T) -> Self {
        let fault = mistaken_state::<S, T>();
        Self { kickoff: self.kickoff.state(value).with(|settings| settings.faults.0.extend(fault)), ..self }
    }

    /// See [`Kickoff::secret`].
    pub fn secret(self, variable: impl Into<String>, value: impl Into<String>) -> Self {
        Self { kickoff: self.kickoff.secret(variable, value), ..self }
    }

    /// See [`Kickoff::history`].
    pub fn history(self, messages: impl IntoIterator<Item = crate::ChatMessage>) -> Self {
        Self { kickoff: self.kickoff.history(messages), ..self }
    }

    /// See [`Kickoff::image`].
    pub fn image(self, media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self { kickoff: self.kickoff.image(media_type, bytes), ..self }
    }

    /// See [`Kickoff::label`].
    pub fn label(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { kickoff: self.kickoff.label(name, value), ..self }
    }

    /// See [`Kickoff::person`].
    pub fn person(self, person: impl Person + 'static) -> Self {
        Self { kickoff: self.kickoff.person(person), ..self }
    }

    /// See [`Kickoff::on_event`].
    pub fn on_event(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { kickoff: self.kickoff.on_event(listener), ..self }
    }

    /// See [`Kickoff::cancel_on`].
    pub fn cancel_on(self, signal: impl Future + Send + 'static) -> Self {
        Self { kickoff: self.kickoff.cancel_on(signal), ..self }
    }

    /// See [`Kickoff::dry_run`].
    pub fn dry_run(self, is_dry: bool) -> Self {
        Self { kickoff: self.kickoff.dry_run(is_dry), ..self }
    }

    /// See [`Kickoff::stub`].
    pub fn stub(self, tool: impl Into<String>, result: impl Into<serde_json::Value>) -> Self {
        Self { kickoff: self.kickoff.stub(tool, result), ..self }
    }

    /// See [`Kickoff::until`].
    pub fn until(self, method: impl Into<String>) -> Self {
        Self { kickoff: self.kickoff.until(method), ..self }
    }

    /// See [`Kickoff::record`].
    pub fn record(self, path: impl AsRef<Path>) -> Self {
        Self { kickoff: self.kickoff.record(path), ..self }
    }

    /// See [`Kickoff::on_temporal`].
    #[cfg(feature = "temporal")]
    pub fn on_temporal(self, temporal: &crate::Temporal) -> Self {
        Self { kickoff: self.kickoff.on_temporal(temporal), ..self }
    }

    /// See [`Kickoff::events`].
    pub fn events(self) -> Events {
        self.kickoff.events()
    }

    /// See [`Kickoff::wait`].
    pub fn wait(self) -> Result<FlowOutput<S>> {
        self.kickoff.wait()?.try_into()
    }
}

impl<S: FlowState> Future for FlowKickoff<S> {
    type Output = Result<FlowOutput<S>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.kickoff.poll_unpin(context).map(|output| output?.try_into())
    }
}

impl<S> From<FlowKickoff<S>> for Kickoff {
    fn from(flow: FlowKickoff<S>) -> Self {
        flow.kickoff
    }
}

/// For the output of a batch, a replay or a run that paused.
impl<S: FlowState> TryFrom<CrewOutput> for FlowOutput<S> {
    type Error = Error;

    fn try_from(output: CrewOutput) -> Result<Self> {
        let fix = format!("correct the type; the output of the run {} is in its journal, if it has one", output.run_id);
        let state = step::typed_state(output.state.clone().unwrap_or_default());
        Ok(Self { state: state.map_err(|fault| Place::default().error(fault, fix))?, output })
    }
}

impl<S> Deref for FlowOutput<S> {
    type Target = CrewOutput;

    fn deref(&self) -> &CrewOutput {
        &self.output
    }
}

impl<S> fmt::Debug for FlowKickoff<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FlowKickoff").field(&self.kickoff).finish()
    }
}
