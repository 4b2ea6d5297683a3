//! A toolbox too large to show: the agent searches it, and what it finds is loaded.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::plan::Offer;
use crate::prompts;
use crate::values::tools::{ToolDefinition, ToolIndex, ToolResult};

const FOUND_AT_ONCE: usize = 5;
/// Past it the oldest are unloaded, so that no number of searches passes a provider's limit.
const MAX_LOADED: usize = 60;

pub(super) struct ToolSearch {
    index: ToolIndex,
    loaded: Vec<String>,
}

impl ToolSearch {
    /// Over a new offer, with what `earlier` had loaded.
    pub fn new(offer: &Offer, earlier: Option<Self>) -> Self {
        let index = ToolIndex::new(offer.tools.iter().map(|tool| &tool.definition));
        Self { index, loaded: earlier.map(|earlier| earlier.loaded).unwrap_or_default() }
    }

    /// The tools that the model is shown.
    pub fn shown(&self, offer: &Offer) -> Vec<ToolDefinition> {
        let mut counts = BTreeMap::<_, usize>::new();
        offer.tools.iter().for_each(|tool| *counts.entry(tool.source_name.as_str()).or_default() += 1);
        let loaded = self.loaded.iter().filter_map(|name| offer.find(name)).map(|tool| tool.definition.clone());
        [prompts::tool_search_tool(&counts)].into_iter().chain(loaded).collect()
    }

    /// Answers a call to the search tool.
    pub fn answer(&self, offer: &Offer, arguments: &Value) -> ToolResult {
        match self.find(offer, arguments).as_slice() {
            [] => ToolResult::error(prompts::NO_TOOL_FOUND),
            found => ToolResult::success(prompts::tools_found(found)),
        }
    }

    pub fn load(&mut self, offer: &Offer, arguments: &Value) {
        for tool in self.find(offer, arguments) {
            if !self.loaded.iter().any(|name| name == tool.name()) {
                self.loaded.push(tool.name().to_owned());
            }
        }
        self.loaded.drain(..self.loaded.len().saturating_sub(MAX_LOADED));
    }

    fn find<'a>(&self, offer: &'a Offer, arguments: &Value) -> Vec<&'a ToolDefinition> {
        let found = self.index.search(arguments["query"].as_str().unwrap_or_default(), FOUND_AT_ONCE);
        found.into_iter().map(|position| &offer.tools[position].definition).collect()
    }
}
