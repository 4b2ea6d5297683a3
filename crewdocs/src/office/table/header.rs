//! Which row is the header, and what its columns are called.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crewcore::base::problem::{Place, Problem};
use crewcore::base::text::{comparable, excerpt, free_name};

use super::Row;

/// How many rows are looked at. A header is among the first half of them.
pub(super) const SAMPLED_ROWS: usize = 40;

/// How much a row looks like the header. Each field counts only where those before it tie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Likeness {
    /// How many of the wanted names it has.
    pub names: usize,
    /// It has several cells, and most rows beneath it have as many. A title has one.
    heads_columns: bool,
    earliness: Reverse<u64>,
}

/// The position of the likeliest among `sample`.
pub(super) fn find(sample: &[Row], wanted: &[String]) -> Option<(Likeness, usize)> {
    let likeness = |(position, row): (usize, &Row)| {
        let names: BTreeSet<_> =
            row.cells.iter().map(|cell| comparable(cell)).filter(|name| !name.is_empty()).collect();
        let beneath = &sample[position + 1..];
        let alike = beneath.iter().filter(|other| other.cells.len() == row.cells.len()).count();
        let likeness = Likeness {
            names: names.iter().filter(|name| wanted.contains(name)).count(),
            heads_columns: names.len() > 1 && alike * 2 >= beneath.len().max(1),
            earliness: Reverse(row.number),
        };
        (likeness, position)
    };
    sample.iter().take(SAMPLED_ROWS / 2).enumerate().map(likeness).max()
}

pub(super) fn names(header: &Row, width: usize, wanted: &[String], place: &Place) -> Result<Vec<String>, Problem> {
    let mut names = Vec::<String>::new();
    for column in 0..width {
        let name = excerpt(header.cells.get(column).map_or("", String::as_str), usize::MAX);
        let name = if name.is_empty() { format!("column {}", column + 1) } else { name };
        let key = comparable(&name);
        if wanted.contains(&key)
            && let Some(twin) = names.iter().find(|other| comparable(other) == key)
        {
            return Err(place.error(format!("the columns `{twin}` and `{name}` have one name"), "rename one of them"));
        }
        names.push(free_name(&name, |name| !names.iter().any(|other| other == name)));
    }
    Ok(names)
}
