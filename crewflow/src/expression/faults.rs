//! Why an expression failed, in plain words and with the values that it read.

use cel::ExecutionError;
use crewcore::base::json;
use crewcore::base::secrets::Secrets;
use crewcore::base::text::excerpt;
use serde_json::Value;

use super::convert;
use super::path::Path;
use crate::data::Snapshot;
use crate::limits::MAX_ITERATIONS;

const VALUES_SHOWN: usize = 4;

/// It is scrubbed before it is cut, because half a secret is no longer recognised.
pub fn shown(value: &Value, secrets: &Secrets) -> String {
    let mut value = value.clone();
    secrets.scrub_json(&mut value);
    excerpt(&json::to_text(&value), 80)
}

pub(super) fn explain(error: &ExecutionError, paths: &[Path], snapshot: &Snapshot, secrets: &Secrets) -> String {
    let show = |value: &cel::Value| {
        convert::to_json(value).map_or_else(|_| value.type_of().to_string(), |json| shown(&json, secrets))
    };
    const CONVERT: &str = "convert a value with string(), int() or double(), or give the state a schema";
    const GUARD: &str = "guard it with a condition, as in `test ? value : other`";
    let (reason, fix) = match error {
        ExecutionError::NoSuchKey(key) => {
            let mut gaps = paths.iter().filter_map(|path| path.follow(snapshot).err());
            match gaps.find(|gap| gap.field == **key) {
                Some(gap) => return gap.reason,
                None => (
                    format!("there is no key {}", shown(&key.as_str().into(), secrets)),
                    "test for it with has() or `in`",
                ),
            }
        }
        ExecutionError::IterationBudgetExceeded { .. } => {
            return format!(
                "it takes more than the limit of {MAX_ITERATIONS} iterations\n  fix: give it less data at once"
            );
        }
        ExecutionError::UnsupportedBinaryOperator(operator, left, right) => {
            (format!("`{}` cannot take {} and {}", symbol(operator), show(left), show(right)), CONVERT)
        }
        ExecutionError::ValuesNotComparable(left, right) => {
            (format!("{} cannot be compared with {}", show(left), show(right)), CONVERT)
        }
        ExecutionError::NoSuchOverload(overload) if !overload.function().is_empty() => (
            format!("`{}` cannot take {}", symbol(overload.function()), overload.argument_types().join(" and ")),
            CONVERT,
        ),
        ExecutionError::DivisionByZero(value) | ExecutionError::RemainderByZero(value) => {
            (format!("{} is divided by zero", show(value)), GUARD)
        }
        ExecutionError::Overflow(operator, left, right) => {
            (format!("{} {} {} does not fit in 64 bits", show(left), symbol(operator), show(right)), "use double()")
        }
        ExecutionError::IndexOutOfBounds(index) => (format!("the list has no index {}", show(index)), GUARD),
        ExecutionError::FunctionError { function, message } if function == "from_json" => {
            (format!("the text is no JSON: {message}"), GUARD)
        }
        other => (excerpt(&secrets.scrub(&other.to_string()), 300), CONVERT),
    };
    let mut values: Vec<String> = Vec::new();
    for path in paths {
        let value = path.follow(snapshot).ok().map(|value| format!("{path} is {}", shown(&value, secrets)));
        values.extend(value.filter(|value| values.len() < VALUES_SHOWN && !values.contains(value)));
    }
    match values.is_empty() {
        true => format!("{reason}\n  fix: {fix}"),
        false => format!("{reason}, where {}\n  fix: {fix}", values.join(" and ")),
    }
}

fn symbol(operator: &str) -> &str {
    match operator {
        "add" => "+",
        "sub" => "-",
        "mul" => "*",
        "div" => "/",
        "rem" => "%",
        other => other.trim_matches(['_', '@']),
    }
}
