//! `crew eval add`. The file is changed as text, so that its comments and its layout stay.

use crewcore::base::json::to_text;
use crewcore::base::problem::fail_on_errors;
use crewcore::base::text::{free_name, head};
use crewcore::load::{parse_yaml, read_text, shown};
use crewcore::values::reading::Reading;
use creweval::suite::Suite;
use crewkit::internal::{project, runs};
use crewkit::{Error, Inputs, Run, Runs, Status};
use serde_json::{Value, json};

use super::runs::find;
use super::{batch, eval};
use crate::arguments::{EvalAdd, open};
use crate::exit::{Exit, Outcome, Stop};
use crate::screen;

/// How many words of its inputs name a case.
const WORDS_IN_A_NAME: usize = 5;

pub async fn add(arguments: &EvalAdd) -> Outcome {
    let journal = runs::journal_of(&arguments.dir);
    let run_id = find(&journal, &arguments.run).await?.run_id;
    let start = runs::latest_start(&journal, &run_id).await?;
    if [batch::EACH, eval::FLAGS].iter().any(|option| start.options.contains_key(*option)) {
        return Err(Stop::usage(format!(
            "that is a whole batch\n  fix: name one of its runs, from `crew show {run_id}`"
        )));
    }
    let mut run = Runs::new(journal).get(&run_id).await?;
    let crew = open(&arguments.dir, &start.options, Reading::Parsed).build()?;
    // A flow's run begins with its whole state, and a case needs only what was given.
    if let Some(schema) = project::input_schema(&crew) {
        run.inputs.retain(|name, value| !value.is_null() && schema["properties"][name]["default"] != *value);
    }

    let path = arguments.file.clone().unwrap_or_else(|| eval::file_of(&arguments.dir));
    let before = if path.exists() { read_text(&path).map_err(Error::from)? } else { String::new() };
    let suite = suite_in(&shown(&path), &before)?;
    let name = match &arguments.name {
        Some(name) => name.trim().to_owned(),
        None => free_name(&name_for(&run.inputs), |name| !suite.cases.contains_key(name)),
    };
    if suite.cases.contains_key(&name) {
        return Err(Stop::usage(format!("there is a case named `{name}` already\n  fix: choose another --name")));
    }
    let case = lines_of(&name, &run, &checks(arguments)?);
    let after = with_case(&before, &case).filter(|text| parse_yaml("", text).is_ok()).ok_or_else(|| {
        Stop::usage(format!(
            "`cases` in {} is not written as indented lines\n  fix: add this by hand:\n{}",
            shown(&path),
            case.join("\n")
        ))
    })?;
    suite_in(&shown(&path), &after)?;
    eval::save(&path, &after)?;
    screen::print(&format!("Added to {}:\n{}", shown(&path), case.join("\n")))?;
    Ok(Exit::Done)
}

fn suite_in(name: &str, text: &str) -> Result<Suite, Error> {
    let mut problems = Vec::new();
    let suite = Suite::read(&parse_yaml(name, text)?, &mut problems);
    fail_on_errors(problems)?;
    Ok(suite)
}

fn checks(arguments: &EvalAdd) -> Result<Vec<Value>, Error> {
    let read = |text: &String| {
        let check = parse_yaml("--expect", text)?.to_json();
        suite_in("--expect", &json!({ "expect": [check] }).to_string()).map(|_| check)
    };
    arguments.expect.iter().map(read).collect()
}

fn name_for(inputs: &Inputs) -> String {
    let texts = inputs.values().filter_map(Value::as_str);
    let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric())).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words.take(WORDS_IN_A_NAME).map(|word| head(word, 20))).join("_").to_lowercase();
    if name.is_empty() { "case".to_owned() } else { name }
}

/// Without indentation of its own. Values are written as JSON, which is YAML, and means the same whatever they hold.
fn lines_of(name: &str, run: &Run, checks: &[Value]) -> Vec<String> {
    let mut lines = vec![format!("{}:", key(name)), format!("  # From the run {}.", run.summary.run_id)];
    lines.extend((!run.inputs.is_empty()).then(|| "  inputs:".to_owned()));
    lines.extend(run.inputs.iter().map(|(name, value)| format!("    {}", entry(name, value))));
    lines.push("  expect:".to_owned());
    lines.extend(
        checks
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(kind, value)| format!("    - {}", entry(kind, value))),
    );
    if checks.is_empty() {
        lines.push("    # Say what a right answer has, as in `contains: …` or `judge: …`.".to_owned());
        lines.push(match run.summary.status {
            Status::Completed => format!("    - {}", entry("not_equals", &run.output.raw.as_str().into())),
            _ => "    - status: completed".to_owned(),
        });
    }
    lines
}

fn entry(name: &str, value: &Value) -> String {
    format!("{}: {}", key(name), quoted(value))
}

/// A plain name needs no quotes.
fn key(name: &str) -> String {
    let is_plain = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_plain && !name.eq_ignore_ascii_case("null") { name.to_owned() } else { quoted(&name.into()) }
}

/// JSON leaves some characters as they are that YAML takes only as escapes.
fn quoted(value: &Value) -> String {
    let needs_an_escape =
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}');
    let escaped = |c: char| if needs_an_escape(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    to_text(value).chars().map(escaped).collect()
}

/// `text`, with the case after the last that it has. `None` if its cases are written in another way.
fn with_case(text: &str, case: &[String]) -> Option<String> {
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    if !lines.iter().any(|line| line.starts_with("cases:")) {
        lines.push("cases:".to_owned());
    }
    let start = lines.iter().position(|line| line.starts_with("cases:"))?;
    match lines[start]["cases:".len()..].split('#').next()?.trim() {
        "" => {}
        "{}" => lines[start] = "cases:".to_owned(),
        _ => return None,
    }
    let is_content = |line: &&String| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let is_within = |line: &&String| line.starts_with(' ') || !is_content(line);
    let block: Vec<_> = lines[start + 1..].iter().take_while(is_within).collect();
    let indentation = block.iter().find(|line| is_content(line)).map_or(2, |line| line.len() - line.trim_start().len());
    let end = start
        + 1
        + block.iter().rposition(|line| line.starts_with(' ') && !line.trim().is_empty()).map_or(0, |last| last + 1);
    lines.splice(end..end, case.iter().map(|line| " ".repeat(indentation) + line));
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    Some(lines.join(line_end) + line_end)
}
