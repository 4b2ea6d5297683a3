//! A flow's `conversational`.

use crewcore::base::problem::Problem;
use crewcore::load::{Fields, FromNode, Node, entries};

use super::given;
use crate::spec::{ConversationalSpec, RouterSpec};

impl FromNode for ConversationalSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if node.text().is_some() {
            return bool::from_node(key, node, problems).map(|_| Self::default());
        }
        let mut fields = Fields::of("`conversational`", key, node, problems)?;
        fields.optional::<bool>("enabled");
        let router =
            given(&mut fields, "router").and_then(|node| RouterSpec::from_node("router", node, fields.problems));
        let chat = Self { llm: fields.optional("llm"), system_prompt: fields.optional("system_prompt"), router };
        fields.finish_leniently();
        Some(chat)
    }
}

impl FromNode for RouterSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("a conversation's `router`", key, node, problems)?;
        let trimmed = |label: String| label.trim().to_owned();
        let described = given(&mut fields, "route_descriptions");
        let described =
            described.and_then(|map| entries("route_descriptions", map, fields.problems)).unwrap_or_default();
        let route_descriptions = described
            .iter()
            .filter_map(|(route, text)| Some((route.value.clone(), String::from_node(route, text, fields.problems)?)))
            .collect();
        // There is always a model here, so the intent for a flow without one only stands in for the other.
        let [fallback, default] = ["fallback_intent", "default_intent"].map(|key| fields.optional(key).map(trimmed));
        let router = Self {
            llm: fields.optional("llm"),
            prompt: fields.optional("prompt"),
            routes: fields.or_default::<Vec<_>>("routes").into_iter().map(trimmed).collect(),
            route_descriptions,
            fallback_intent: fallback.or(default),
        };
        fields.finish_leniently();
        Some(router)
    }
}
