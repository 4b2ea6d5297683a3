//! `crew eval`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde::{Deserialize, Serialize};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Eval {
    #[command(subcommand)]
    pub command: Option<EvalCommand>,
    /// The project's folder, or the file of a flow [default: this folder]
    #[arg(long)]
    pub dir: Option<PathBuf>,
    #[command(flatten)]
    pub flags: EvalFlags,
    /// Start anew, even if the same evaluation was interrupted just before
    #[arg(long)]
    pub fresh: bool,
    /// Print the whole report as JSON, which --against reads
    #[arg(long)]
    pub json: bool,
    /// Show only warnings and errors on standard error
    #[arg(short, long)]
    pub quiet: bool,
}

// The journal keeps these, so that they hold when the evaluation is resumed: only add to them, with defaults.
#[derive(Args, Clone, Serialize, Deserialize)]
pub struct EvalFlags {
    /// The cases, in YAML or in a spreadsheet [default: the project's evals.yaml]
    pub file: Option<PathBuf>,
    /// Only the cases whose names match; repeat it for more
    #[arg(long = "case", value_name = "GLOB")]
    pub cases: Vec<String>,
    /// How often each case is run
    #[arg(long, value_name = "N", default_value = "1")]
    pub repeat: NonZeroUsize,
    /// The model for every agent; repeat it to see several side by side
    #[arg(long = "model", value_name = "MODEL")]
    pub models: Vec<String>,
    /// The model that judges, whatever the file says
    #[arg(long, value_name = "MODEL")]
    pub judge: Option<String>,
    /// Send no tool call that is not safe_to_repeat; the model gets the `stubs`
    #[arg(long)]
    pub dry_run: bool,
    /// Stop each run after this task or method, and check its answer
    #[arg(long, value_name = "TASK")]
    pub until: Option<String>,
    /// How many runs are in flight at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub concurrency: NonZeroUsize,
    /// Exit with 1 if a pass rate is below this, such as 0.9 or 90%
    #[arg(long, value_name = "RATE", default_value = "1", value_parser = rate)]
    pub min_pass: f64,
    /// Compare with a report that --json printed, and exit with 1 if this is worse
    #[arg(long, value_name = "REPORT")]
    pub against: Option<PathBuf>,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Also write the report as one page, with a chart and the runs that failed
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum EvalCommand {
    /// Turn a run that went wrong into a case
    Add(EvalAdd),
}

#[derive(Args)]
pub struct EvalAdd {
    /// The run's id, or the start or end of it
    pub run: String,
    /// The case's name [default: from its inputs]
    #[arg(long)]
    pub name: Option<String>,
    /// A check as it is written in the file, such as 'contains: 30 days'; repeat it for more
    #[arg(long, value_name = "CHECK")]
    pub expect: Vec<String>,
    /// The file to add it to [default: the project's evals.yaml]
    #[arg(long)]
    pub file: Option<PathBuf>,
    /// The project's folder
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let rate = number.trim().parse::<f64>().ok().map(|number| number / whole);
    rate.filter(|rate| (0.0..=1.0).contains(rate)).ok_or("write a rate from 0 to 1, such as 0.9, or 90%")
}
