//! `embedder`: a model as `llm` takes one, or CrewAI's map of a `provider` and its `config`.

use super::fields::Fields;
use super::node::{Node, Shape};
use super::values::FromNode;
use crate::base::problem::Problem;
use crate::spec::LlmSpec;

const MINI_LM: &str = "all-MiniLM-L6-v2";

/// CrewAI's name for a provider, ours, and the model that is meant if none is named.
const PROVIDERS: [(&str, &str, &str); 9] = [
    ("openai", "openai", "text-embedding-ada-002"),
    ("azure", "azure", "text-embedding-ada-002"),
    ("google", "gemini", "gemini-embedding-001"),
    ("google-generativeai", "gemini", "gemini-embedding-001"),
    ("google-vertex", "vertex_ai", "gemini-embedding-001"),
    ("ollama", "ollama", ""),
    ("onnx", "local", MINI_LM),
    ("sentence-transformer", "local", MINI_LM),
    ("huggingface", "local", MINI_LM),
];

pub(super) struct Embedder(pub LlmSpec);

impl FromNode for Embedder {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if node.get("provider").is_none() || node.get("model").is_some() {
            return LlmSpec::from_node(key, node, problems).map(Self);
        }
        let mut fields = Fields::of("an embedder", key, node, problems)?;
        let given = fields.required("provider").trim().to_lowercase();
        let empty = Node { place: node.place.clone(), shape: Shape::Null };
        let config = &fields.node("config").cloned().unwrap_or(empty);
        fields.finish(&[]);
        let known = PROVIDERS.iter().find(|(name, ..)| *name == given);
        let (provider, default) = known.map_or((given.as_str(), ""), |(_, provider, default)| (provider, default));

        let mut fields = Fields::of("an embedder's `config`", "config", config, problems)?;
        let deployment: Option<String> = fields.optional("deployment_id");
        let model = deployment.or(fields.either("model_name", "model")).unwrap_or_else(|| default.to_owned());
        let owner = if provider == "local" && !model.contains('/') { "sentence-transformers/" } else { "" };
        let url: Option<String> = fields.one_of(&["api_base", "url", "base_url"]);
        let dimensions: Option<u32> = fields.either("dimensions", "output_dimensionality");
        let llm = LlmSpec {
            model: format!("{provider}/{owner}{}", model.trim()),
            base_url: url.map(|url| url.trim().trim_end_matches('/').trim_end_matches("/embeddings").into()),
            api_key: fields.optional("api_key"),
            api_version: fields.optional("api_version"),
            project: fields.optional("project_id"),
            region: fields.either("location", "region"),
            headers: fields.or_default("default_headers"),
            extra_body: dimensions.map(|count| ("dimensions".to_owned(), count.into())).into_iter().collect(),
            ..LlmSpec::default()
        };
        fields.finish_leniently();
        Some(Self(llm))
    }
}
