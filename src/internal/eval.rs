//! An evaluation, as the command line runs it.

use crewcore::base::problem::{Located, Place};
use crewcore::spec::LlmSpec;

use crate::eval::Eval;
pub use crate::eval::plan::EvalPlan;
pub use crate::eval::run::{Attempt, DIGEST};

/// Sets the models and the judge, with faults laid at the flags' doors.
pub fn with_model_flags(mut eval: Eval, models: &[String], judge: Option<&String>) -> Eval {
    let named = |flag, model: &String| Located { value: LlmSpec::named(model), place: Place::file(flag) };
    eval.models = models.iter().map(|model| named("--model", model)).collect();
    eval.judge = judge.map(|model| named("--judge", model));
    eval
}
