//! What each agent has of knowledge, memory and skills in one run.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::template;
use crate::base::problem::{Place, Problem, ProblemKind, with_kind};
use crate::base::terms::Language;
use crate::prompts;
use crate::spec::{CrewSpec, KnowledgeSpec, MemorySpec};
use crate::values::tools::ToolDefinition;

/// The fewest characters that a `chunk_size` may be.
const SHORTEST_CHUNK: u32 = 50;

/// A set of tools that an agent has by one of those settings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KnowledgeTools {
    Knowledge,
    Memory { may_save: bool },
    Skills,
}

impl KnowledgeTools {
    pub(super) fn of(knowledge: &KnowledgeSpec) -> impl Iterator<Item = Self> + use<> {
        let memory = knowledge.active_memory().map(|memory| Self::Memory { may_save: memory.read_only != Some(true) });
        let sources = (!knowledge.knowledge_sources.is_empty()).then_some(Self::Knowledge);
        [sources, memory, (!knowledge.skills.is_empty()).then_some(Self::Skills)].into_iter().flatten()
    }

    /// Journals store these, and no server's name has a space.
    pub fn source_name(self) -> &'static str {
        match self {
            Self::Knowledge => "its knowledge",
            Self::Memory { .. } => "its memory",
            Self::Skills => "its skills",
        }
    }

    pub fn definitions(self) -> Vec<ToolDefinition> {
        match self {
            Self::Knowledge => vec![prompts::search_knowledge_tool()],
            Self::Memory { may_save: false } => vec![prompts::search_memory_tool()],
            Self::Memory { may_save: true } => vec![prompts::search_memory_tool(), prompts::save_memory_tool()],
            Self::Skills => vec![prompts::load_skill_tool()],
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct PlannedKnowledge {
    /// Whether there is anything to give it before a task.
    pub retrieves: bool,
    pub has_embedder: bool,
    pub memory: Option<PlannedMemory>,
}

#[derive(Debug, Clone)]
pub struct PlannedMemory {
    pub scope: String,
    pub may_save: bool,
    pub extracts: bool,
}

impl PlannedKnowledge {
    pub(super) fn new(spec: &CrewSpec, agent: &str, inputs: &Map<String, Value>) -> Self {
        let knowledge = spec.knowledge_of(agent);
        let memory = knowledge.active_memory().map(|memory| PlannedMemory {
            scope: scope_of(spec, memory, inputs).0,
            may_save: memory.read_only != Some(true),
            extracts: memory.extract == Some(true),
        });
        let retrieves = KnowledgeTools::of(&knowledge).next().is_some();
        Self { retrieves, has_embedder: knowledge.embedder.is_some(), memory }
    }
}

/// The scope, and the names of the inputs that it lacks. An input fills one segment, whatever it holds.
pub fn scope_of(spec: &CrewSpec, memory: &MemorySpec, inputs: &Map<String, Value>) -> (String, Vec<String>) {
    let Some(scope) = memory.scope.as_deref().map(plain_scope).filter(|scope| !scope.is_empty()) else {
        return (plain_scope(spec.name()).to_owned(), Vec::new());
    };
    let one_segment = |text: String| text.replace('%', "%25").replace('/', "%2F");
    let (scope, missing) = template::fill_escaped(scope, |name| inputs.get(name), one_segment);
    (scope, missing.into_iter().map(str::to_owned).collect())
}

/// CrewAI starts a scope with a slash.
pub fn plain_scope(scope: &str) -> &str {
    scope.trim().trim_matches('/')
}

/// The inputs that the scopes of a crew's memory take, each with where it is used.
pub fn scope_inputs(spec: &CrewSpec) -> BTreeMap<String, Place> {
    let mut names = BTreeMap::new();
    for agent in spec.team() {
        if let Some(memory) = spec.knowledge_of(agent).active_memory() {
            names.extend(scope_of(spec, memory, &Map::new()).1.into_iter().map(|name| (name, memory.place.clone())));
        }
    }
    names
}

/// Everyone whose input is blank would share one memory.
pub(super) fn check_scope_input(name: &str, value: &Value, place: &Place) -> Option<Problem> {
    let is_a_name = value.as_str().is_some_and(|text| !text.trim().is_empty() && !text.contains(char::is_control))
        || value.is_number()
        || crate::base::json::long_integer(value).is_some();
    let fault = format!("the input `{name}` is part of the scope of memory, and is no name or number");
    (!is_a_name).then(|| place.error(fault, "pass one that says whose memory it is"))
}

pub(super) fn check(knowledge: &KnowledgeSpec) -> impl Iterator<Item = Problem> {
    let mut problems = Vec::new();
    if let Some(language) = knowledge.knowledge_config.language.as_ref().filter(|it| Language::parse(it).is_none()) {
        let fault = format!("`language` cannot be `{}`", language.value);
        problems.push(language.place.error(fault, "write a code of two letters, such as `de` or `zh`"));
    }
    for source in &knowledge.knowledge_sources {
        if source.chunk_size.is_some_and(|size| size.get() < SHORTEST_CHUNK) {
            problems.push(source.place.error(format!("`chunk_size` must be {SHORTEST_CHUNK} or more"), "raise it"));
        }
        if source.chunk_size.is_some_and(|size| source.chunk_overlap >= size.get()) {
            problems.push(source.place.error("`chunk_overlap` must be less than `chunk_size`", "lower it"));
        }
    }
    if let Some((memory, scope)) = knowledge.memory.as_ref().and_then(|it| Some((it, it.scope.as_ref()?))) {
        let inputs_in = |segment: &str| template::fill(segment, |_| None).1.len();
        // With `{a}-{b}`, two different pairs could spell one scope. So could everyone, with braces that stay as they are.
        if scope.split('/').any(|segment| segment.matches('{').count() > inputs_in(segment).min(1)) {
            let fault = format!("the scope `{scope}` may have one {{input}} in each segment, and no other braces");
            problems.push(memory.place.error(fault, "write one such as customer/{id}"));
        }
    }
    problems.into_iter().map(|problem| with_kind(problem, ProblemKind::Knowledge))
}
