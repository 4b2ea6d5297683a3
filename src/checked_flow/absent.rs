//! What stands in for flows without the feature `flow`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crewcore::base::problem::Problem;
use crewcore::base::secrets::Secrets;
use crewcore::plan::Plan;
use crewcore::step::requests::{Invocation, StepOutcome};
use crewcore::step::{StepLog, StepPath};
use crewcore::values::report::Report;
use serde_json::Value;

use crate::crew::Definition;
use crate::{Failure, Inputs, RunContext};

const NEEDS_THE_FEATURE: &str = "a flow needs crewkit's feature `flow`";

#[derive(PartialEq)]
pub(crate) enum FlowDefinition {}

impl FlowDefinition {
    pub fn method_names(&self) -> Vec<String> {
        match *self {}
    }

    pub fn file(&self) -> Option<&str> {
        match *self {}
    }

    pub fn lacks_a_journal(&self) -> Option<Problem> {
        match *self {}
    }

    pub fn initial_state(&self, _: Inputs, _: &Secrets, _: &mut Vec<Problem>) -> Inputs {
        match *self {}
    }

    #[cfg(feature = "serve")]
    pub fn transient_fields(&self) -> Option<String> {
        match *self {}
    }

    #[cfg(feature = "serve")]
    pub fn replier(&self) -> Option<&str> {
        match *self {}
    }

    pub fn input_schema(&self) -> Value {
        match *self {}
    }

    pub async fn run<B>(&self, _: &Definition, _: &B, _: &Arc<Report>, _: &Plan) -> Result<(), Failure> {
        match *self {}
    }

    pub fn fingerprints(&self, _: &Definition, _: &Plan) -> BTreeMap<String, BTreeMap<String, String>> {
        match *self {}
    }

    pub fn mismatches<H, F, M>(&self, _: &H, _: &F) -> Vec<M> {
        match *self {}
    }

    pub fn visits_from(&self, _: &str, _: &StepLog) -> BTreeSet<StepPath> {
        match *self {}
    }

    #[cfg(any(feature = "eval", feature = "temporal"))]
    pub fn steering_parts(&self) -> Vec<(String, Value)> {
        match *self {}
    }
}

#[derive(Default)]
pub(crate) struct WaitingSteps;

impl WaitingSteps {
    pub async fn run(&self, _: &Definition, _: &Invocation, _: RunContext) -> StepOutcome {
        StepOutcome::Failed(NEEDS_THE_FEATURE.to_owned())
    }

    pub async fn once(&self, _: &Definition, _: &Invocation, _: &str, _: RunContext) -> Result<Value, String> {
        Err(NEEDS_THE_FEATURE.to_owned())
    }

    pub fn drop_within(&self, _: &StepPath) {}
}
