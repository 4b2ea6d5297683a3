//! What an evaluation came to. Users keep this as JSON, to compare with later: only add to it, with defaults.

use std::fmt;
use std::path::Path;

use crewcore::base::json::parse_stored;
use crewcore::base::problem::{ConfigError, Place};
use crewcore::load::read_text_within;
use crewcore::values::usage::Usage;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::comparison::{Change, Comparison, compare};
use crate::statistics::interval;

const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 1 << 30;

/// What an evaluation came to. It is also what `crew eval --json` prints, and it displays as that command's summary.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// That of the JSON.
    pub version: u64,
    /// Identifies the evaluation in the journal. It is empty without one.
    pub run_id: String,
    /// The crew's name.
    pub crew: String,
    /// Whether its runs were dry.
    pub dry_run: bool,
    /// One for each model, in the order in which they were given.
    pub models: Vec<Score>,
    /// What the judge used, which is in no model's usage.
    pub judge_usage: Usage,
    /// What was doubtful in the cases.
    pub warnings: Vec<String>,
}

/// How one model did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// Its name, as it was given.
    pub model: String,
    /// The mean of the cases' pass rates, from 0 to 1. `None` if every trial was an error.
    pub pass_rate: Option<f64>,
    /// The 95% Wilson interval of that, on the number of cases.
    pub interval: Option<[f64; 2]>,
    /// How many trials were errors.
    pub errors: usize,
    /// The cases that both passed and failed.
    pub flaky: Vec<String>,
    /// That of all its trials.
    pub usage: Usage,
    /// The mean time of a trial.
    pub seconds: f64,
    /// How it stands to the first model, if it is not that.
    pub against_first: Option<Comparison>,
    /// How it stands to an [earlier report](Report::against).
    pub against_earlier: Option<Comparison>,
    /// In the order in which they are written.
    pub cases: Vec<CaseResult>,
}

/// How one model did on one case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The case's name.
    pub name: String,
    /// The share that passed, of the trials that were no errors.
    pub pass_rate: Option<f64>,
    /// One for each repeat.
    pub trials: Vec<TrialResult>,
}

/// One run of a case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrialResult {
    /// Identifies the run. It is empty if that never began.
    pub run_id: String,
    /// What it came to.
    pub outcome: Outcome,
    /// Why it did not pass: one line for each check.
    pub reasons: Vec<String>,
    /// The start of its answer.
    pub answer: String,
    /// What the run used.
    pub usage: Usage,
    /// What its judge used.
    pub judge_usage: Usage,
    /// How long the run took.
    pub seconds: f64,
}

/// What a trial came to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// It met every check.
    Passed,
    /// It missed a check, or the run failed by the model's own doing.
    Failed,
    /// It could not be marked, as when a provider is down or the judge fails. It is in no pass rate.
    #[default]
    Error,
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn sum(all: impl Iterator<Item = Usage>) -> Usage {
    let mut total = Usage::default();
    all.for_each(|usage| total += usage);
    total
}

pub fn case_result(name: &str, trials: Vec<TrialResult>) -> CaseResult {
    let marked = trials.iter().filter(|trial| trial.outcome != Outcome::Error);
    let pass_rate = mean(marked.map(|trial| f64::from(trial.outcome == Outcome::Passed)));
    CaseResult { name: name.to_owned(), pass_rate, trials }
}

pub fn score(model: &str, cases: Vec<CaseResult>) -> Score {
    let trials = || cases.iter().flat_map(|case| &case.trials);
    let rates = || cases.iter().filter_map(|case| case.pass_rate);
    let pass_rate = mean(rates());
    let is_flaky = |case: &&CaseResult| case.pass_rate.is_some_and(|rate| 0.0 < rate && rate < 1.0);
    Score {
        model: model.to_owned(),
        pass_rate,
        interval: pass_rate.map(|rate| interval(rate, rates().count())),
        errors: trials().filter(|trial| trial.outcome == Outcome::Error).count(),
        flaky: cases.iter().filter(is_flaky).map(|case| case.name.clone()).collect(),
        usage: sum(trials().map(|trial| trial.usage)),
        seconds: mean(trials().map(|trial| trial.seconds)).unwrap_or_default(),
        against_first: None,
        against_earlier: None,
        cases,
    }
}

pub fn report(run_id: String, crew: &str, dry_run: bool, mut models: Vec<Score>, warnings: Vec<String>) -> Report {
    if let Some((first, others)) = models.split_first_mut() {
        others.iter_mut().for_each(|other| other.against_first = Some(compare(other, first)));
    }
    let trials = models.iter().flat_map(|score| &score.cases).flat_map(|case| &case.trials);
    let judge_usage = sum(trials.map(|trial| trial.judge_usage));
    Report { version: VERSION, run_id, crew: crew.to_owned(), dry_run, models, judge_usage, warnings }
}

/// Why the report does not [pass](Report::passes), one reason to a line.
pub fn objections(report: &Report, min_pass: f64) -> Vec<String> {
    let of_model = |score: &Score| {
        let is_worse = score.against_earlier.as_ref().is_some_and(|earlier| earlier.change == Change::Worse);
        let is_low = score.pass_rate.is_some_and(|rate| rate + 1e-9 < min_pass);
        let faults = [
            (score.errors > 0, format!("{} could not be marked", crewcore::base::text::counted(score.errors, "trial"))),
            (is_low, format!("the pass rate is below {}", crate::summary::percent(min_pass))),
            (is_worse, "it is worse than the earlier report".to_owned()),
        ];
        Vec::from_iter(faults.into_iter().filter(|fault| fault.0).map(|(_, fault)| format!("{}: {fault}", score.model)))
    };
    report.models.iter().flat_map(of_model).collect()
}

impl Report {
    /// Reads one that was saved as JSON.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let place = Place::file(&path.as_ref().display().to_string());
        let text = read_text_within(path.as_ref(), MAX_FILE_BYTES)?;
        let refused =
            |reason: String| place.error(format!("this is no report: {reason}"), "save one with `crew eval --json`");
        let whole: Value = parse_stored(&text).map_err(|error| refused(error.to_string()))?;
        if let Some(version) = whole["version"].as_u64().filter(|version| *version > VERSION) {
            let fault = format!("the report has version {version}, and this crewkit reads up to {VERSION}");
            return Err(place.error(fault, "upgrade crewkit").into());
        }
        let report = Self::deserialize(whole).map_err(|error| refused(error.to_string()))?;
        if report.models.is_empty() { Err(refused("it has no model".to_owned()).into()) } else { Ok(report) }
    }

    /// Compares each model with the one of its name in `earlier`, or else with the first there.
    pub fn against(mut self, earlier: &Self) -> Self {
        for score in &mut self.models {
            let baseline = earlier.models.iter().find(|it| it.model == score.model).or(earlier.models.first());
            score.against_earlier = baseline.map(|baseline| compare(score, baseline));
        }
        self
    }

    /// Whether each model's pass rate is at least `min_pass`, no trial is an error, and none is worse than earlier.
    pub fn passes(&self, min_pass: f64) -> bool {
        objections(self, min_pass).is_empty()
    }

    /// One page that needs nothing else, with a chart.
    pub fn to_html(&self) -> String {
        crate::pages::html(self, &Default::default())
    }

    /// JUnit's XML, with a suite for each model and a test for each case.
    pub fn to_junit(&self) -> String {
        crate::pages::junit(self)
    }
}

/// As its summary, so that an assertion that fails is readable.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
