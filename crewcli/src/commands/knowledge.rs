//! `crew knowledge`.

use std::sync::{Arc, Mutex};

use crewcore::lock;
use crewcore::values::knowledge::Passage;
use crewcore::values::report::Listener;
use crewkit::Crew;
use crewkit::internal::knowledge;
use crewknowledge::Changes;
use serde_json::json;

use crate::arguments::{Knowledge, KnowledgeCommand};
use crate::exit::{Exit, Outcome, Stop};

use crate::screen::{self, Progress, counted};

/// Shows progress and warnings on standard error.
pub(super) fn shown(crew: &Crew) -> Listener {
    let progress = Mutex::new(Progress::new(crew, false, true));
    Arc::new(move |event| lock(&progress).show(event))
}

pub(super) fn failed(reason: String) -> Stop {
    Stop::Other(Exit::Failed, reason)
}

pub async fn knowledge(arguments: &Knowledge) -> Outcome {
    let crew = knowledge::open(&arguments.dir)?;
    let knowledge = knowledge::Knowledge::of(&crew, shown(&crew))?;
    match &arguments.command {
        KnowledgeCommand::Search { query, count, agent } => {
            let found = knowledge.view(agent.as_deref())?.search(query, count.map(Into::into)).await.map_err(failed)?;
            match found.as_slice() {
                _ if arguments.json => screen::print_json(&json!({ "results": found }))?,
                [] => screen::note("No passage has those words."),
                _ => screen::print(&found.iter().map(passage).collect::<Vec<_>>().join("\n"))?,
            }
        }
        KnowledgeCommand::Index { rebuild } => {
            let changes = knowledge.index(*rebuild).await.map_err(failed)?;
            if arguments.json { screen::print_json(&changes)? } else { screen::print(&summary(&changes))? }
        }
    }
    Ok(Exit::Done)
}

fn passage(passage: &Passage) -> String {
    let heading: String = passage.heading.iter().map(|heading| format!("  {heading}")).collect();
    let text: String =
        passage.text.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("    {line}\n")).collect();
    format!("{:.2}  {}{heading}\n{text}", passage.score, passage.address())
}

fn summary(Changes { added, changed, removed, unchanged, embedded, skipped }: &Changes) -> String {
    let mut text =
        format!("{} added, {changed} changed, {removed} removed, {unchanged} unchanged", counted(*added, "file"));
    text.extend((*embedded > 0).then(|| format!("; {} embedded", counted(*embedded, "passage"))));
    text.extend(skipped.iter().map(|skipped| format!("\n{}: {}", skipped.source, skipped.reason)));
    text
}
