//! The keys of knowledge, memory, skills and input files, in our short forms and in CrewAI's.

use super::embedder::Embedder;
use super::fields::Fields;
use super::node::{Node, Shape};
use super::task::trimmed;
use super::values::{FromNode, scalar};
use crate::base::problem::{Located, Problem, ProblemKind, with_kind};
use crate::base::text::suggest;
use crate::spec::{InputFile, KnowledgeConfig, KnowledgeSource, KnowledgeSpec, LlmSpec, MemorySpec, SourceContent};

const SOURCE_TYPES: [&str; 7] = ["string", "text_file", "pdf", "csv", "excel", "json", "docling"];

/// CrewAI's ranking and its model calls have no counterpart here.
#[rustfmt::skip]
const MEMORY_TUNING: [&str; 13] = [
    "semantic_weight", "recency_weight", "importance_weight", "recency_half_life_days", "consolidation_threshold",
    "consolidation_limit", "default_importance", "confidence_threshold_high", "confidence_threshold_low",
    "complex_query_threshold", "exploration_budget", "query_analysis_threshold", "categories",
];

/// Marks the errors that `read` finds, so that they stop no run which began before these keys had an effect.
fn marked<T>(fields: &mut Fields<'_>, read: impl FnOnce(&mut Fields<'_>) -> T) -> T {
    let before = fields.problems.len();
    let value = read(fields);
    for problem in fields.problems[before..].iter_mut().filter(|problem| problem.is_error()) {
        *problem = with_kind(problem.clone(), ProblemKind::Knowledge);
    }
    value
}

pub(super) fn read(fields: &mut Fields<'_>) -> KnowledgeSpec {
    marked(fields, |fields| {
        let own = KnowledgeSpec {
            knowledge_sources: sources(fields, "knowledge_sources"),
            knowledge_config: fields.or_default("knowledge_config"),
            embedder: embedder(fields),
            memory: fields.optional("memory"),
            skills: fields.or_default::<Vec<_>>("skills").into_iter().map(trimmed).collect(),
        };
        own.over(&fields.or_default("knowledge"))
    })
}

fn sources(fields: &mut Fields<'_>, key: &'static str) -> Vec<Located<KnowledgeSource>> {
    fields.or_default::<Vec<Sources>>(key).into_iter().flat_map(|sources| sources.0).collect()
}

fn embedder(fields: &mut Fields<'_>) -> Option<Located<LlmSpec>> {
    fields.optional::<Located<Embedder>>("embedder").map(|Located { value, place }| Located { value: value.0, place })
}

/// CrewAI's `Knowledge`, or what `knowledge_sources` takes.
impl FromNode for KnowledgeSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if node.get("sources").is_none() {
            let all = Vec::<Sources>::from_node(key, node, problems)?;
            return Some(Self { knowledge_sources: all.into_iter().flat_map(|it| it.0).collect(), ..Self::default() });
        }
        let mut fields = Fields::of("`knowledge`", key, node, problems)?;
        let knowledge_sources = sources(&mut fields, "sources");
        let knowledge = Self { knowledge_sources, embedder: embedder(&mut fields), ..Self::default() };
        fields.finish(&["collection_name", "storage"]);
        Some(knowledge)
    }
}

/// One entry of `knowledge_sources`, which may name several files.
struct Sources(Vec<Located<KnowledgeSource>>);

