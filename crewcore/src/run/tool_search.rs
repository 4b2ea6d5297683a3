//! A toolbox too large to show: the agent searches it, and what it finds is loaded.

use std::collections::BTreeMap;

use super::job::Job;
use crate::base::text::excerpt;
use crate::plan::{Offer, OfferedTool, Wiring};
use crate::prompts;
use crate::step::requests::RankByMeaning;
use crate::step::{Backend, StepPath};
use crate::values::failure::Failure;
use crate::values::model::ToolCall;
use crate::values::tools::{ToolDefinition, ToolIndex};

const FOUND_AT_ONCE: usize = 5;
/// Past it the oldest are unloaded, so that no number of searches passes a provider's limit.
const MAX_LOADED: usize = 60;
/// The start of a description says what a tool is for, and the rest how to use it.
const EMBEDDED_CHARS: usize = 400;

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

    /// The tools that the model is shown. Those of knowledge, memory and skills need no finding.
    pub fn shown(&self, offer: &Offer, wiring: &Wiring) -> Vec<ToolDefinition> {
        let is_always_shown = |tool: &&OfferedTool| wiring.knowledge_tools_at(tool.source).is_some();
        let (always, hidden): (Vec<_>, Vec<_>) = offer.tools.iter().partition(is_always_shown);
        let mut counts = BTreeMap::<_, usize>::new();
        hidden.iter().for_each(|tool| *counts.entry(tool.source_name.as_str()).or_default() += 1);
        let loaded = self.loaded.iter().filter_map(|name| offer.find(name)).filter(|tool| !is_always_shown(tool));
        let tools = always.into_iter().chain(loaded).map(|tool| tool.definition.clone());
        [prompts::tool_search_tool(&counts)].into_iter().chain(tools).collect()
    }

    /// What the call to the search tool at `path` finds.
    pub async fn find<'a, B: Backend>(
        &self,
        job: &Job<'_, B>,
        path: &StepPath,
        offer: &'a Offer,
        call: &ToolCall,
    ) -> Result<Vec<&'a ToolDefinition>, Failure> {
        let query = call.arguments["query"].as_str().unwrap_or_default();
        let mut by_meaning = Vec::new();
        if job.agent.knowledge.has_embedder && !query.trim().is_empty() {
            let described = |OfferedTool { definition: tool, .. }: &OfferedTool| {
                format!("{}: {}", tool.name().replace('_', " "), excerpt(tool.description(), EMBEDDED_CHARS))
            };
            let request = RankByMeaning { query: query.into(), texts: offer.tools.iter().map(described).collect() };
            by_meaning = Box::pin(job.steps.run(job.at(&path.named("rank")), &request)).await?;
        }
        let found = self.index.search(query, &by_meaning, FOUND_AT_ONCE).into_iter();
        Ok(found.filter_map(|position| Some(&offer.tools.get(position)?.definition)).collect())
    }

    pub fn load(&mut self, names: Vec<String>) {
        for name in names {
            if !self.loaded.contains(&name) {
                self.loaded.push(name);
            }
        }
        self.loaded.drain(..self.loaded.len().saturating_sub(MAX_LOADED));
    }
}
