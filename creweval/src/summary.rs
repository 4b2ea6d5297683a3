//! A report as plain text.

use std::fmt;
use std::time::Duration;

use crewcore::base::text::{counted, excerpt, time};

use crate::comparison::some_of;
use crate::report::{CaseResult, Outcome, Report, Score, TrialResult};

/// How many of a model's cases that did not pass are described.
const MAX_DESCRIBED: usize = 25;
pub(crate) const COLUMNS: [&str; 8] =
    ["model", "cases", "pass rate", "95% interval", "errors", "tokens", "cost", "time of a run"];

pub(crate) fn percent(rate: f64) -> String {
    format!("{}%", (rate * 1000.0).round() / 10.0)
}

pub(crate) fn row(score: &Score) -> [String; 8] {
    let unknown = || "-".to_owned();
    [
        score.model.clone(),
        score.cases.len().to_string(),
        score.pass_rate.map_or_else(unknown, percent),
        score.interval.map_or_else(unknown, |[low, high]| format!("{} to {}", percent(low), percent(high))),
        score.errors.to_string(),
        score.usage.total_tokens.to_string(),
        score.usage.cost.map_or_else(unknown, |cost| format!("{cost:.4}")),
        time(Duration::try_from_secs_f64(score.seconds).unwrap_or_default()),
    ]
}

/// What is said beneath the table: the comparisons, the flaky cases and the judge's usage.
pub(crate) fn findings(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for Score { model, against_first, against_earlier, flaky, .. } in &report.models {
        lines.extend(against_first.iter().map(|it| format!("{model} against {}: {it}", it.baseline)));
        lines.extend(
            against_earlier.iter().map(|it| format!("{model} against the earlier report's {}: {it}", it.baseline)),
        );
        lines.extend((!flaky.is_empty()).then(|| format!("Flaky with {model}: {}", some_of(flaky))));
    }
    let judge = report.judge_usage;
    let cost = judge.cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default();
    let requests = counted(judge.requests as usize, "request");
    lines.extend(
        (judge.requests > 0).then(|| format!("The judge, apart: {requests}, {} tokens{cost}", judge.total_tokens)),
    );
    lines
}

/// The trial that says most of why a case did not pass, if it did not.
pub(crate) fn telling_trial(case: &CaseResult) -> Option<&TrialResult> {
    let first = |outcome| case.trials.iter().find(|trial| trial.outcome == outcome);
    first(Outcome::Failed).or_else(|| first(Outcome::Error))
}

pub(crate) fn tally(case: &CaseResult) -> String {
    let passed = case.trials.iter().filter(|trial| trial.outcome == Outcome::Passed).count();
    format!("{passed} of {} passed", case.trials.len())
}

impl Report {
    fn write_misses(&self, f: &mut fmt::Formatter<'_>, score: &Score) -> fmt::Result {
        let misses: Vec<_> = score.cases.iter().filter_map(|case| Some((case, telling_trial(case)?))).collect();
        for (case, trial) in misses.iter().take(MAX_DESCRIBED) {
            let label = if trial.outcome == Outcome::Error { "error" } else { "failed" };
            let model = if self.models.len() > 1 { format!(" with {}", score.model) } else { String::new() };
            let repeats = if case.trials.len() > 1 { format!(" ({})", tally(case)) } else { String::new() };
            writeln!(f, "{label}: {}{model}{repeats}", case.name)?;
            trial.reasons.iter().try_for_each(|reason| writeln!(f, "  {}", reason.replace('\n', "\n  ")))?;
            if !trial.answer.is_empty() {
                writeln!(f, "  answer: {}", excerpt(&trial.answer, 200))?;
            }
            if !self.run_id.is_empty() && !trial.run_id.is_empty() {
                writeln!(f, "  see: crew show {}", trial.run_id)?;
            }
            writeln!(f)?;
        }
        match misses.len().saturating_sub(MAX_DESCRIBED) {
            0 => Ok(()),
            rest => writeln!(f, "{rest} more did not pass with {}.\n", score.model),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.models.iter().try_for_each(|score| self.write_misses(f, score))?;
        let rows: Vec<_> = [COLUMNS.map(str::to_owned)].into_iter().chain(self.models.iter().map(row)).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
        for row in &rows {
            let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:width$}", width = width(column)));
            writeln!(f, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
        }
        findings(self).iter().try_for_each(|line| write!(f, "\n{line}"))
    }
}