impl FromNode for Sources {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let at = |place: Located<String>| Located { value: KnowledgeSource::at(&place), place: place.place };
        if !matches!(node.shape, Shape::Map(_)) {
            return Located::from_node(key, node, problems).map(|place| Self(vec![at(place)]));
        }
        let mut fields = Fields::of("a knowledge source", key, node, problems)?;
        // A file's kind is known from the file.
        if let Some(kind) = fields.optional::<Located<String>>("source_type")
            && !SOURCE_TYPES.contains(&kind.trim().to_lowercase().as_str())
        {
            let fault = format!("`source_type` cannot be `{}`", kind.value);
            fields.problems.push(kind.place.error(fault, suggest(&kind, SOURCE_TYPES, "remove it")));
        }
        let paths = ["file_paths", "file_path"].map(|key| fields.or_default::<Vec<_>>(key)).concat();
        let text = fields
            .optional("content")
            .map(|Located { value, place }| Located { value: KnowledgeSource::of(SourceContent::Text(value)), place });
        let mut sources: Vec<_> = paths.into_iter().map(at).chain(text).collect();
        if sources.is_empty() {
            fields.problems.push(node.place.error("a knowledge source names nothing", "add `file_paths` or `content`"));
        }
        let (size, overlap) = (fields.optional("chunk_size"), fields.or_default("chunk_overlap"));
        for Located { value: source, .. } in &mut sources {
            (source.chunk_size, source.chunk_overlap) = (size, overlap);
        }
        fields.finish(&["metadata", "collection_name", "storage"]);
        Some(Self(sources))
    }
}

impl FromNode for KnowledgeConfig {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("`knowledge_config`", key, node, problems)?;
        let config = Self {
            results_limit: fields.optional("results_limit"),
            max_chars: fields.optional("max_chars"),
            score_threshold: fields.node("score_threshold").filter(|node| node.text().is_some()).and_then(|node| {
                let share = |text: &str| text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
                scalar("score_threshold", node, fields.problems, "a number from 0 to 1", share)
            }),
            language: fields.optional("language").map(trimmed),
        };
        fields.finish(&[]);
        Some(config)
    }
}

impl FromNode for MemorySpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if !matches!(node.shape, Shape::Map(_)) {
            return bool::from_node(key, node, problems).map(|is_on| Self { is_off: !is_on, ..Self::default() });
        }
        let mut fields = Fields::of("`memory`", key, node, problems)?;
        let scopes: Vec<String> = fields.one_of(&["scope", "root_scope", "root_path", "scopes"]).unwrap_or_default();
        if scopes.len() > 1 {
            let fault = "`memory` names several scopes, and one scope never sees another's";
            fields.problems.push(node.place.error(fault, "name one, and put it in quotes if it starts with a brace"));
        }
        // CrewAI's view of some scopes only reads, unless it is told otherwise.
        let is_a_view = node.get("scopes").is_some();
        let is_a_backend = |name: &str| ["lancedb", "qdrant-edge"].contains(&name.trim());
        let storage = fields.optional::<String>("storage");
        if storage.as_deref().is_some_and(is_a_backend) {
            fields.warn_of("storage", "names a store of CrewAI's, so memory is kept in .crew/memory.db", "remove it");
        }
        let memory = Self {
            is_off: false,
            scope: scopes.into_iter().next(),
            extract: fields.optional("extract"),
            read_only: fields.optional("read_only").or(is_a_view.then_some(true)),
            storage: storage.filter(|storage| !is_a_backend(storage)).map(Into::into),
            embedder: embedder(&mut fields),
        };
        fields.node("memory_kind");
        fields.warn_of("llm", "has no effect: memory asks no model of its own", "remove it, or set `extract: true`");
        for key in MEMORY_TUNING.into_iter().filter(|key| node.get(key).is_some()) {
            fields.warn_of(key, "has no effect: records are ranked by relevance, and then by date", "remove it");
        }
        fields.finish(&[]);
        Some(memory)
    }
}

pub(super) fn input_files(fields: &mut Fields<'_>) -> Vec<Located<InputFile>> {
    marked(fields, |fields| {
        let Some(node) = fields.node("input_files").filter(|node| !matches!(node.shape, Shape::Null)) else {
            return Vec::new();
        };
        let named = node.entries().iter().map(|(name, file)| (Some(name.value.clone()), file));
        let listed = node.items().iter().filter(|_| !matches!(node.shape, Shape::Map(_))).map(|file| (None, file));
        let read = |(name, file): (Option<String>, &Node)| {
            let path = file.get("source").or(file.get("path")).unwrap_or(file);
            let Located { value: path, place } = trimmed(Located::from_node("input_files", path, fields.problems)?);
            Some(Located { value: InputFile { name, path }, place })
        };
        named.chain(listed).filter_map(read).collect()
    })
}
