//! Finding tools by keywords, and by meaning.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::ToolDefinition;
use crate::base::ranking::{Ranking, fuse};

/// A word in a tool's name says more than one in its description.
const NAME_WEIGHT: usize = 2;
/// Against 1 for keywords. A request seldom has the words of the one line that describes its tool.
const MEANING_WEIGHT: f64 = 2.0;

pub struct ToolIndex {
    ranking: Ranking,
    names: BTreeMap<String, usize>,
}

impl ToolIndex {
    pub fn new<'a>(tools: impl Iterator<Item = &'a ToolDefinition>) -> Self {
        let mut names = BTreeMap::new();
        let ranking = Ranking::of(tools.enumerate().map(|(position, tool)| {
            names.insert(tool.name().to_owned(), position);
            let mut text = format!("{} ", tool.name()).repeat(NAME_WEIGHT) + tool.description();
            for (name, parameter) in tool.parameters()["properties"].as_object().into_iter().flatten() {
                text.extend([" ", name, " ", parameter["description"].as_str().unwrap_or_default()]);
            }
            text
        }));
        Self { ranking, names }
    }

    /// The positions of up to `count` tools, best first. One that the query names exactly is first.
    pub fn search(&self, query: &str, by_meaning: &[(usize, f64)], count: usize) -> Vec<usize> {
        let ranked = fuse(&[(&self.ranking.best(query), 1.0), (by_meaning, MEANING_WEIGHT)]);
        let ranked = ranked.into_iter().map(|(position, _)| position);
        let named = query.split([' ', ',', '`']).filter_map(|word| self.names.get(word)).copied();
        named.chain(ranked).collect::<IndexSet<_>>().into_iter().take(count).collect()
    }
}
