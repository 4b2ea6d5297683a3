//! The expressions in which YAML writes a task's `condition`.

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Map, Value, json};

use crate::base::embedded_json::json_in;
use crate::base::json::rounded;
use crate::base::text::{excerpt, suggest};
use crate::values::condition::ConditionContext;
use crate::values::output::{CrewOutput, TaskOutput};

const MAX_EXPRESSION_BYTES: usize = 2000;
/// Steps of evaluation: far more than any condition needs.
const FUEL: u64 = 100_000;

pub(super) fn jinja() -> Environment<'static> {
    let mut jinja = Environment::new();
    // A misspelt field must not pass for false.
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_fuel(Some(FUEL));
    jinja
}

/// What is wrong with `expression`, and the fix, given the names of the tasks before its own.
pub(super) fn fault(expression: &str, earlier: &[&str]) -> Option<(String, String)> {
    const FIX: &str = "write an expression over `inputs`, `tasks` and `previous`, such as tasks.triage.json.urgent, or register the function";
    if let Some(fault) = syntax_fault(expression) {
        return Some((fault, FIX.to_owned()));
    }
    let names = paths(expression).ok()?;
    names.iter().find_map(|path| match path.split('.').collect::<Vec<_>>().as_slice() {
        ["tasks", name, ..] if !earlier.contains(name) => Some((
            format!("names `{name}`, which is not an earlier task"),
            suggest(name, earlier.iter().copied(), "correct it"),
        )),
        ["tasks", _, field, ..] | ["previous", field, ..] if !["raw", "json", "skipped"].contains(field) => {
            Some((format!("asks an output for `{field}`"), format!("use `raw`, `skipped` or `json.{field}`")))
        }
        ["inputs" | "tasks" | "previous", ..] => None,
        _ => Some((format!("names `{path}`, which does not exist"), FIX.to_owned())),
    })
}

pub fn syntax_fault(expression: &str) -> Option<String> {
    if expression.len() > MAX_EXPRESSION_BYTES {
        return Some(format!("is longer than {MAX_EXPRESSION_BYTES} bytes"));
    }
    paths(expression).err().map(|reason| format!("cannot be read: {reason}"))
}

pub(super) fn copes_with_undefined(expression: &str) -> bool {
    lazy_regex::regex_is_match!(r"(?-u)\bis\s+(not\s+)?(un)?defined\b|\|\s*default\b", expression)
}

/// The variables in an expression, each with the fields that follow it.
pub fn paths(expression: &str) -> Result<std::collections::BTreeSet<String>, String> {
    Ok(jinja()
        .compile_expression(expression)
        .map_err(|error| reason(&error))?
        .undeclared_variables(true)
        .into_iter()
        .collect())
}

/// The inputs that an expression cannot do without.
pub(super) fn inputs_of(expression: &str) -> Vec<String> {
    let copes = copes_with_undefined(expression);
    let name = |path: String| Some(path.strip_prefix("inputs.")?.split('.').next()?.to_owned());
    paths(expression).into_iter().flatten().filter(|_| !copes).filter_map(name).collect()
}

pub(crate) fn evaluate(expression: &str, context: &ConditionContext<'_>) -> Result<bool, String> {
    evaluate_with(expression, context, Map::new())
}

/// As a condition after the last task, which also sees the run's result, and a flow's `state` and `outputs`.
pub fn holds_after(expression: &str, inputs: &Map<String, Value>, run: &CrewOutput) -> Result<bool, String> {
    let outputs: Map<_, _> = run.methods.iter().flatten().map(|it| (it.name.clone(), it.output.clone())).collect();
    let json = run.json.clone().or_else(|| Some(json_in(&run.raw).ok()?.1));
    let more =
        [("raw", json!(run.raw)), ("json", json!(json)), ("state", json!(run.state)), ("outputs", outputs.into())];
    let more = more.into_iter().map(|(name, value)| (name.to_owned(), rounded(&value))).collect();
    evaluate_with(expression, &ConditionContext { inputs, earlier: run.tasks.iter().collect() }, more)
}

fn evaluate_with(expression: &str, context: &ConditionContext<'_>, more: Map<String, Value>) -> Result<bool, String> {
    let shown = |task: &TaskOutput| json!({ "raw": task.raw, "json": task.structured().as_ref().map(rounded), "skipped": task.skipped });
    // From a command line, 5 and false come as text. They stay text only where the expression quotes them.
    let typed = |value: &Value| {
        let text = value
            .as_str()
            .filter(|text| !expression.contains(&format!("'{text}'")) && !expression.contains(&format!("\"{text}\"")));
        let parsed = text.and_then(|text| serde_json::from_str::<Value>(&text.to_lowercase()).ok());
        parsed.filter(|parsed| parsed.is_number() || parsed.is_boolean()).unwrap_or_else(|| value.clone())
    };
    let mut variables = json!({
        "inputs": context.inputs.iter().map(|(name, value)| (name, typed(value))).collect::<Value>(),
        "tasks": context.earlier.iter().map(|task| (&task.name, shown(task))).collect::<Value>(),
        "previous": context.previous().map(shown),
    });
    more.into_iter().for_each(|(name, value)| variables[name] = value);
    let value = jinja().compile_expression(expression).and_then(|compiled| compiled.eval(Serde(&variables)));
    let shown = excerpt(expression, 200);
    let fault = match value {
        Ok(value) if value.kind() != ValueKind::Undefined => return Ok(value.is_true()),
        Ok(_) => format!("`{shown}` names something that is not there"),
        Err(error) => format!("{} in `{shown}`", reason(&error)),
    };
    Err(skipped_task(expression, context).map_or(fault, |name| {
        format!(
            "`{shown}` reads the answer of `{name}`, which was skipped and has none\n  fix: test for that first, as in `not tasks.{name}.skipped and …`"
        )
    }))
}

fn skipped_task<'a>(expression: &str, context: &ConditionContext<'a>) -> Option<&'a str> {
    let paths = paths(expression).ok()?;
    let is_named = |name: &str| {
        paths.iter().any(|path| path.split('.').take(2).eq(["tasks", name]))
            || ['"', '\''].iter().any(|quote| expression.contains(&format!("[{quote}{name}{quote}]")))
    };
    context.earlier.iter().find(|task| task.skipped && is_named(&task.name)).map(|task| task.name.as_str())
}

fn reason(error: &minijinja::Error) -> String {
    excerpt(&format!("{} {}", error.kind(), error.detail().unwrap_or_default()), 200)
}
