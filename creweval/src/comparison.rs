//! Whether one score is better than another.

use std::collections::BTreeMap;
use std::fmt;

use crewcore::base::text::{counted, quoted};
use serde::{Deserialize, Serialize};

use crate::report::Score;
use crate::statistics::p_value;

const SIGNIFICANCE: f64 = 0.05;
/// With fewer, even changes that all go one way are likelier than `SIGNIFICANCE` by chance.
const MIN_CHANGED: usize = 6;
const MAX_NAMED: usize = 12;

/// One score beside another, over the cases that both have marked. They are paired by name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The model of the other score.
    pub baseline: String,
    /// What can be said.
    pub change: Change,
    /// How many cases were paired.
    pub paired: usize,
    /// The chance of so large a difference if neither were better.
    pub p_value: f64,
    /// The cases whose pass rate is higher than in the baseline.
    pub improved: Vec<String>,
    /// Those whose pass rate is lower.
    pub worsened: Vec<String>,
    /// Those that only one of the two has marked.
    pub unpaired: Vec<String>,
}

/// What a [`Comparison`] shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// It is better, with a chance below 5% that this is luck.
    Better,
    /// It is worse, just as surely.
    Worse,
    /// Any difference may be luck.
    CannotTell,
}

fn rates(score: &Score) -> BTreeMap<&str, f64> {
    score.cases.iter().filter_map(|case| Some((case.name.as_str(), case.pass_rate?))).collect()
}

pub(crate) fn compare(score: &Score, baseline: &Score) -> Comparison {
    let (now, before) = (rates(score), rates(baseline));
    let differences: Vec<_> = now.iter().filter_map(|(name, rate)| Some((*name, rate - before.get(name)?))).collect();
    let named =
        |is_it: fn(f64) -> bool| differences.iter().filter(|it| is_it(it.1)).map(|it| it.0.to_owned()).collect();
    let sizes: Vec<_> = differences.iter().map(|(_, difference)| *difference).collect();
    let p_value = p_value(&sizes);
    let unpaired = now.keys().chain(before.keys()).filter(|name| now.contains_key(*name) != before.contains_key(*name));
    Comparison {
        baseline: baseline.model.clone(),
        change: match sizes.iter().sum::<f64>() > 0.0 {
            _ if p_value >= SIGNIFICANCE => Change::CannotTell,
            true => Change::Better,
            false => Change::Worse,
        },
        paired: differences.len(),
        p_value,
        improved: named(|difference| difference > 0.0),
        worsened: named(|difference| difference < 0.0),
        unpaired: unpaired.map(|name| (*name).to_owned()).collect(),
    }
}

pub(crate) fn some_of(names: &[String]) -> String {
    let rest = names.len().saturating_sub(MAX_NAMED);
    quoted(names.iter().take(MAX_NAMED)) + &if rest > 0 { format!(" and {rest} more") } else { String::new() }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = match self.change {
            Change::Better => "better",
            Change::Worse => "worse",
            Change::CannotTell => "cannot tell",
        };
        let changed = self.improved.len() + self.worsened.len();
        let chance = if self.p_value < 0.001 { "p < 0.001".to_owned() } else { format!("p = {:.3}", self.p_value) };
        write!(f, "{change} ({chance}). {changed} of {} changed", counted(self.paired, "case"))?;
        if changed < MIN_CHANGED {
            write!(f, ", and it takes at least {MIN_CHANGED} to tell")?;
        }
        write!(f, ".")?;
        let lists = [("up", &self.improved), ("down", &self.worsened), ("not compared", &self.unpaired)];
        lists
            .iter()
            .filter(|list| !list.1.is_empty())
            .try_for_each(|(label, names)| write!(f, "\n  {label}: {}", some_of(names)))
    }
}
