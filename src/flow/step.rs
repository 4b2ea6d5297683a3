//! What a flow's function is given.

use std::any::type_name;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex};

use crewcore::base::problem::Place;
use crewcore::base::text::suggest;
use crewcore::lock;
use crewcore::step::requests::{Invocation, NamedCall};
use crewcore::values::tools::typed::read;
use crewflow::state::ID;
use futures::FutureExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::FlowState;
use crate::checked_flow::{Calls, Function};
use crate::{Crew, CrewOutput, Inputs, NameOf, Result, RunContext};

/// One visit's view of its flow: the state, the outputs so far, and calls that a resume does not make again.
///
/// A function that had not finished when its run stopped starts again from its top. Its named calls
/// ([`kickoff`](Self::kickoff), [`ask`](Self::ask) and [`once`](Self::once)) then have their answers at once, and
/// anything else that it does is done again. Each needs a name of its own within the visit. If one fails, the method
/// fails there, which `retry` and `on_error` can handle.
pub struct Step<S = Inputs> {
    invocation: Arc<Invocation>,
    state: Arc<Mutex<Arc<S>>>,
    calls: Arc<Calls>,
    context: RunContext,
}

impl<S: FlowState> Step<S> {
    /// The state as the visit found it, with this step's own changes.
    pub fn state(&self) -> Arc<S> {
        lock(&self.state).clone()
    }

    /// Changes the state. The flow takes the fields that changed when the step has finished, and none if it fails.
    pub fn update(&self, change: impl FnOnce(&mut S)) {
        // The lock is not held while `change` runs, since that may read the state.
        match fields_of(&*self.state()).and_then(typed_state) {
            Ok(mut state) => {
                change(&mut state);
                *lock(&self.state) = Arc::new(state);
            }
            Err(fault) => self.calls.fail(fault),
        }
    }

    /// The latest output of a method, or of an earlier step of this item. As an `Option`, it is `None` if that has not
    /// run.
    #[track_caller]
    pub fn output<T: DeserializeOwned>(&self, method: &str) -> Result<T> {
        let outputs = &self.invocation.outputs;
        let Some(output) = outputs.get(method) else {
            let fix = suggest(method, outputs.keys().map(String::as_str), "listen to it, or read it as an `Option`");
            let place = Place::caller();
            return read(&Value::Null).map_err(|_| place.error(format!("`{method}` has no output yet"), fix).into());
        };
        parsed(output, &format!("the output of `{method}`"), &Place::caller())
    }

    /// What `with` gave it.
    #[track_caller]
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        parsed(&self.invocation.arguments, "its `with`", &Place::caller())
    }

    /// The item in hand, for a step of an `each`. Anywhere else it is null.
    #[track_caller]
    pub fn item<T: DeserializeOwned>(&self) -> Result<T> {
        parsed(self.invocation.item.as_deref().unwrap_or(&Value::Null), "its item", &Place::caller())
    }

    /// The run's id, and the values that the flow or the kickoff was given with `.state(…)`.
    pub fn context(&self) -> &RunContext {
        &self.context
    }

    /// Runs a crew that the flow was [given](super::FlowBuilder::crew), within the flow's own journal and limits.
    #[track_caller]
    pub fn kickoff<C: NameOf<Crew>, I: Serialize>(
        &self,
        name: &str,
        crew: C,
        inputs: I,
    ) -> impl Future<Output = Result<CrewOutput>> + Send + use<S, C, I> {
        let crew = crew.name_of().to_owned();
        let inputs = crate::inputs::gather(inputs).and_then(crate::inputs::within_limits);
        let answer = inputs.map(|inputs| self.calls.make(name, NamedCall::Kickoff { crew, inputs }, None));
        let place = Place::caller();
        async move { parsed(&answer?.await, "the crew's output", &place) }
    }

    /// Asks a person about `subject`, and gives their answer. With nobody there, a run that has a journal pauses.
    pub fn ask<M: Display, T: Display>(
        &self,
        name: &str,
        message: M,
        subject: T,
    ) -> impl Future<Output = Result<String>> + Send + use<S, M, T> {
        let call = NamedCall::Ask { message: message.to_string(), subject: subject.to_string() };
        self.calls.make(name, call, None).map(|answer| parsed(&answer, "the answer", &Place::default()))
    }

    /// Does `work`, which changes the world, and keeps its result. If the run stops while it is in flight, its outcome
    /// is unknown, and a person decides as for a tool call. It counts as one.
    #[track_caller]
    pub fn once<F, T, E>(&self, name: &str, work: F) -> impl Future<Output = Result<T>> + Send + use<S, F, T, E>
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Serialize + DeserializeOwned + 'static,
        E: Display + 'static,
    {
        let (what, place) = (format!("the result of `{name}`"), Place::caller());
        let answer = self.calls.make(name, NamedCall::Once, Some(work.map(as_json).boxed()));
        answer.map(move |answer| parsed(&answer, &what, &place))
    }
}

/// A user's function, as one that takes and gives JSON.
pub(super) fn erased<S, F, T, E>(function: impl Fn(Step<S>) -> F + Send + Sync + 'static) -> Function
where
    S: FlowState,
    F: Future<Output = Result<T, E>> + Send + 'static,
    T: Serialize,
    E: Display,
{
    let function = Arc::new(function);
    Arc::new(move |invocation, calls, context| {
        let function = function.clone();
        Box::pin(async move {
            let fields = invocation.state.iter().map(|(name, value)| (name.clone(), Value::clone(value)));
            let first = Arc::new(typed_state::<S>(fields.collect())?);
            let state = Arc::new(Mutex::new(first.clone()));
            let output = as_json(function(Step { invocation, state: state.clone(), calls, context }).await)?;
            let last = lock(&state).clone();
            Ok((output, if Arc::ptr_eq(&first, &last) { Map::new() } else { changes(&*first, &*last)? }))
        })
    })
}

/// A field that is gone has become null.
fn changes<S: Serialize>(before: &S, after: &S) -> Result<Map<String, Value>, String> {
    let (before, mut after) = (fields_of(before)?, fields_of(after)?);
    before.keys().for_each(|name| _ = after.entry(name).or_insert(Value::Null));
    after.retain(|name, value| before.get(name) != Some(value));
    Ok(after)
}

fn fields_of(state: &impl Serialize) -> Result<Map<String, Value>, String> {
    match serde_json::to_value(state) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err("the state has no named fields".to_owned()),
        Err(error) => Err(format!("the state cannot be written as JSON: {error}")),
    }
}

/// Every state has an `id`, and a type may refuse fields that it does not know.
pub(super) fn typed_state<S: DeserializeOwned>(fields: Map<String, Value>) -> Result<S, String> {
    let mut state = Value::Object(fields);
    read(&state).or_else(|reason| {
        state.as_object_mut().map(|fields| fields.shift_remove(ID));
        read(&state).map_err(|_| format!("the state is no `{}`: {reason}", type_name::<S>()))
    })
}

fn as_json<T: Serialize, E: Display>(outcome: Result<T, E>) -> Result<Value, String> {
    let value = outcome.map_err(|error| error.to_string())?;
    serde_json::to_value(value).map_err(|error| format!("what it gave cannot be written as JSON: {error}"))
}

fn parsed<T: DeserializeOwned>(value: &Value, what: &str, place: &Place) -> Result<T> {
    let fault =
        |reason| place.error(format!("{what} is no `{}`: {reason}", type_name::<T>()), "read it as another type");
    Ok(read(value).map_err(fault)?)
}

impl<S> fmt::Debug for Step<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.invocation.path.to_string()).finish()
    }
}
