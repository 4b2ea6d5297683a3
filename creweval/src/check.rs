//! What a case may expect, and how that is written.

use std::fmt;

use crewcore::base::json::to_text;
use crewcore::base::problem::{Located, Problem};
use crewcore::base::text::{excerpt, suggest};
use crewcore::load::{Fields, FromNode, Node, Shape, entries, scalar};
use crewcore::plan::condition;
use crewcore::spec::{CommandCheck, Guardrail};
use crewcore::values::output::Status;
use lazy_regex::Regex;
use serde_json::{Value, json};

#[rustfmt::skip]
pub const KEYS: [&str; 15] = [
    "contains", "not_contains", "equals", "not_equals", "matches", "check", "tool_called", "tool_not_called",
    "retrieved", "command", "judge", "status", "max_requests", "max_total_tokens", "max_cost",
];

#[derive(Clone)]
pub enum Check {
    Contains(String),
    NotContains(String),
    Equals(Value),
    NotEquals(Value),
    Matches(Regex),
    /// A field of a typed answer, by a name that need only be like its own, and the text of its value.
    Field(String, String),
    Expression(String),
    ToolCalled(Call),
    ToolNotCalled(String),
    Retrieved(String),
    Command(Box<CommandCheck>),
    Judge(String),
    Status(Status),
    MaxRequests(u32),
    MaxTotalTokens(u32),
    MaxCost(f64),
}

#[derive(Clone)]
pub struct Call {
    pub tool: String,
    /// Those that it must have, beside any others.
    pub arguments: Value,
    /// Unset, once or more.
    pub times: Option<u32>,
}

/// The checks of one item of `expect`, which may have several keys.
pub(crate) fn read(item: &Node, problems: &mut Vec<Problem>) -> Vec<Located<Check>> {
    if item.text().is_some() {
        problems.push(item.place.error("a check needs a kind", "write one such as `contains: 30 days`"));
        return Vec::new();
    }
    let written = entries("expect", item, problems).unwrap_or_default();
    written.iter().flat_map(|(key, node)| of_key(key, node, problems)).collect()
}

/// A list stands for one check for each of its items, unless the list is the value itself.
pub fn of_key(key: &Located<String>, node: &Node, problems: &mut Vec<Problem>) -> Vec<Located<Check>> {
    let kind = key.trim().to_lowercase();
    if !KEYS.contains(&kind.as_str()) {
        problems
            .push(key.place.error(format!("`{}` is not a kind of check", key.value), suggest(key, KEYS, "remove it")));
        return Vec::new();
    }
    let is_one_value = ["equals", "not_equals", "command"].contains(&kind.as_str());
    let items = if is_one_value { std::slice::from_ref(node) } else { node.items() };
    // Every answer contains empty text.
    let is_blank = |item: &Node| matches!(item.shape, Shape::Null) || (item.text() == Some("") && !is_one_value);
    if items.is_empty() || items.iter().any(is_blank) {
        problems.push(key.place.error(format!("`{kind}` has no value"), "give it one, or remove it"));
        return Vec::new();
    }
    let located = |item: &Node| Some(Located { value: one(&kind, item, problems)?, place: item.place.clone() });
    items.iter().filter_map(located).collect()
}

