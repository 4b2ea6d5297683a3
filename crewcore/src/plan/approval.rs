//! The `when` of `require_approval`: an expression over a call's arguments. Any doubt about it asks a person.

use lazy_regex::regex;
use minijinja::value::{Serde, ValueKind};
use serde_json::Value;

use super::condition::{self, copes_with_undefined, jinja, paths};
use crate::base::json;
use crate::base::problem::{Located, Problem};
use crate::base::text::{excerpt, quoted};
use crate::spec::ApprovalRule;
use crate::values::tools::ToolDefinition;

pub(super) fn check(rule: &Located<ApprovalRule>) -> Option<Problem> {
    let fault = condition::syntax_fault(&rule.when)?;
    let fix = "write an expression over the call's arguments, such as amount > 100";
    Some(rule.place.error(format!("the `when` of `require_approval` {fault}"), fix))
}

/// Whether a call waits for a person. `parameters` is the tool's schema, for its defaults.
pub fn is_needed(when: &str, arguments: &Value, parameters: &Value) -> bool {
    evaluate(when, &as_the_tool_sees(arguments, parameters)).unwrap_or(true)
}

fn as_the_tool_sees(arguments: &Value, parameters: &Value) -> Value {
    let properties = parameters["properties"].as_object().into_iter().flatten();
    let defaults = properties.filter_map(|(name, schema)| Some((name, schema.get("default")?)));
    let all = defaults.chain(arguments.as_object().into_iter().flatten());
    json::rounded(&all.map(|(name, value)| (name.clone(), value.clone())).collect())
}

fn evaluate(when: &str, arguments: &Value) -> Option<bool> {
    let value_of = |path: &String| path.split('.').try_fold(arguments, |value, key| value.get(key));
    let named: Vec<_> = paths(when).ok()?.iter().map(value_of).collect();
    if named.contains(&None) && !copes_with_undefined(when) {
        return None;
    }
    // Jinja puts any two values in some order, so `"5 million" < 100` would be an answer, and a wrong one.
    let orders_values = when.contains(['<', '>']);
    if (orders_values && named.into_iter().flatten().any(has_no_clear_order)) || compares_unlike_types(when, arguments)
    {
        return None;
    }
    let value = value_of_expression(when, arguments)?;
    (![ValueKind::Undefined, ValueKind::None].contains(&value.kind())).then(|| value.is_true())
}

fn value_of_expression(expression: &str, arguments: &Value) -> Option<minijinja::Value> {
    jinja().compile_expression(expression).ok()?.eval(Serde(arguments)).ok()
}

/// Whether it is, or holds, a null or a number in quotes.
fn has_no_clear_order(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().parse::<f64>().is_ok(),
        Value::Array(items) => items.iter().any(has_no_clear_order),
        Value::Object(fields) => fields.values().any(has_no_clear_order),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Whether a value is compared with a literal of another type, as a number is in `amount > "100"`.
fn compares_unlike_types(when: &str, arguments: &Value) -> bool {
    let comparison = regex!(
        r#"(?x-u)
        (?<before>[A-Za-z_][\w.\[\]'"]*) \s* (?:[<>=!]=|[<>]) \s* (?<start>-?[0-9]|['"])
        | (?<end>[0-9'"]) \s* (?:[<>=!]=|[<>]) \s* (?<after>[A-Za-z_][\w.\[\]'"]*)"#
    );
    comparison.captures_iter(when).any(|found| {
        let either = |first, second| found.name(first).or(found.name(second)).map_or("", |part| part.as_str());
        let is_text = either("start", "end").contains(['\'', '"']);
        let alike: &[_] = if is_text { &[ValueKind::String, ValueKind::None] } else { &[ValueKind::Number] };
        let kind = value_of_expression(either("before", "after"), arguments).map(|value| value.kind());
        kind.is_some_and(|kind| kind != ValueKind::Undefined && !alike.contains(&kind))
    })
}

/// A warning if `when` names what is no argument of `tool`.
pub(super) fn doubt(when: &str, tool: &ToolDefinition) -> Option<String> {
    let properties = tool.parameters()["properties"].as_object().filter(|_| !copes_with_undefined(when))?;
    let paths = paths(when).ok()?;
    let stranger =
        paths.iter().filter_map(|path| path.split('.').next()).find(|name| !properties.contains_key(*name))?;
    Some(format!(
        "for `require_approval`, `{}` has no argument `{stranger}`, so each of its calls waits for a person; it has {}",
        excerpt(tool.name(), 80),
        if properties.is_empty() { "none".to_owned() } else { excerpt(&quoted(properties.keys()), 300) }
    ))
}
