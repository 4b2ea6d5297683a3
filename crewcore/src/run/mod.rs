//! The one loop. Every back end runs these same functions, through [`Steps`].
//!
//! The `schedule` starts each `task`. A task is a `job` for one `agent`, whose `calls` may reach coworkers through
//! `delegation`, and whose answer must pass its `checks`.

mod agent;
mod calls;
mod chat;
mod checks;
mod compaction;
mod delegation;
mod job;
mod join;
mod knowledge;
mod labels;
pub mod ledger;
mod lone_call;
mod long_results;
mod materials;
mod memory;
mod pages;
mod planning;
mod repeats;
mod replies;
mod schedule;
mod stubs;
mod task;
mod task_context;
mod tool_search;
mod turn;
mod unfinished;
mod verdicts;
mod written_calls;

pub use chat::fit_chat;
pub use join::{join_in_order, next_finished};
pub use labels::label_in;
pub use lone_call::{LoneCall, call_alone};
pub use turn::MAX_ADJUSTMENTS;

use std::sync::Mutex;

use serde_json::Value;

use crate::plan::{Plan, Wiring};
use crate::run::ledger::Ledger;
use crate::step::{Backend, Segment, Step, StepPath, Steps};
use crate::values::failure::{Failure, limit_reached, stopped_early};
use crate::values::scope::Scope;

/// Says why an answer to the task with this name is not what its `output_json` asks for.
pub type AnswerCheck<'a> = &'a (dyn Fn(&str, &Value) -> Result<(), String> + Sync);

/// A crew that is ready to run.
#[derive(Clone, Copy)]
pub struct PlannedCrew<'a> {
    pub plan: &'a Plan,
    pub wiring: &'a Wiring,
    pub check_answer: AnswerCheck<'a>,
}

/// What all the work of one crew shares.
struct Run<'a, B> {
    steps: &'a Steps<'a, B>,
    root: &'a StepPath,
    crew: PlannedCrew<'a>,
    ledger: Mutex<Ledger>,
    to_extract: Mutex<memory::ToExtract>,
    /// What each task is told of the chat that the run is a turn of.
    transcript: Option<String>,
}

impl<'a, B> Run<'a, B> {
    fn new(steps: &'a Steps<'a, B>, root: &'a StepPath, crew: PlannedCrew<'a>) -> Self {
        let ledger = Mutex::new(Ledger::new(crew.plan.cites_sources()));
        Self { steps, root, crew, ledger, to_extract: Mutex::default(), transcript: None }
    }
}

/// Runs a crew's tasks, with all their steps within `root`. Their results leave as events.
pub async fn run_crew<B: Backend>(steps: &Steps<'_, B>, root: &StepPath, crew: PlannedCrew<'_>) -> Result<(), Failure> {
    crew.plan.chat.warnings.iter().for_each(|warning| steps.report.warn(warning));
    let work = async {
        let transcript = crate::prompts::transcript(&Box::pin(fit_chat(steps, root, crew)).await?);
        let run = Run { transcript, ..Run::new(steps, root, crew) };
        let parts = Box::pin(planning::draft(&run)).await?;
        schedule::run_tasks(&run, &parts).await?;
        if crew.plan.tasks_to_run() < crew.plan.tasks.len() {
            return Err(stopped_early());
        }
        Box::pin(memory::extract_facts(&run)).await
    };
    let Some(limit) = crew.plan.limits.max_execution_time else { return work.await };
    let deadline = Step { path: &root.child(Segment::Deadline), scope: Scope::default() };
    let outcome = steps.within(deadline, limit.0, Box::pin(work)).await;
    outcome.unwrap_or_else(|| Err(limit_reached("max_execution_time", limit.0.as_secs_f64())))
}
