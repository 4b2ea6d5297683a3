//! Each agent's embedder, store and skills, resolved before a run starts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use crewcore::base::problem::{Located, Problem};
use crewcore::plan::expand::Expander;
use crewcore::spec::{FetchSpec, KnowledgeSpec, LlmSpec, MemorySpec};
use crewcore::values::embedder::Embedder;
use crewcore::values::report::Report;
use crewcore::values::trial::Trial;
use crewknowledge::memory::{Store, TrialStore};
use crewknowledge::{Index, Skills, Web, check_source};

use super::Library;
use crate::crew::Definition;

/// By agent. One that has none of it is left out.
#[derive(Default)]
pub(crate) struct Settings(pub BTreeMap<String, OfAgent>);

pub(crate) struct OfAgent {
    pub spec: KnowledgeSpec,
    pub embedder: Option<Arc<dyn Embedder>>,
    pub memory: Option<Memory>,
    pub skills: Skills,
}

pub(crate) struct Memory {
    pub store: Arc<dyn Store>,
    pub embedder: Option<Arc<dyn Embedder>>,
}

/// One for each folder, so that the crews of a flow look at a source once between them.
#[derive(Default)]
pub(crate) struct Indexes(pub BTreeMap<PathBuf, Arc<Index>>);

impl Settings {
    /// It opens nothing. What is missing goes to the expander's problems.
    pub fn resolve<'a>(crew: &Definition, agents: impl Iterator<Item = &'a str>, expander: &mut Expander<'_>) -> Self {
        let resolve = |name: &str| {
            let mut spec = crew.spec.knowledge_of(name);
            let searches_tools = crew.spec.agents.get(name).is_some_and(|agent| agent.tool_search);
            // An embedder with nothing to embed needs no key.
            spec.embedder.take_if(|_| {
                spec.knowledge_sources.is_empty() && spec.memory.as_ref().is_none_or(|it| it.is_off) && !searches_tools
            });
            let has_any = spec.keys().next().is_some();
            has_any.then(|| (name.to_owned(), OfAgent::resolve(crew, spec, expander)))
        };
        Self(agents.filter_map(resolve).collect())
    }

    /// Reads the skills, and returns all that is wrong with those, with the sources, and with the settings themselves.
    pub fn read_files(&mut self, crew: &Definition) -> Vec<Problem> {
        let (project, shared) = (&crew.folder.path, &crew.spec.knowledge);
        let mut problems = crew.knowledge_faults.clone();
        let shared_skills = Skills::read(&shared.skills, project, &mut problems);
        problems.extend(shared.knowledge_sources.iter().filter_map(|source| check_source(project, source)));
        for (name, agent) in &mut self.0 {
            let Some(own) = crew.spec.agents.get(name).map(|agent| &agent.knowledge) else { continue };
            agent.skills = Skills::read(&own.skills, project, &mut problems).over(&shared_skills);
            problems.extend(own.knowledge_sources.iter().filter_map(|source| check_source(project, source)));
        }
        problems
    }

    /// Keeps the trial from saving to any of these memories.
    pub fn isolate<'a>(all: impl Iterator<Item = &'a mut Self>, trial: &Trial) {
        let added = Arc::default();
        for memory in all.flat_map(|settings| settings.0.values_mut()).filter_map(|agent| agent.memory.as_mut()) {
            let beneath = (!trial.is_evaluated).then(|| memory.store.clone());
            memory.store = Arc::new(TrialStore { beneath, added: Arc::clone(&added) });
        }
    }

    pub fn start(self, crew: &Definition, indexes: &mut Indexes, report: &Arc<Report>) -> Library {
        let project = crew.folder.path.clone();
        let new = || Arc::new(Index::new(&project, Arc::new(Fetch), report.clone()));
        let index = indexes.0.entry(project.clone()).or_insert_with(new).clone();
        Library { agents: self.0, index, report: report.clone(), project, crew: crew.spec.name().to_owned() }
    }
}

impl OfAgent {
    pub fn resolve(crew: &Definition, spec: KnowledgeSpec, expander: &mut Expander<'_>) -> Self {
        let embedder = spec.embedder.as_ref().and_then(|llm| embedder(crew, llm, expander));
        let memory = spec.active_memory().and_then(|memory| {
            let own = memory.embedder.as_ref().map(|llm| self::embedder(crew, llm, expander));
            Some(Memory { store: store(crew, memory, expander)?, embedder: own.unwrap_or_else(|| embedder.clone()) })
        });
        Self { spec, embedder, memory, skills: Skills::default() }
    }
}

fn embedder(crew: &Definition, llm: &Located<LlmSpec>, expander: &mut Expander<'_>) -> Option<Arc<dyn Embedder>> {
    let name = expander.plain(llm.model.trim(), &llm.place)?;
    if llm.code.is_some() || crew.runtime.provider(llm, &name).is_some() {
        let fix = "name a model such as openai/text-embedding-3-small, with the `base_url` of your own server";
        expander.problems.push(llm.place.error("a model of your own cannot be the `embedder`", fix));
        return None;
    }
    let of_chat = [llm.temperature.is_some(), llm.top_p.is_some(), llm.max_tokens.is_some(), llm.price.is_some()];
    if of_chat.contains(&true) || !llm.fallback.is_empty() {
        let fault = "`temperature`, `top_p`, `max_tokens`, `price` and `fallback` have no effect on the `embedder`";
        expander.problems.push(llm.place.warning(fault, "remove them"));
    }
    let shared = &crew.runtime.0;
    match crewllm::local_name(llm, &name) {
        Some(name) => shared.loaded_models.embedder(name, llm, &crew.folder.path, expander),
        None => shared.hosted_models.embedder(llm, expander, &shared.clients),
    }
}

fn store(crew: &Definition, memory: &Located<MemorySpec>, expander: &mut Expander<'_>) -> Option<Arc<dyn Store>> {
    let storage = match &memory.storage {
        Some(written) => Some(expander.plain(written.expose(), &memory.place)?),
        None => None,
    };
    storage.iter().for_each(|url| expander.note_url(url, url));
    let store = crew.runtime.0.memory_stores.get(storage.as_deref(), &crew.folder.path).map_err(|reason| {
        let (fault, fix) = reason.split_once("\n  fix: ").unwrap_or((&reason, "correct it"));
        expander.problems.push(memory.place.error(fault, fix));
    });
    store.ok()
}

/// The crew's author named the page, and no model did, so it may be on their own network.
struct Fetch;

#[async_trait]
impl Web for Fetch {
    async fn page(&self, url: &str) -> Result<String, String> {
        let fetch = crewtools::Fetch::new(&FetchSpec { allow_private: true, ..FetchSpec::default() })?;
        fetch.whole_page(url).await.map(|(_, text)| text)
    }
}
