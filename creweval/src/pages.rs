//! A report as a page, and as JUnit's XML. The templates escape every value.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde_json::{Value, json};

use crate::report::{CaseResult, Outcome, Report, Score};
use crate::summary::{COLUMNS, findings, row, tally, telling_trial};

/// The ids of the runs that say most of why cases did not pass.
pub fn telling_runs(report: &Report) -> impl Iterator<Item = &str> {
    let trials = report.models.iter().flat_map(|score| &score.cases).filter_map(telling_trial);
    trials.map(|trial| trial.run_id.as_str()).filter(|run_id| !run_id.is_empty())
}

/// `runs` are the pages of runs, by their ids, which are put within this one.
pub fn html(report: &Report, runs: &BTreeMap<String, String>) -> String {
    let mut values = values(report);
    values["runs"] = json!(runs);
    render(include_str!("report.html"), &values)
}

pub(crate) fn junit(report: &Report) -> String {
    let xml = render(include_str!("junit.xml"), &values(report));
    // XML has no way to write these.
    let is_forbidden = |c: char| (c < ' ' && !c.is_ascii_whitespace()) || matches!(c, '\x0C' | '\u{FFFE}' | '\u{FFFF}');
    xml.replace(is_forbidden, "\u{FFFD}")
}

fn values(report: &Report) -> Value {
    let case = |case: &CaseResult| {
        let trial = telling_trial(case);
        let seconds: f64 = case.trials.iter().map(|trial| trial.seconds).sum();
        let outcome = trial.map_or(Outcome::Passed, |trial| trial.outcome);
        json!({ "name": case.name, "outcome": outcome, "tally": tally(case), "trial": trial, "seconds": seconds })
    };
    let model = |score: &Score| {
        let cases: Vec<_> = score.cases.iter().map(case).collect();
        json!({ "name": score.model, "rate": score.pass_rate, "interval": score.interval, "row": row(score), "cases": cases })
    };
    json!({
        "crew": report.crew,
        "run_id": report.run_id,
        "dry_run": report.dry_run,
        "warnings": report.warnings,
        "columns": COLUMNS,
        "findings": findings(report),
        "models": Vec::from_iter(report.models.iter().map(model)),
    })
}

/// The templates are our own and are tested, so a fault in one is only shown.
fn render(template: &str, values: &Value) -> String {
    let mut jinja = Environment::new();
    jinja.set_auto_escape_callback(|_| AutoEscape::Html);
    jinja.render_str(template, Serde(values)).unwrap_or_else(|error| error.to_string())
}
