//! Knowledge, memory, skills and input files, for a crew, an agent and a task.

use std::path::{Path, PathBuf};

use crewcore::base::problem::{Located, Place};
use crewcore::spec::{self, InputFile, MemorySpec, SourceContent};

use super::{Agent, CrewBuilder, Faults, Llm, Task};

/// Something to answer from. A path or a URL converts into one.
///
/// ```
/// use crewkit::{Crew, KnowledgeSource};
///
/// let crew = Crew::builder()
///     .knowledge_sources(["handbook.pdf", "policies/**/*.md"])
///     .knowledge_source(KnowledgeSource::text("The office is closed on Fridays."));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct KnowledgeSource(spec::KnowledgeSource, Faults);

impl KnowledgeSource {
    /// A file, a folder or a glob, in `knowledge/` or else in the crew's folder; or a URL.
    pub fn new(place: impl AsRef<Path>) -> Self {
        Self(spec::KnowledgeSource::at(&place.as_ref().to_string_lossy()), Faults::default())
    }

    /// This very text.
    pub fn text(content: impl Into<String>) -> Self {
        Self(spec::KnowledgeSource::of(SourceContent::Text(content.into())), Faults::default())
    }

    /// The most characters in one passage. Default: 800.
    #[track_caller]
    pub fn chunk_size(mut self, characters: u32) -> Self {
        self.0.chunk_size = self.1.count("chunk_size", characters);
        self
    }

    /// How many characters a passage repeats of the one before it. Default: 0.
    pub fn chunk_overlap(mut self, characters: u32) -> Self {
        self.0.chunk_overlap = characters;
        self
    }
}

macro_rules! places {
    ($($place:ty),*) => {$(
        impl From<$place> for KnowledgeSource {
            fn from(place: $place) -> Self {
                Self::new(place)
            }
        }
    )*};
}

places!(&str, String, &String, &Path, PathBuf, &PathBuf);

/// How knowledge is searched. What an agent leaves unset is as its crew has it.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct KnowledgeConfig(spec::KnowledgeConfig, Faults);

impl KnowledgeConfig {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most passages that a search gives. Default: 5.
    #[track_caller]
    pub fn results_limit(mut self, passages: u32) -> Self {
        self.0.results_limit = self.1.count("results_limit", passages);
        self
    }

    /// The most characters that they may have together. Default: 800 for each.
    #[track_caller]
    pub fn max_chars(mut self, characters: u32) -> Self {
        self.0.max_chars = self.1.count("max_chars", characters);
        self
    }

    /// How alike a passage must be, from 0 to 1, to be found by meaning. Default: 0.6.
    #[track_caller]
    pub fn score_threshold(mut self, threshold: f64) -> Self {
        if !(0.0..=1.0).contains(&threshold) {
            self.1.0.push(Place::caller().error(format!("`score_threshold` cannot be {threshold}"), "write 0 to 1"));
        }
        self.0.score_threshold = Some(threshold);
        self
    }

    /// The language of the documents and of memory, as a code such as `de`. Default: `en`.
    #[track_caller]
    pub fn language(mut self, code: impl Into<String>) -> Self {
        self.0.language = Some(Located::here(code.into()));
        self
    }
}

/// What is remembered from run to run. `true` and `false` convert into one.
///
/// ```
/// let crew = crewkit::Crew::builder().memory(crewkit::Memory::new().scope("customer/{id}"));
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Memory(MemorySpec, Faults);

impl Memory {
    /// Memory that is on. What an agent leaves unset is as its crew has it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whose memory it is. A `{placeholder}` fills one segment. Default: the crew's name.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.0.scope = Some(scope.into());
        self
    }

    /// Also spends one model request a run on short facts. Default: false.
    pub fn extract(mut self, extract: bool) -> Self {
        self.0.extract = Some(extract);
        self
    }

    /// Recalls, and saves nothing. Default: false.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.0.read_only = Some(read_only);
        self
    }

    /// A folder, or with the feature `postgres` the URL of a database. It may hold `${VAR}`. Default: `.crew`.
    pub fn storage(mut self, storage: impl Into<String>) -> Self {
        self.0.storage = Some(storage.into().into());
        self
    }

    /// An embedder for memory alone.
    #[track_caller]
    pub fn embedder(mut self, embedder: impl Into<Llm>) -> Self {
        self.0.embedder = Some(embedder.into().declare(&mut self.1));
        self
    }
}

impl From<bool> for Memory {
    fn from(is_on: bool) -> Self {
        Self(MemorySpec { is_off: !is_on, ..MemorySpec::default() }, Faults::default())
    }
}

/// The settings that a crew and an agent have alike.
macro_rules! knowledge_settings {
    ($builder:ty, $($spec:ident).+) => {
        impl $builder {
            /// Adds something to answer from. An agent has its own and its crew's.
            #[track_caller]
            pub fn knowledge_source(mut self, source: impl Into<KnowledgeSource>) -> Self {
                let KnowledgeSource(source, faults) = source.into();
                self.faults.0.extend(faults.0);
                self.$($spec).+.knowledge.knowledge_sources.push(Located::here(source));
                self
            }

            /// Adds several, as [`knowledge_source`](Self::knowledge_source) does.
            #[track_caller]
            pub fn knowledge_sources(mut self, sources: impl IntoIterator<Item = impl Into<KnowledgeSource>>) -> Self {
                for source in sources {
                    self = self.knowledge_source(source);
                }
                self
            }

            /// How knowledge is searched.
            pub fn knowledge_config(mut self, config: KnowledgeConfig) -> Self {
                self.faults.0.extend(config.1.0);
                self.$($spec).+.knowledge.knowledge_config = config.0;
                self
            }

            /// A model that adds search by meaning to knowledge, memory and `tool_search`.
            #[track_caller]
            pub fn embedder(mut self, embedder: impl Into<Llm>) -> Self {
                self.$($spec).+.knowledge.embedder = Some(embedder.into().declare(&mut self.faults));
                self
            }

            /// Remembers answers and facts from run to run. False takes one agent out of its crew's memory.
            #[track_caller]
            pub fn memory(mut self, memory: impl Into<Memory>) -> Self {
                let Memory(memory, faults) = memory.into();
                self.faults.0.extend(faults.0);
                self.$($spec).+.knowledge.memory = Some(Located::here(memory));
                self
            }

            /// Adds skills: each is a skill's folder, a folder of those, or the text of a SKILL.md.
            #[track_caller]
            pub fn skills(mut self, skills: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
                for skill in skills {
                    let skill = Located::here(skill.as_ref().to_string_lossy().trim().to_owned());
                    self.$($spec).+.knowledge.skills.push(skill);
                }
                self
            }
        }
    };
}

knowledge_settings!(CrewBuilder, spec);
knowledge_settings!(Agent, spec.value);

impl Task {
    /// Attaches documents and images from within the crew's folder. A path may hold `{placeholders}`.
    #[track_caller]
    pub fn input_files(mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        for path in paths {
            let file = InputFile { name: None, path: path.as_ref().display().to_string() };
            self.spec.value.input_files.push(Located::here(file));
        }
        self
    }
}
