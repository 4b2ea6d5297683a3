//! A method: when it runs, and what becomes of its output.

use crewcore::base::problem::{Located, Place, Problem};
use crewcore::load::{Fields, FromNode, Node, Shape, entries, flag};

use super::{action, given, needed, persistence, warn_of_those_set};
use crate::expression::Template;
use crate::spec::{Action, FeedbackSpec, MethodSpec, Retry, Start, Trigger};

pub(super) fn read(name: &str, node: &Node, persist: &mut Option<Place>, problems: &mut Vec<Problem>) -> MethodSpec {
    let mut method = MethodSpec::new(Located { value: Action::Unreadable, place: node.place.clone() });
    let Some(mut fields) = Fields::of("a method", name, node, problems) else { return method };
    if let Some(action) = needed(&mut fields, "do", "a method", &node.place) {
        method.action = action::read(name, action, fields.problems);
    }
    method.description = fields.optional("description");
    method.start = fields.optional("start").unwrap_or(Start::No);
    method.listen = fields.optional("listen");
    method.router = fields.or_default("router");
    method.emit = fields.optional("emit").map(trimmed).filter(|labels| !labels.is_empty());
    method.human_feedback = fields.optional("human_feedback");
    method.timeout = fields.optional("timeout");
    method.retry = fields.or_default("retry");
    method.on_error = fields.optional::<String>("on_error").map(|label| label.trim().to_owned());
    let changes = fields.node("set").and_then(|set| entries("set", set, fields.problems));
    for (field, template) in changes.unwrap_or_default() {
        let value = Template::of_node(template, fields.problems);
        method.set.insert(field.value.clone(), Located { value, place: field.place.clone() });
    }
    *persist = persistence(&mut fields).or(persist.take());
    fields.finish(&[]);
    method
}

fn trimmed(labels: Vec<String>) -> Vec<String> {
    labels.iter().map(|label| label.trim().to_owned()).collect()
}

impl FromNode for Start {
    /// `yes` in quotes is a label, and without them it is true.
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let is_a_flag = |text: &&str| node.to_data().is_boolean() || ["true", "false"].contains(text);
        match node.text().filter(is_a_flag).and_then(flag) {
            Some(true) => Some(Self::Always),
            Some(false) => Some(Self::No),
            None => Trigger::from_node(key, node, problems).map(Self::When),
        }
    }
}

impl FromNode for Trigger {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let (fault, fix) = match (&node.shape, node.entries()) {
            (Shape::Scalar { text, .. }, _) => {
                return Some(Self::Event(Located { value: text.trim().to_owned(), place: node.place.clone() }));
            }
            (_, [(operator, parts)]) if ["and", "or"].contains(&operator.to_lowercase().as_str()) => {
                let read: Vec<_> = parts.items().iter().map(|part| Self::from_node(key, part, problems)).collect();
                match read.into_iter().collect::<Option<Vec<_>>>()? {
                    none if none.is_empty() => {
                        (format!("`{}` has nothing to wait for", operator.value), "list its events")
                    }
                    parts if operator.eq_ignore_ascii_case("and") => return Some(Self::And(parts)),
                    parts => return Some(Self::Or(parts)),
                }
            }
            (Shape::List(_), _) => {
                (format!("`{key}` cannot be a bare list"), "write {or: […]} to wait for any, or {and: […]} for all")
            }
            _ => (format!("`{key}` is no condition"), "write a name, or a map with the one key `and` or `or`"),
        };
        problems.push(node.place.error(fault, fix));
        None
    }
}

impl FromNode for Retry {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if node.text().is_some() {
            return Some(Self { times: u32::from_node(key, node, problems)?, wait: None });
        }
        let mut fields = Fields::of("`retry`", key, node, problems)?;
        needed(&mut fields, "times", "`retry`", &node.place);
        let waits = given(&mut fields, "wait").is_some_and(|wait| wait.to_data().as_f64() != Some(0.0));
        let retry = Self { times: fields.or_default("times"), wait: waits.then(|| fields.optional("wait")).flatten() };
        fields.finish(&[]);
        Some(retry)
    }
}

impl FromNode for FeedbackSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("`human_feedback`", key, node, problems)?;
        let metadata = fields.node("metadata").and_then(|map| entries("metadata", map, fields.problems));
        let feedback = Self {
            message: fields.required("message").trim().to_owned(),
            emit: trimmed(fields.or_default("emit")),
            default_outcome: fields.optional::<String>("default_outcome").map(|label| label.trim().to_owned()),
            llm: fields.optional("llm"),
            metadata: metadata.into_iter().flatten().map(|(name, node)| (name.value.clone(), node.to_data())).collect(),
        };
        let provider =
            ("provider", "answer at the terminal or with `crew resume`, or give the flow a `Person` in Rust");
        let learning = ["learn", "learn_source", "learn_strict"].map(|key| (key, "remove it"));
        warn_of_those_set(&mut fields, &[&[provider], &learning[..]].concat());
        fields.finish(&[]);
        Some(feedback)
    }
}
