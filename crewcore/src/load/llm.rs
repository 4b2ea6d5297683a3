use super::fields::Fields;
use super::node::{Node, Shape};
use super::values::{FromNode, scalar};
use crate::base::problem::Problem;
use crate::spec::{Api, LlmSpec, Price};

#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "frequency_penalty", "logit_bias", "logprobs", "n", "presence_penalty", "response_format", "seed", "stop",
    "thinking", "top_k", "top_logprobs",
];

impl FromNode for LlmSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if let Some(model) = node.text() {
            return Some(Self::named(model.trim()));
        }
        let mut fields = Fields::of("a model", key, node, problems)?;
        let model: Option<String> = fields.one_of(&["model", "model_name", "deployment_name"]);
        let llm = Self {
            model: model.unwrap_or_default().trim().to_owned(),
            provider: fields.optional("provider"),
            base_url: fields.either("base_url", "api_base"),
            api_key: fields.optional("api_key"),
            api_version: fields.optional("api_version"),
            region: fields.one_of(&["region", "region_name", "location"]),
            project: fields.optional("project"),
            api: fields.optional("api"),
            reasoning_effort: fields.optional("reasoning_effort"),
            stream: fields.optional("stream"),
            extra_body: fields.or_default("extra_body"),
            temperature: fields.optional("temperature"),
            top_p: fields.optional("top_p"),
            max_tokens: fields.either("max_tokens", "max_completion_tokens"),
            timeout: fields.optional("timeout"),
            max_retries: fields.optional("max_retries"),
            vision: fields.optional("vision"),
            context_window: fields.either("context_window", "num_ctx"),
            price: fields.optional("price"),
            fallback: fields.or_default("fallback"),
            headers: fields.or_default("headers"),
            code: None,
        };
        fields.finish(UNSUPPORTED);
        Some(llm)
    }
}

#[doc(hidden)]
impl FromNode for Api {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "`responses` or `completions`", |text| {
            match text.to_lowercase().replace(['-', '_', ' ', '/'], "").as_str() {
                "responses" => Some(Self::Responses),
                "completions" | "chatcompletions" | "chat" => Some(Self::Completions),
                _ => None,
            }
        })
    }
}

impl FromNode for Price {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("a price", key, node, problems)?;
        let [input, output] = ["input", "output"].map(|key| {
            if fields.node(key).is_none_or(|price| matches!(price.shape, Shape::Null)) {
                fields.problems.push(node.place.error(format!("a price needs `{key}`"), format!("add `{key}: …`")));
            }
            fields.or_default(key)
        });
        let price = Self {
            input,
            output,
            cached_input: fields.optional("cached_input"),
            cache_write: fields.optional("cache_write"),
        };
        fields.finish(&[]);
        Some(price)
    }
}
