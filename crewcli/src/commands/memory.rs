//! `crew memory`.

use std::path::Path;

use crewcore::base::problem::Place;
use crewcore::base::text::{excerpt, quoted};
use crewcore::plan::knowledge::plain_scope;
use crewkit::Inputs;
use crewkit::internal::knowledge;
use crewknowledge::memory::Record;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::batch::json_lines;
use super::knowledge::{failed, shown};
use crate::arguments::{Memory, MemoryCommand};
use crate::exit::{Exit, Outcome, Stop};
use crate::screen::{self, counted};

/// A fault and its fix.
type Fault = (String, &'static str);

pub async fn memory(arguments: &Memory) -> Outcome {
    let crew = knowledge::open(&arguments.dir)?;
    let searches = matches!(arguments.command, MemoryCommand::Search { .. });
    let memory = knowledge::Memory::of(&crew, shown(&crew), searches)?;
    let failed = |reason: String| failed(memory.scrubbed(&reason));
    let recall = memory.recall().map_err(failed)?;
    let scope = arguments.scope.as_deref().map(plain_scope);
    match &arguments.command {
        MemoryCommand::List => {
            let records = recall.store.records(scope).await.map_err(failed)?;
            print(records.into_iter().map(|record| (record, None)).collect(), arguments)?;
        }
        MemoryCommand::Search { query, count } => {
            let found = recall.search(scope, query, count.get()).await.map_err(failed)?;
            print(found.into_iter().map(|(record, score)| (record, Some(score))).collect(), arguments)?;
        }
        MemoryCommand::Add { text, at, each } => {
            let usage = |(fault, fix): Fault| Stop::usage(format!("{fault}\n  fix: {fix}"));
            let at = at.as_deref().map(time).transpose().map_err(usage)?;
            let records = match each {
                Some(file) => read_records(file, &memory, scope, at)?,
                None => vec![memory.record(text.as_deref().unwrap_or_default(), scope, at).map_err(usage)?],
            };
            recall.store.add(records.clone()).await.map_err(failed)?;
            match (arguments.json, each) {
                (false, Some(_)) => screen::print(&format!("Added {}.", counted(records.len(), "record")))?,
                _ => print(records.into_iter().map(|record| (record, None)).collect(), arguments)?,
            }
        }
        MemoryCommand::Forget { ids, all } => {
            if ids.is_empty() && !all && scope.is_none() {
                return Err(Stop::usage("nothing is named to be forgotten\n  fix: give ids, --scope or --all"));
            }
            let known = recall.store.records(scope).await.map_err(failed)?.into_iter().map(|record| record.id);
            let chosen: Vec<_> = known.filter(|id| ids.is_empty() || ids.contains(id)).collect();
            let unknown = quoted(ids.iter().filter(|id| !chosen.contains(id)));
            if !unknown.is_empty() {
                return Err(Stop::usage(format!(
                    "there is no record {unknown}, so none is forgotten\n  fix: see `crew memory list`"
                )));
            }
            let count = chosen.len();
            recall.store.forget(chosen).await.map_err(failed)?;
            print_forgotten(count, arguments)?;
        }
    }
    Ok(Exit::Done)
}

fn print_forgotten(count: usize, arguments: &Memory) -> Result<(), Stop> {
    if count > 0 {
        screen::note("The journal keeps what past runs saw and said, until `crew prune` removes them.");
    }
    match arguments.json {
        true => screen::print_json(&json!({ "forgotten": count })),
        false => screen::print(&format!("Forgot {}.", counted(count, "record"))),
    }
}

/// Each record may have a score.
fn print(records: Vec<(Record, Option<f64>)>, arguments: &Memory) -> Result<(), Stop> {
    let as_json = |(record, score): &(Record, Option<f64>)| {
        let mut fields = json!(record);
        score.iter().for_each(|score| fields["score"] = json!(score));
        fields
    };
    let as_line = |(Record { id, scope, time, text, .. }, _): &(Record, _)| {
        format!("{id}  {}  {scope}  {}\n", time.strftime("%F %R"), excerpt(text, 300))
    };
    match records.as_slice() {
        _ if arguments.json => {
            screen::print_json(&json!({ "results": records.iter().map(as_json).collect::<Value>() }))?
        }
        [] => screen::note("There are no such records."),
        _ => screen::print(&records.iter().map(as_line).collect::<String>())?,
    }
    Ok(())
}

fn time(text: &str) -> Result<Timestamp, Fault> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.trim().parse::<jiff::civil::DateTime>()?);
    let fault =
        |_| (format!("`{}` is no time", excerpt(text, 60)), "write one such as 2026-05-08 or 2026-05-08T13:56+02:00");
    text.trim().parse().or_else(|_| in_utc()).map_err(fault)
}

/// All the lines are read before any is added, so a file with a fault adds nothing.
fn read_records(
    file: &Path,
    memory: &knowledge::Memory,
    scope: Option<&str>,
    at: Option<Timestamp>,
) -> Result<Vec<Record>, Stop> {
    let record = |line: &Inputs| -> Result<Record, Fault> {
        if let Some(key) = line.keys().find(|key| !["text", "time", "scope"].contains(&key.as_str())) {
            return Err((
                format!("`{}` is not a key of a record", excerpt(key, 60)),
                "keep to `text`, `time` and `scope`",
            ));
        }
        let field = |key: &str| match line.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.clone())),
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(_) => Err((format!("`{key}` must be text"), "put it in quotes")),
        };
        let time = field("time")?.as_deref().map(time).transpose()?.or(at);
        memory.record(&field("text")?.unwrap_or_default(), field("scope")?.as_deref().map(plain_scope).or(scope), time)
    };
    let read =
        |(place, line): (Place, Result<Inputs, _>)| record(&line?).map_err(|(fault, fix)| place.error(fault, fix));
    Ok(json_lines::placed_lines(file)?.map(read).collect::<Result<_, _>>().map_err(crewkit::Error::from)?)
}
