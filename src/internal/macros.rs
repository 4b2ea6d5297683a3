//! What generated code calls.

use std::fmt::Display;

use crewcore::BoxError;
use crewcore::base::problem::Place;
pub use crewcore::load::Part;
use crewcore::load::{self, SourceFile};
use crewcore::values::context::{RunContext, State, StateKey};

use crate::define::DEFAULT_READING;
use crate::{CrewBuilder, Tool};

/// A crew from files that were read at compile time.
#[track_caller]
pub fn embedded(files: &[(Part, &str, &str)], others: &[(&'static str, &'static str)]) -> CrewBuilder {
    let file = |(part, name, text): &(Part, &str, &str)| SourceFile {
        part: *part,
        name: (*name).into(),
        text: (*text).into(),
    };
    let files: Vec<_> = files.iter().map(file).collect();
    let mut builder = CrewBuilder::of_read(".".into(), load::parse(&files, DEFAULT_READING));
    builder.registry.embedded_files.extend(others.iter().copied());
    if files.is_empty() {
        builder.spec.place = Place::caller();
    }
    builder
}

/// What a model can give a tool. It is a trait of its own, so that a type which is not gets one plain error.
#[diagnostic::on_unimplemented(
    message = "a model cannot give a tool an argument of the type `{Self}`",
    label = "the model would have to write this",
    note = "for a value of the application's, take a `State<{Self}>`; for one that the model writes, add `#[typed]` to it"
)]
pub trait Argument: schemars::JsonSchema + serde::de::DeserializeOwned + 'static {}

#[diagnostic::do_not_recommend]
impl<T: schemars::JsonSchema + serde::de::DeserializeOwned + 'static> Argument for T {}

/// Notes that `tool` takes a `State<T>`, so that a kickoff without one fails before any model is called.
pub fn needing<T: 'static>(mut tool: Tool) -> Tool {
    tool.needs.push(StateKey::of::<T>());
    tool
}

pub fn state<T: Send + Sync + 'static>(context: &RunContext) -> Result<State<T>, BoxError> {
    context
        .state()
        .ok_or_else(|| format!("it takes a `State<{}>`, and there is none", std::any::type_name::<T>()).into())
}

/// Runs a plain function where it cannot hold up other tasks. A panic in it goes on in the caller.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
) -> Result<T, BoxError> {
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return work() };
    match runtime.spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(cancelled)) => Err(cancelled.into()),
    }
}

// `(&value).outcome_kind().outcome(value)` makes a `Result` of what a function returned, whether or not it was one.
// Method lookup tries `ReturnsResult` first, because it needs one reference fewer; so type aliases work too.

pub struct Fallible;
pub struct Plain;

pub trait ReturnsResult {
    fn outcome_kind(&self) -> Fallible {
        Fallible
    }
}

pub trait ReturnsValue {
    fn outcome_kind(&self) -> Plain {
        Plain
    }
}

impl<T, E> ReturnsResult for Result<T, E> {}

impl<T> ReturnsValue for &T {}

impl Fallible {
    pub fn outcome<T, E: Display>(self, result: Result<T, E>) -> Result<T, BoxError> {
        // The alternate form is the one in which error libraries print their causes.
        result.map_err(|error| format!("{error:#}").into())
    }
}

impl Plain {
    pub fn outcome<T>(self, value: T) -> Result<T, BoxError> {
        Ok(value)
    }
}
