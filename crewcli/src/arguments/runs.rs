//! The verbs that make runs, and those that work with the journal.

use std::mem::discriminant;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use crewcore::base::json;
use crewcore::base::text::excerpt;
use crewcore::load::flag;
use crewkit::internal::project;
use crewkit::{Crew, Inputs, Kickoff, Labels, RunFilter, RunSummary};

use super::{Cluster, Runnable, json_object};
use crate::exit::Stop;
use crate::screen::login_name;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub crew: Runnable,
    #[command(flatten)]
    pub inputs: Given,
    /// A label by which the run can be found; repeat it for more
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    pub labels: Vec<(String, String)>,
    /// Run once for each row of a CSV, TSV or XLSX file, or each object of a JSON or JSONL file, and print one JSON result for each
    #[arg(long, value_name = "FILE")]
    pub each: Option<PathBuf>,
    /// How many of those runs are in flight at once [default: 4]
    #[arg(long, requires = "each", value_name = "N")]
    pub concurrency: Option<NonZeroUsize>,
    /// Write each row beside its result to a .csv, .tsv, .xlsx or .jsonl file, and print results only with --json
    #[arg(long, requires = "each", conflicts_with = "detach", value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub trial: Trial,
    /// Write a recording that `crew replay` reads
    #[arg(long, value_name = "FILE", conflicts_with = "each")]
    pub record: Option<PathBuf>,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub cluster: Cluster,
    /// Print the run's id, and leave it to the workers
    #[arg(long, requires = "temporal", conflicts_with = "events")]
    pub detach: bool,
}

#[derive(Args)]
pub struct Trial {
    /// Send no tool call that is not safe_to_repeat, and write no output file or memory; the model gets the `stubs`
    #[arg(long)]
    pub dry_run: bool,
    /// Stop after this task or method; `crew resume` goes on
    #[arg(long, value_name = "TASK")]
    pub until: Option<String>,
}

impl Trial {
    pub fn applied_to(&self, kickoff: Kickoff) -> Kickoff {
        self.until.iter().fold(kickoff.dry_run(self.dry_run), Kickoff::until)
    }
}

#[derive(Args)]
pub struct Given {
    /// An input for a {placeholder}, or for a field of a flow's state; repeat it for more
    #[arg(short, long = "input", value_name = "KEY=VALUE")]
    input: Vec<String>,
    /// Inputs as a JSON object; -i overrides them
    #[arg(long, value_name = "JSON")]
    inputs: Option<String>,
}

impl Given {
    pub fn read(&self) -> Result<Inputs, Stop> {
        let mut inputs = json_object("--inputs", self.inputs.as_deref())?;
        for pair in &self.input {
            let Some((key, value)) = pair.split_once('=').filter(|(key, _)| !key.trim().is_empty()) else {
                return Err(Stop::usage(
                    "each -i needs a name and a value\n  fix: write -i KEY=VALUE, quoted if it holds spaces",
                ));
            };
            inputs.insert(key.trim().to_owned(), value.into());
        }
        Ok(inputs)
    }

    /// A flow computes with its inputs, so an `-i` is read as JSON where that gives the kind of its field's default.
    pub fn read_for(&self, crew: &Crew) -> Result<Inputs, Stop> {
        let mut inputs = self.read()?;
        let Some(state) = project::flow(crew).map(|flow| &flow.state).filter(|state| state.schema.is_none()) else {
            return Ok(inputs);
        };
        for (key, text) in self.input.iter().filter_map(|pair| pair.split_once('=')) {
            let Some(default) = state.default.get(key.trim()).filter(|it| !it.is_string() && !it.is_null()) else {
                continue;
            };
            let text = if default.is_boolean() {
                flag(text.trim()).map_or(text.to_owned(), |it| it.to_string())
            } else {
                text.to_owned()
            };
            let value = json::parse(&text).ok().filter(|value| discriminant(value) == discriminant(&default.value));
            let value = value.ok_or_else(|| {
                let shown = excerpt(&default.to_string(), 40);
                Stop::usage(format!("-i {key} is not of the kind of its default, {shown}\n  fix: write it as JSON, or pass it with --inputs"))
            })?;
            inputs.insert(key.trim().to_owned(), value);
        }
        Ok(inputs)
    }
}

