//! Knowledge, memory and skills, which a crew and an agent have alike.

use std::num::NonZeroU32;

use schemars::{JsonSchema, Schema, json_schema};
use serde::Serialize;
use serde_json::{Value, json};

use super::{CrewSpec, LlmSpec, PLANNER, Secret};
use crate::base::problem::{Located, Place};
use crate::base::terms::Language;

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct KnowledgeSpec {
    /// Files, folders and globs to answer from, in `knowledge/` or else in the project. An agent's add to the crew's.
    #[schemars(extend("type" = ["array", "string"], "items" = { "type": ["string", "object"] }))]
    #[schemars(with = "Value")]
    pub knowledge_sources: Vec<Located<KnowledgeSource>>,
    /// How knowledge is searched.
    pub knowledge_config: KnowledgeConfig,
    /// A model that adds search by meaning, such as `local/sentence-transformers/all-MiniLM-L6-v2`.
    #[schemars(with = "Value", extend("type" = ["string", "object"]))]
    pub embedder: Option<Located<LlmSpec>>,
    /// Remember answers and facts from run to run. False takes one agent out of its crew's memory.
    pub memory: Option<Located<MemorySpec>>,
    /// Folders of skills, or the text of a SKILL.md. An agent's add to the crew's.
    #[schemars(extend("type" = ["array", "string"]))]
    pub skills: Vec<Located<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct KnowledgeSource {
    pub content: SourceContent,
    /// In characters.
    pub chunk_size: Option<NonZeroU32>,
    pub chunk_overlap: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceContent {
    /// A file, a folder or a glob.
    Path(String),
    Url(String),
    Text(String),
}

impl KnowledgeSource {
    pub fn of(content: SourceContent) -> Self {
        Self { content, chunk_size: None, chunk_overlap: 0 }
    }

    /// A path or a URL.
    pub fn at(place: &str) -> Self {
        let place = place.trim().to_owned();
        let is_a_url = place.starts_with("http://") || place.starts_with("https://");
        Self::of(if is_a_url { SourceContent::Url(place) } else { SourceContent::Path(place.replace('\\', "/")) })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct KnowledgeConfig {
    /// The most passages that a search gives. Default: 5.
    pub results_limit: Option<NonZeroU32>,
    /// The most characters that they may have together. Default: 800 for each.
    pub max_chars: Option<NonZeroU32>,
    /// How alike a passage must be, from 0 to 1, to be found by meaning. Default: 0.6.
    pub score_threshold: Option<f64>,
    /// The language of the documents and of memory, as a code such as `de`. Default: `en`.
    pub language: Option<Located<String>>,
}

impl KnowledgeConfig {
    pub fn language(&self) -> Language {
        self.language.as_ref().and_then(|code| Language::parse(code)).unwrap_or_default()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(transform = flag_or_map)]
pub struct MemorySpec {
    #[schemars(skip)]
    pub is_off: bool,
    /// Whose memory it is, such as `customer/{id}`. Default: the crew's name.
    pub scope: Option<String>,
    /// Also spend one model request a run on short facts. Default: false.
    pub extract: Option<bool>,
    /// Recall, and save nothing. Default: false.
    pub read_only: Option<bool>,
    /// A folder, or the URL of a Postgres database. Default: `.crew`.
    pub storage: Option<Secret>,
    /// An embedder for memory alone.
    #[schemars(with = "Value", extend("type" = ["string", "object"]))]
    pub embedder: Option<Located<LlmSpec>>,
}

fn flag_or_map(schema: &mut Schema) {
    *schema = json_schema!({ "anyOf": [{ "type": "boolean" }, schema.clone()] });
}

/// One of a task's `input_files`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct InputFile {
    /// What the task calls it, if not by its path.
    pub name: Option<String>,
    pub path: String,
}

impl KnowledgeSpec {
    pub const KEYS: [&str; 5] = ["knowledge_sources", "knowledge_config", "embedder", "memory", "skills"];

    /// These settings, laid over those of a crew or a flow.
    pub fn over(&self, outer: &Self) -> Self {
        let (own, shared) = (&self.knowledge_config, &outer.knowledge_config);
        let memory = match (&self.memory, &outer.memory) {
            (Some(Located { value: own, place }), Some(shared)) => Some(Located {
                value: MemorySpec {
                    is_off: own.is_off,
                    scope: own.scope.clone().or(shared.scope.clone()),
                    extract: own.extract.or(shared.extract),
                    read_only: own.read_only.or(shared.read_only),
                    storage: own.storage.clone().or(shared.storage.clone()),
                    embedder: own.embedder.clone().or(shared.embedder.clone()),
                },
                place: place.clone(),
            }),
            (own, shared) => own.clone().or(shared.clone()),
        };
        Self {
            knowledge_sources: [&outer.knowledge_sources[..], &self.knowledge_sources].concat(),
            knowledge_config: KnowledgeConfig {
                results_limit: own.results_limit.or(shared.results_limit),
                max_chars: own.max_chars.or(shared.max_chars),
                score_threshold: own.score_threshold.or(shared.score_threshold),
                language: own.language.clone().or(shared.language.clone()),
            },
            embedder: self.embedder.clone().or(outer.embedder.clone()),
            memory,
            skills: [&outer.skills[..], &self.skills].concat(),
        }
    }

    /// Its memory, if that is on.
    pub fn active_memory(&self) -> Option<&Located<MemorySpec>> {
        self.memory.as_ref().filter(|memory| !memory.is_off)
    }

    /// Each key that switches something on, with where it stands.
    pub fn keys(&self) -> impl Iterator<Item = (&'static str, &Place)> {
        let places = [
            ("knowledge_sources", self.knowledge_sources.first().map(|source| &source.place)),
            ("embedder", self.embedder.as_ref().map(|embedder| &embedder.place)),
            ("memory", self.active_memory().map(|memory| &memory.place)),
            ("skills", self.skills.first().map(|skill| &skill.place)),
        ];
        places.into_iter().filter_map(|(key, place)| Some((key, place?)))
    }

    /// What decides the steps of a run. Where memory is kept, and with which embedder, is each machine's own.
    pub fn steering(&self) -> Option<Value> {
        let keys: Vec<_> = self.keys().map(|(key, _)| key).collect();
        let memory = self.active_memory().map(|memory| json!([memory.scope, memory.extract, memory.read_only]));
        (!keys.is_empty()).then(|| json!([keys, memory]))
    }
}

impl CrewSpec {
    /// What an agent has, of its own and of the crew's.
    pub fn knowledge_of(&self, agent: &str) -> KnowledgeSpec {
        let own = self.agents.get(agent).filter(|_| !(self.planning && agent == PLANNER));
        own.map(|own| own.knowledge.over(&self.knowledge)).unwrap_or_default()
    }

    /// Each key of knowledge, memory, skills or input files that switches something on, with where it stands.
    pub fn knowledge_keys(&self) -> impl Iterator<Item = (&'static str, &Place)> {
        let files = self.tasks.values().filter_map(|task| Some(("input_files", &task.input_files.first()?.place)));
        self.knowledge.keys().chain(self.agents.values().flat_map(|agent| agent.knowledge.keys())).chain(files)
    }

    /// Makes it the crew that the first release saw, which ignored those keys.
    pub fn forget_knowledge(&mut self) {
        self.knowledge = KnowledgeSpec::default();
        self.agents.values_mut().for_each(|agent| agent.value.knowledge = KnowledgeSpec::default());
        self.tasks.values_mut().for_each(|task| task.value.input_files.clear());
    }
}
