//! Whether a run meets the checks that need nothing but its output.

use std::collections::BTreeSet;

use crewcore::base::embedded_json::json_in;
use crewcore::base::json::{self, to_text};
use crewcore::base::text::{comparable, excerpt, quoted};
use crewcore::load::flag;
use crewcore::plan::condition::holds_after;
use crewcore::spec::NameLists;
use crewcore::values::output::{CrewOutput, ToolCallRecord};
use crewcore::values::verdict::Verdict;
use serde_json::{Map, Value, json};

use crate::check::{Call, Check};

/// A run that has ended.
pub struct Finished<'a> {
    pub inputs: &'a Map<String, Value>,
    pub output: &'a CrewOutput,
    /// The names of the crew's servers and toolsets, which stand before those of their tools.
    pub prefixes: &'a BTreeSet<String>,
}

impl Finished<'_> {
    /// `None` for a check that only a command or a judge can settle.
    pub fn mark(&self, check: &Check) -> Option<Verdict> {
        let CrewOutput { raw, usage, .. } = self.output;
        let unless = |holds: bool, reason: &str| if holds { Ok(()) } else { Err(reason.to_owned()) };
        let outcome = match check {
            Check::Command(_) | Check::Judge(_) => return None,
            Check::Contains(text) => unless(raw.contains(text), "the answer lacks it"),
            Check::NotContains(text) => unless(!raw.contains(text), "the answer has it"),
            Check::Equals(expected) => unless(self.is_answer(expected), "the answer differs"),
            Check::NotEquals(unwanted) => unless(!self.is_answer(unwanted), "that is the answer"),
            Check::Matches(pattern) => unless(pattern.is_match(raw), "nothing in the answer matches"),
            Check::Field(name, expected) => self.has_field(name, expected),
            Check::Expression(text) => {
                holds_after(text, self.inputs, self.output).and_then(|it| unless(it, "it is false"))
            }
            Check::ToolCalled(call) => self.has_called(call),
            Check::ToolNotCalled(tool) => match self.calls().find(|call| self.is_named(tool, &call.name)) {
                Some(call) => Err(format!("it was called with {}", excerpt(&to_text(&call.arguments), 200))),
                None => Ok(()),
            },
            Check::Retrieved(source) => self.has_retrieved(source),
            Check::Status(status) => {
                unless(self.output.status == *status, &format!("it is {}", json!(self.output.status)))
            }
            Check::MaxRequests(limit) => {
                unless(usage.requests <= u64::from(*limit), &format!("it made {}", usage.requests))
            }
            Check::MaxTotalTokens(limit) => {
                unless(usage.total_tokens <= u64::from(*limit), &format!("it used {}", usage.total_tokens))
            }
            Check::MaxCost(limit) => match usage.cost {
                None if usage.requests > 0 => return Some(Verdict::Broken("the model has no `price`".to_owned())),
                cost => unless(cost.unwrap_or_default() <= *limit, &format!("it cost {:.4}", cost.unwrap_or_default())),
            },
        };
        Some(outcome.map_or_else(Verdict::Objected, |()| Verdict::Passed(None)))
    }

    fn json(&self) -> Option<Value> {
        self.output.json.clone().or_else(|| Some(json_in(&self.output.raw).ok()?.1))
    }

    /// Text is compared without the space around it, and with a typed answer as the JSON that it spells.
    fn is_answer(&self, expected: &Value) -> bool {
        let Value::String(text) = expected else { return self.json().is_some_and(|json| are_alike(expected, &json)) };
        let as_json = || Some(are_alike(&json::parse(text).ok()?, self.output.json.as_ref()?));
        self.output.raw.trim() == text.trim() || as_json() == Some(true)
    }

    fn has_field(&self, name: &str, expected: &str) -> Result<(), String> {
        let answer = self.json().unwrap_or_default();
        let wanted = comparable(name);
        let wanted = wanted.strip_prefix("expected").unwrap_or(&wanted);
        let field = answer.as_object().and_then(|fields| fields.iter().find(|(name, _)| comparable(name) == wanted));
        let (_, value) = field.ok_or("the answer has no such field")?;
        let is_right = match value {
            Value::String(text) => text.trim() == expected,
            Value::Bool(is_so) => flag(expected) == Some(*is_so),
            other => json::parse(expected).is_ok_and(|expected| are_alike(&expected, other)),
        };
        if is_right { Ok(()) } else { Err(format!("it is {}", excerpt(&to_text(value), 200))) }
    }

    fn calls(&self) -> impl Iterator<Item = &ToolCallRecord> {
        self.output.tasks.iter().chain(&self.output.unfinished_tasks).flat_map(|task| &task.tool_calls)
    }

    /// A tool is named as in `require_approval`: with or without its prefix, by a glob, or by its toolset.
    fn is_named(&self, pattern: &str, tool: &str) -> bool {
        let parts = |prefix: &String| Some((prefix.len(), tool.strip_prefix(prefix)?.strip_prefix('_')?));
        let names = self.prefixes.iter().filter_map(parts).flat_map(|(length, own)| [&tool[..length], own]);
        names.chain([tool]).any(|name| NameLists::matches(pattern, name))
    }

    fn has_called(&self, Call { tool, arguments, times }: &Call) -> Result<(), String> {
        let has_arguments = |call: &ToolCallRecord| {
            arguments.as_object().into_iter().flatten().all(|(name, value)| are_alike(value, &call.arguments[name]))
        };
        let count =
            self.calls().filter(|call| call.ok && self.is_named(tool, &call.name) && has_arguments(call)).count();
        if times.map_or(count > 0, |times| count == times as usize) {
            return Ok(());
        }
        let shown = |call: &ToolCallRecord| {
            format!("{} {}{}", call.name, to_text(&call.arguments), if call.ok { "" } else { " (failed)" })
        };
        Err(match Vec::from_iter(self.calls().map(shown)).join(", ") {
            calls if calls.is_empty() => "no tool was called".to_owned(),
            calls => format!("the calls were {}", excerpt(&calls, 400)),
        })
    }

    /// A file may be named without its page or its folders, or with `knowledge/` before it.
    fn has_retrieved(&self, source: &str) -> Result<(), String> {
        let read = || self.output.sources.iter().filter(|source| source.read).map(|source| source.url.as_str());
        let source = source.trim_start_matches("./");
        let is_it = |url: &str| {
            let spellings = [url, url.split('#').next().unwrap_or(url)];
            spellings.iter().any(|name| {
                NameLists::matches(source, name)
                    || name.ends_with(&format!("/{source}"))
                    || source.strip_prefix("knowledge/") == Some(name)
            })
        };
        match read().next() {
            _ if read().any(is_it) => Ok(()),
            Some(_) => Err(format!("what was read is {}", excerpt(&quoted(read()), 400))),
            None => Err("nothing was read".to_owned()),
        }
    }
}

/// Equal, where 12 is 12.0, and where a number that YAML read is the text that spells it.
fn are_alike(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => one.as_f64() == other.as_f64(),
        (Value::Number(number), Value::String(text)) => number.to_string() == *text,
        (Value::Array(some), Value::Array(others)) => {
            some.len() == others.len() && some.iter().zip(others).all(|(one, other)| are_alike(one, other))
        }
        (Value::Object(some), Value::Object(others)) => {
            some.len() == others.len()
                && some.iter().all(|(name, one)| others.get(name).is_some_and(|other| are_alike(one, other)))
        }
        _ => expected == found,
    }
}