#[derive(Args)]
pub struct Reporting {
    /// Print the whole result as JSON, even if the run fails or pauses
    #[arg(long)]
    pub json: bool,
    /// Write each event to a file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Show only warnings and errors on standard error
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct Resume {
    /// The run's id, or the start or end of it [default: the latest unfinished run]
    pub run: Option<String>,
    /// The project's folder
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,
    #[command(flatten)]
    pub decision: Decision,
    /// Let the decision settle every question that it fits, and not only the first
    #[arg(long, requires = "Decision")]
    pub all: bool,
    /// The id of the one question that the decision is for, from `crew show`
    #[arg(long, value_name = "ID", requires = "Decision", conflicts_with = "all")]
    pub question: Option<String>,
    /// Who decided, for the record [default: the user's login name]
    #[arg(long, value_name = "NAME", requires = "Decision")]
    pub by: Option<String>,
    /// Refuse to go on unless these are the run's labels; repeat it for more
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    pub labels: Vec<(String, String)>,
    /// Start a new run that keeps the work before this task or method, and does the rest again
    #[arg(long, value_name = "TASK")]
    pub from: Option<String>,
    /// For a batch, write each row beside its result to this file [default: the one that it began with]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub trial: Trial,
    /// Write a recording of the whole run
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// The model for the rest of the run
    #[arg(long)]
    pub model: Option<String>,
    #[command(flatten)]
    pub inputs: Given,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub cluster: Cluster,
}

#[derive(Args, Default, PartialEq)]
#[group(multiple = false)]
pub struct Decision {
    /// Let the tool call be made, or accept the answer
    #[arg(long)]
    approve: bool,
    /// Let the tool call be made with these arguments instead
    #[arg(long, value_name = "JSON")]
    pub edit: Option<String>,
    /// Refuse the tool call, or send the answer back
    #[arg(long, value_name = "REASON", allow_hyphen_values = true)]
    deny: Option<String>,
    /// Send the answer back with what should change, or give a flow your feedback; empty text accepts it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    answer: Option<String>,
    /// Send the call whose outcome is unknown again
    #[arg(long)]
    retry: bool,
    /// Go on without that call
    #[arg(long)]
    skip: bool,
    /// Go on with this as that call's result
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub result: Option<String>,
}

impl Decision {
    fn applied_to(&self, resume: crewkit::Resume) -> Result<crewkit::Resume, Stop> {
        Ok(match self {
            Self { approve: true, .. } => resume.approve(),
            Self { edit: Some(arguments), .. } => resume.edit(json_object("--edit", Some(arguments))?),
            Self { deny: Some(reason), .. } => resume.deny(reason),
            Self { answer: Some(text), .. } => resume.answer(text),
            Self { retry: true, .. } => resume.retry(),
            Self { skip: true, .. } => resume.skip(),
            Self { result: Some(text), .. } => resume.result(text),
            _ => resume,
        })
    }
}

impl Resume {
    /// How the run with this id goes on, by the flags that are about its questions.
    pub fn decided(&self, run_id: &str) -> Result<crewkit::Resume, Stop> {
        let resume = self.decision.applied_to(crewkit::Resume::new(run_id))?.all(self.all);
        let resume = self.question.iter().fold(resume, crewkit::Resume::question);
        Ok(self.by.clone().or_else(login_name).into_iter().fold(resume, crewkit::Resume::by))
    }

    /// Whether any flag is about more than where the run is, and how it is shown.
    pub fn changes_the_run(&self) -> bool {
        let texts = [&self.question, &self.from, &self.model, &self.trial.until, &self.inputs.inputs];
        let paths = [&self.record, &self.out, &self.reporting.events];
        texts.iter().any(|flag| flag.is_some())
            || paths.iter().any(|flag| flag.is_some())
            || self.trial.dry_run
            || self.decision != Decision::default()
            || !self.inputs.input.is_empty()
            || !self.labels.is_empty()
    }

    /// Whoever can run this command can read every run, so without --label a run goes on with its own labels.
    pub fn labels_for(&self, run: &RunSummary) -> Labels {
        if self.labels.is_empty() { run.labels.clone() } else { self.labels.iter().cloned().collect() }
    }
}

#[derive(Args)]
pub struct Runs {
    /// The project's folder
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,
    /// Only runs that stand so; repeat it for more
    #[arg(long, value_enum)]
    status: Vec<Status>,
    /// Only runs with this label; repeat it for more
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// Only this many of the latest
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub cluster: Cluster,
}

#[derive(Clone, Copy, ValueEnum)]
enum Status {
    Completed,
    Failed,
    Paused,
    Cancelled,
    Running,
    Interrupted,
    Unreadable,
}

impl From<Status> for crewkit::Status {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Completed,
            Status::Failed => Self::Failed,
            Status::Paused => Self::Paused,
            Status::Cancelled => Self::Cancelled,
            Status::Running => Self::Running,
            Status::Interrupted => Self::Interrupted,
            Status::Unreadable => Self::Unreadable,
        }
    }
}

impl Runs {
    pub fn is_filtered(&self) -> bool {
        !self.status.is_empty() || !self.labels.is_empty() || self.limit.is_some()
    }

    pub fn filter(&self) -> RunFilter {
        let filter = self.status.iter().fold(RunFilter::new(), |filter, status| filter.status((*status).into()));
        let filter = self.labels.iter().fold(filter, |filter, (name, value)| filter.label(name, value));
        self.limit.into_iter().fold(filter, |filter, limit| filter.limit(limit.get()))
    }
}

fn label(pair: &str) -> Result<(String, String), &'static str> {
    let (name, value) = pair.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or("write KEY=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

#[derive(Args)]
pub struct Show {
    /// The run's id, or the start or end of it [default: the latest run]
    pub run: Option<String>,
    /// The project's folder
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,
    /// Print its result as `crew run --json` does
    #[arg(long, conflicts_with = "html")]
    pub json: bool,
    /// Print a self-contained page with its timeline, prompts and results
    #[arg(long, conflicts_with = "temporal")]
    pub html: bool,
    #[command(flatten)]
    pub cluster: Cluster,
}

#[derive(Args)]
pub struct Prune {
    /// The runs to remove [default: those that completed]
    #[arg(conflicts_with_all = ["all", "older_than"])]
    pub runs: Vec<String>,
    /// The project's folder
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,
    /// Also remove runs that could still be resumed
    #[arg(long)]
    pub all: bool,
    /// Only runs that began more than this many days ago
    #[arg(long, value_name = "DAYS")]
    pub older_than: Option<u32>,
}

#[derive(Args)]
pub struct Replay {
    /// What `crew run --record` wrote
    pub file: PathBuf,
    /// The project's folder
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,
    #[command(flatten)]
    pub reporting: Reporting,
}
