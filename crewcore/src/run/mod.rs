//! The one loop. Every back end runs these same functions, through [`Effects`].
//!
//! The `schedule` starts each `task`. A task is a `job` for one `agent`, whose `calls` may reach coworkers through
//! `delegation`, and whose answer must pass its `checks`.

mod agent;
mod calls;
mod checks;
mod compaction;
mod delegation;
mod job;
mod join;
pub mod ledger;
mod long_results;
mod materials;
mod pages;
mod planning;
mod repeats;
mod replies;
mod schedule;
mod task;
mod tool_search;
mod turn;
mod unfinished;
mod verdicts;
mod written_calls;

pub use join::join_in_order;
pub use turn::MAX_ADJUSTMENTS;

use std::sync::Mutex;

use crate::plan::Plan;
use crate::run::ledger::Ledger;
use crate::step::effects::{EffectId, Effects};
use crate::values::failure::{Failure, limit_reached};

/// What all the work of one run shares.
struct Run<'a, E> {
    effects: &'a E,
    plan: &'a Plan,
    ledger: &'a Mutex<Ledger>,
}

/// Runs a plan's tasks. Their results leave as events.
pub async fn run_crew<E: Effects>(effects: &E, plan: &Plan) -> Result<(), Failure> {
    let run = Run { effects, plan, ledger: &Mutex::new(Ledger::new(plan.cites_sources())) };
    let work = async {
        let parts = Box::pin(planning::draft(&run)).await?;
        schedule::run_tasks(&run, &parts).await
    };
    let Some(limit) = plan.limits.max_execution_time else { return work.await };
    let outcome = effects.within(&EffectId::default().step("deadline"), limit.0, Box::pin(work)).await;
    outcome.unwrap_or_else(|| Err(limit_reached("max_execution_time", limit.0.as_secs_f64())))
}
