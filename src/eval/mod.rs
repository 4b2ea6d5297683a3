//! Evaluations: a crew or a flow is run on cases, and each answer is checked.
//!
//! ```
//! use crewkit::eval::Eval;
//! use crewkit::prelude::*;
//! use crewkit::testing::ScriptedModel;
//!
//! let clerk = Agent::new("Clerk", "Answer customers", "Brief.").llm(ScriptedModel::new().says("Within 30 days."));
//! let crew = Crew::builder().agent(clerk).task(Task::new("{question}", "One line")).build()?;
//! let cases = "cases: { returns: { inputs: { question: Can I return boots? }, expect: [contains: 30 days] } }";
//!
//! let report = Eval::from_yaml(cases).wait(&crew)?;
//! assert!(report.passes(1.0), "{report}");
//! # Ok::<(), crewkit::Error>(())
//! ```

mod cases;
mod judge;
#[allow(missing_docs, missing_debug_implementations)] // These two show through `internal`.
pub(crate) mod plan;
#[allow(missing_docs, missing_debug_implementations)]
pub(crate) mod run;
mod sheet;
mod trial;

use std::fmt;
use std::path::{Path, PathBuf};

use crewcore::base::problem::Located;
use crewcore::spec::LlmSpec;

pub use creweval::report::{CaseResult, Outcome, Report, Score, TrialResult};
pub use creweval::{Change, Comparison};

use crate::define::Faults;
use crate::{Crew, Llm, Result};

/// Cases to run a crew on, and how. Nothing is read, and nothing fails, until it is [run](Self::run).
///
/// Each trial has an empty memory of its own, and writes no `output_file`. Tools really run, unless it is a
/// [dry run](Self::dry_run). If the crew has a journal, each trial is kept there.
#[must_use = "an evaluation does nothing until it is run"]
pub struct Eval {
    source: Source,
    patterns: Vec<String>,
    repeat: usize,
    pub(crate) models: Vec<Located<LlmSpec>>,
    pub(crate) judge: Option<Located<LlmSpec>>,
    is_dry: bool,
    until: Option<String>,
    concurrency: usize,
    faults: Faults,
}

#[derive(Debug)]
enum Source {
    File(PathBuf),
    Yaml(String),
}

impl Eval {
    /// The cases in a file such as evals.yaml, or in a spreadsheet.
    pub fn from_file(path: impl AsRef<Path>) -> Self {
        Self::new(Source::File(path.as_ref().to_owned()))
    }

    /// The cases in the text of such a file.
    pub fn from_yaml(text: impl Into<String>) -> Self {
        Self::new(Source::Yaml(text.into()))
    }

    fn new(source: Source) -> Self {
        Self {
            source,
            patterns: Vec::new(),
            repeat: 1,
            models: Vec::new(),
            judge: None,
            is_dry: false,
            until: None,
            concurrency: 4,
            faults: Faults::default(),
        }
    }

    /// Runs only the cases whose names match this glob, or another that is given so.
    pub fn case(mut self, pattern: impl Into<String>) -> Self {
        self.patterns.push(pattern.into());
        self
    }

    /// How often each case is run with each model: at least once, which is the default.
    pub fn repeat(self, times: usize) -> Self {
        Self { repeat: times.max(1), ..self }
    }

    /// Runs the cases with this model for every agent. Given several, the report has them side by side.
    #[track_caller]
    pub fn llm(mut self, llm: impl Into<Llm>) -> Self {
        self.models.push(llm.into().declare(&mut self.faults));
        self
    }

    /// The model that judges, whatever the file says.
    #[track_caller]
    pub fn judge(mut self, llm: impl Into<Llm>) -> Self {
        self.judge = Some(llm.into().declare(&mut self.faults));
        self
    }

    /// Makes each trial a [dry run](crate::Kickoff::dry_run). So does `dry_run: true` in the file.
    pub fn dry_run(self, is_dry: bool) -> Self {
        Self { is_dry, ..self }
    }

    /// Stops each trial [after this task](crate::Kickoff::until), whose answer is then the one that is checked.
    pub fn until(self, task: impl Into<String>) -> Self {
        Self { until: Some(task.into()), ..self }
    }

    /// How many trials are in flight at once: at least 1. Default: 4.
    pub fn concurrency(self, trials: usize) -> Self {
        Self { concurrency: trials.max(1), ..self }
    }

    /// Runs every trial. A case that fails is in the report; a fault in the cases is an error, before any model is asked.
    pub async fn run(self, crew: &Crew) -> Result<Report> {
        plan::EvalPlan::new(self, crew)?.run(run::Attempt::default()).await
    }

    /// As [`Self::run`], but blocks this thread. For tests that have no async runtime.
    pub fn wait(self, crew: &Crew) -> Result<Report> {
        crew.runtime().0.executor.block_on(self.run(crew))?
    }
}

impl fmt::Debug for Eval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Eval").field("source", &self.source).field("repeat", &self.repeat).finish_non_exhaustive()
    }
}