fn one(kind: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Check> {
    let mut text = || String::from_node(kind, node, problems);
    let whole = || node.text().map_or_else(|| node.to_data(), Value::from);
    Some(match kind {
        "contains" => Check::Contains(text()?),
        "not_contains" => Check::NotContains(text()?),
        "equals" => Check::Equals(whole()),
        "not_equals" => Check::NotEquals(whole()),
        "matches" => Check::Matches(pattern(&text()?, node, problems)?),
        "check" => Check::Expression(expression(text()?.trim(), node, problems)?),
        "tool_called" => Check::ToolCalled(Call::from_node(kind, node, problems)?),
        "tool_not_called" => Check::ToolNotCalled(text()?.trim().to_owned()),
        "retrieved" => Check::Retrieved(text()?.trim().to_owned()),
        "judge" => Check::Judge(text()?.trim().to_owned()),
        "command" => Check::Command(Box::new(command(node, problems)?)),
        "status" => Check::Status(scalar(kind, node, problems, "`completed`, `paused` or `failed`", status)?),
        "max_requests" => Check::MaxRequests(u32::from_node(kind, node, problems)?),
        "max_total_tokens" => Check::MaxTotalTokens(u32::from_node(kind, node, problems)?),
        _ => Check::MaxCost(f64::from_node(kind, node, problems)?),
    })
}

fn pattern(text: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Regex> {
    let refuse = |error: lazy_regex::regex::Error| {
        let reason = error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
        let fix = "put a backslash before a sign that is meant as it stands, or use `contains`";
        problems.push(node.place.error(format!("`matches` is no regular expression: {reason}"), fix));
    };
    Regex::new(text).map_err(refuse).ok()
}

fn expression(text: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<String> {
    let Some(fault) = condition::syntax_fault(text) else { return Some(text.to_owned()) };
    problems.push(node.place.error(format!("`check` {fault}"), "write an expression such as json.total == 12"));
    None
}

/// It is written as a guardrail's is.
fn command(node: &Node, problems: &mut Vec<Problem>) -> Option<CommandCheck> {
    let key = Located { value: "command".to_owned(), place: node.place.clone() };
    let wrapped = Node { place: node.place.clone(), shape: Shape::Map(vec![(key, node.clone())]) };
    let settings = if matches!(node.shape, Shape::Map(_)) { node } else { &wrapped };
    Guardrail::from_node("command", settings, problems)?.command().cloned()
}

fn status(text: &str) -> Option<Status> {
    let status = serde_json::from_value(text.to_lowercase().into()).ok()?;
    matches!(status, Status::Completed | Status::Paused | Status::Failed).then_some(status)
}

impl FromNode for Call {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if let Some(tool) = node.text() {
            return Some(Self { tool: tool.trim().to_owned(), arguments: Value::Null, times: None });
        }
        let mut fields = Fields::of("`tool_called`", key, node, problems)?;
        let tool = fields.either::<String>("tool", "name");
        let arguments = fields.node("arguments").filter(|node| entries("arguments", node, fields.problems).is_some());
        let (arguments, times) = (arguments.map(Node::to_data).unwrap_or_default(), fields.optional("times"));
        fields.finish(&[]);
        problems.extend(tool.is_none().then(|| node.place.error("`tool_called` needs `tool`", "add `tool: …`")));
        Some(Self { tool: tool?.trim().to_owned(), arguments, times })
    }
}

impl Check {
    /// As it would be written, without any of it left out.
    pub fn written(&self) -> (&str, Value) {
        match self {
            Self::Contains(text) => ("contains", json!(text)),
            Self::NotContains(text) => ("not_contains", json!(text)),
            Self::Equals(value) => ("equals", value.clone()),
            Self::NotEquals(value) => ("not_equals", value.clone()),
            Self::Matches(pattern) => ("matches", json!(pattern.as_str())),
            Self::Field(name, text) => (name, json!(text)),
            Self::Expression(text) => ("check", json!(text)),
            Self::ToolCalled(Call { tool, arguments: Value::Null, times: None }) => ("tool_called", json!(tool)),
            Self::ToolCalled(Call { tool, arguments, times }) => {
                let parts = [("tool", json!(tool)), ("arguments", arguments.clone()), ("times", json!(times))];
                ("tool_called", parts.into_iter().filter(|(_, part)| !part.is_null()).collect())
            }
            Self::ToolNotCalled(tool) => ("tool_not_called", json!(tool)),
            Self::Retrieved(source) => ("retrieved", json!(source)),
            Self::Command(command) => ("command", json!(command.endpoint.to_string())),
            Self::Judge(rule) => ("judge", json!(rule)),
            Self::Status(status) => ("status", json!(status)),
            Self::MaxRequests(limit) => ("max_requests", json!(limit)),
            Self::MaxTotalTokens(limit) => ("max_total_tokens", json!(limit)),
            Self::MaxCost(limit) => ("max_cost", json!(limit)),
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, value) = self.written();
        write!(f, "`{key}: {}`", excerpt(&value.as_str().map_or_else(|| to_text(&value), str::to_owned), 120))
    }
}
