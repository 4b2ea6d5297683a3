//! Everything that was asked of one kickoff.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crewcore::base::problem::{Located, Problem};
use crewcore::spec::LlmSpec;
use crewcore::values::context::States;
use crewcore::values::report::Listener;
use crewcore::values::trial::Trial;
use futures::FutureExt;
use futures::future::{BoxFuture, pending, select_all};

use crate::define::Faults;
use crate::journal::{Origin, new_run_id};
use crate::{Crew, CrewOutput, Failure, Inputs, Labels, Person, Result};

/// Runs a kickoff somewhere other than in this process.
pub(crate) type Remote = Box<dyn FnOnce(KickoffSettings) -> BoxFuture<'static, Result<CrewOutput>> + Send>;

pub(crate) struct KickoffSettings {
    pub crew: Crew,
    pub origin: Origin,
    pub inputs: Result<Inputs, Problem>,
    pub labels: Labels,
    pub llm: Option<Located<LlmSpec>>,
    pub states: States,
    /// By the names of their variables.
    pub secrets: BTreeMap<String, String>,
    pub person: Option<Arc<dyn Person>>,
    pub listeners: Vec<Listener>,
    pub cancellations: Vec<BoxFuture<'static, ()>>,
    /// Completes when the process is about to stop. The run is then left as a crash would leave it, to be resumed.
    pub interruption: Option<BoxFuture<'static, ()>>,
    pub faults: Faults,
    pub record: Option<PathBuf>,
    pub trial: Trial,
    pub until: Option<String>,
    /// Kept with the run, so that the command line can build the same crew to resume it.
    pub options: Inputs,
    /// The first failure to write to the journal. The runs of a batch share it, and none begins after it.
    pub journal_failure: Arc<OnceLock<Failure>>,
    pub remote: Option<Remote>,
}

impl KickoffSettings {
    pub fn new(crew: Crew, inputs: Result<Inputs, Problem>) -> Self {
        Self {
            person: crew.0.person.clone(),
            listeners: crew.runtime().0.settings.listeners.clone(),
            crew,
            origin: Origin::New(new_run_id()),
            inputs: inputs.and_then(crate::inputs::within_limits),
            labels: Labels::new(),
            llm: None,
            states: States::default(),
            cancellations: Vec::new(),
            secrets: BTreeMap::new(),
            interruption: None,
            faults: Faults::default(),
            record: None,
            trial: Trial::default(),
            until: None,
            options: Inputs::new(),
            journal_failure: Arc::default(),
            remote: None,
        }
    }

    /// Completes when the caller cancels the run.
    pub fn take_cancellation(&mut self) -> impl Future<Output = ()> + Unpin + use<> {
        select_all(self.cancellations.drain(..).chain([pending().boxed()])).map(drop)
    }
}
