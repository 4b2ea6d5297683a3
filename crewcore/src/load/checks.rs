//! Guardrails, conditions, reviews and approvals.

use super::fields::Fields;
use super::node::{Node, Shape};
use super::task::trimmed;
use super::values::{FromNode, flag, scalar};
use super::wrapped::command;
use crate::base::problem::{Located, Problem};
use crate::spec::{
    ApprovalEntry, ApprovalRule, Code, CommandCheck, Condition, Endpoint, Guardrail, OnReject, ReviewSpec,
};

impl FromNode for Guardrail {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if !matches!(node.shape, Shape::Map(_)) {
            return String::from_node(key, node, problems).map(|text| Code::unbound(text.trim()));
        }
        let mut fields = Fields::of("a guardrail", key, node, problems)?;
        let endpoint = Endpoint { env: fields.or_default("env"), ..command(&mut fields) };
        let check = CommandCheck { endpoint, call_timeout: fields.either("call_timeout", "timeout") };
        fields.finish(&[]);
        Some(check.into_guardrail())
    }
}

impl FromNode for Condition {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        String::from_node(key, node, problems).map(|text| Code::unbound(text.trim()))
    }
}

impl FromNode for ReviewSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if let Some(agent) = node.text() {
            return Some(Self { agent: agent.trim().to_owned(), ..Self::default() });
        }
        let mut fields = Fields::of("a review", key, node, problems)?;
        let review = Self {
            agent: trimmed(fields.required("agent")).value,
            max_rounds: fields.optional("max_rounds"),
            on_reject: fields.or_default("on_reject"),
        };
        fields.finish(&[]);
        Some(review)
    }
}

#[doc(hidden)]
impl FromNode for OnReject {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "`fail` or `accept`", |text| match text.to_lowercase().as_str() {
            "accept" => Some(Self::Accept),
            "fail" => Some(Self::Fail),
            _ => None,
        })
    }
}

impl FromNode for ApprovalEntry {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if !matches!(node.shape, Shape::Map(_)) {
            return String::from_node(key, node, problems).map(Self::Always);
        }
        let mut fields = Fields::of("an entry of `require_approval`", key, node, problems)?;
        let tool = fields.optional("tool").map_or_else(|| "*".to_owned(), |tool| trimmed(tool).value);
        let when = fields.optional("when").map(|when| trimmed(when).value);
        fields.finish(&[]);
        Some(match when {
            Some(when) => Self::When(ApprovalRule { tool, when }),
            None => Self::Always(tool),
        })
    }
}

/// The entries of `require_approval`: the tools that always wait, where true stands for all, and the rules.
pub(super) fn approvals(fields: &mut Fields<'_>) -> (Vec<String>, Vec<Located<ApprovalRule>>) {
    let entries: Vec<Located<ApprovalEntry>> = fields.or_default("require_approval");
    let is_alone = entries.len() == 1;
    let mut names = Vec::new();
    let mut rules = Vec::new();
    for Located { value, place } in entries {
        match value {
            ApprovalEntry::When(value) => rules.push(Located { value, place }),
            ApprovalEntry::Always(name) => match flag(&name).filter(|_| is_alone) {
                Some(is_all) => names.extend(is_all.then(|| "*".to_owned())),
                None => names.push(name),
            },
        }
    }
    (names, rules)
}
