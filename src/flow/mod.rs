//! Flows: crews, agents, tools and Rust functions in a graph that branches, loops and survives a crash.
//!
//! ```
//! use crewkit::flow::{Flow, Method, Step};
//! use crewkit::{schemars::JsonSchema, serde::{Deserialize, Serialize}};
//!
//! #[derive(Default, Serialize, Deserialize, JsonSchema)]
//! # #[serde(crate = "crewkit::serde")] #[schemars(crate = "crewkit::schemars")]
//! struct Count {
//!     laps: u32,
//! }
//!
//! #[derive(Serialize, JsonSchema)]
//! # #[serde(crate = "crewkit::serde")] #[schemars(crate = "crewkit::schemars")]
//! #[serde(rename_all = "snake_case")]
//! enum Next {
//!     Again,
//!     Stop,
//! }
//!
//! async fn lap(step: Step<Count>) -> crewkit::Result<()> {
//!     step.update(|count| count.laps += 1);
//!     Ok(())
//! }
//!
//! async fn decide(step: Step<Count>) -> crewkit::Result<Next> {
//!     Ok(if step.state().laps < 3 { Next::Again } else { Next::Stop })
//! }
//!
//! let flow = Flow::<Count>::builder("laps")
//!     .method(Method::new("lap", lap).start().listen("again"))
//!     .method(Method::router("decide", decide).listen("lap"))
//!     .build()?;
//! assert_eq!(flow.kickoff(()).wait()?.state.laps, 3);
//! # Ok::<(), crewkit::Error>(())
//! ```

mod action;
mod builder;
mod conversational;
mod kickoff;
mod method;
mod read;
mod step;
mod trigger;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use action::{Action, Each};
pub use builder::FlowBuilder;
pub use conversational::Conversational;
pub use kickoff::{FlowKickoff, FlowOutput};
pub use method::{HumanFeedback, Method};
pub use step::Step;
pub use trigger::{Trigger, all, any};

pub(crate) use read::{project_of, read_crew_or_flow};

use crate::{Crew, Inputs};

/// What a flow's state can be: a struct with these derives, or [`Inputs`] for a plain map. Inputs replace its defaults.
pub trait FlowState: Default + Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {}

impl<S: Default + Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static> FlowState for S {}

/// Methods in a graph, checked and ready to run any number of times, also at once. It is cheap to clone.
///
/// It can stand wherever a `&Crew` does: for its runs, in a replay, in a batch, as a served tool and on Temporal.
pub struct Flow<S = Inputs> {
    crew: Crew,
    state: PhantomData<fn() -> S>,
}

impl<S> Deref for Flow<S> {
    type Target = Crew;

    fn deref(&self) -> &Crew {
        &self.crew
    }
}

impl<S> From<Flow<S>> for Crew {
    fn from(flow: Flow<S>) -> Self {
        flow.crew
    }
}

impl<S> Clone for Flow<S> {
    fn clone(&self) -> Self {
        Self { crew: self.crew.clone(), state: PhantomData }
    }
}

impl<S> PartialEq for Flow<S> {
    fn eq(&self, other: &Self) -> bool {
        self.crew == other.crew
    }
}

impl<S> fmt::Debug for Flow<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Flow").field(&self.crew.name()).field(&self.crew.0.flow.as_ref().map(|flow| &flow.spec)).finish()
    }
}
