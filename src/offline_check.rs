//! What a run would warn of in its tools, found without contacting anything.

use std::collections::BTreeSet;

use crewcore::base::secrets::Secrets;
use crewcore::plan::{AgentGuards, Listing, Offer, Source};
use crewcore::prompts::resource_tools;
use crewcore::spec::Wrapped;
use futures::FutureExt;

use crate::ToolDefinition;
use crate::crew::Definition;

impl Definition {
    /// Tools are known if they are pinned in `crew.lock`, built in or commands.
    pub fn offline_warnings(&self, secrets: &Secrets) -> BTreeSet<String> {
        let mut warnings = BTreeSet::new();
        for (name, agent) in &self.spec.agents {
            let sources = self.wiring.of_agent(name);
            let listing = |index: &usize| {
                let source = &self.wiring.sources[*index];
                Some(Listing {
                    index: *index,
                    source,
                    instructions: None,
                    tools: Ok(self.known_tools(source, secrets)?),
                })
            };
            let listings: Vec<_> = sources.iter().filter_map(listing).collect();
            let has_tools_of_a_task = self.spec.tasks.values().any(|task| !task.tools.is_empty());
            let are_all_known = listings.len() == sources.len() && !has_tools_of_a_task;
            let mut offer = Offer::new(listings, 0, &Secrets::default());
            if are_all_known {
                warnings.extend(AgentGuards::of(name, agent).mistakes(&offer));
            }
            warnings.extend(std::mem::take(&mut offer.warnings));
        }
        warnings
    }

    fn known_tools(&self, source: &Source, secrets: &Secrets) -> Option<Vec<ToolDefinition>> {
        if let Some(tools) = source.knowledge_tools() {
            return Some(tools.definitions());
        }
        let Some(server) = source.server() else {
            return source.code().filter(|_| source.is_builtin())?.toolset.list().now_or_never()?.ok();
        };
        if let Some(Wrapped::Command { description, parameters }) = &server.endpoint.wraps {
            return Some(vec![ToolDefinition::new(&source.name, description, serde_json::from_str(parameters).ok()?)]);
        }
        let pinned = self.folder.pins.of(&source.name)?.restored(secrets).tools();
        Some(pinned.into_iter().chain(resource_tools().into_iter().filter(|_| server.resources)).collect())
    }
}
