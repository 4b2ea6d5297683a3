//! `crew show`.

use std::fmt::Write;

use crewkit::internal::runs;
use crewkit::{CrewOutput, RunSummary, Status};

use super::runs::{find, line};
use crate::arguments::Show;
use crate::exit::{Exit, Outcome, Stop};
use crate::screen::{self, counted, trace};

pub async fn show(arguments: Show) -> Outcome {
    let journal = runs::journal_of(&arguments.dir);
    let all = journal.runs().await?;
    let run = chosen(&arguments, &all)?;
    let past = runs::history(&journal, &run.run_id).await?;
    let output = past.output_of(run);
    if arguments.json {
        screen::print_json(&output)?;
    } else if arguments.html {
        screen::print(
            &trace::page(run, &past, &output).map_err(|error| Stop::Other(Exit::Failed, error.to_string()))?,
        )?;
    } else {
        let members = all.iter().filter(|member| member.batch.as_ref() == Some(&run.run_id));
        screen::print(
            &(described(run, &output, &screen::dir_flag(&arguments.dir))
                + &members.map(|run| line(run) + "\n").collect::<String>()),
        )?;
    }
    Ok(Exit::Done)
}

pub(super) fn chosen<'a>(arguments: &Show, all: &'a [RunSummary]) -> Result<&'a RunSummary, Stop> {
    match &arguments.run {
        Some(given) => find(all, given),
        None => all.last().ok_or_else(|| Stop::usage("there are no runs\n  fix: make one, or check --dir")),
    }
}

pub(super) fn described(run: &RunSummary, output: &CrewOutput, flags: &str) -> String {
    let (requests, tokens) = (counted(output.usage.requests as usize, "model request"), output.usage.total_tokens);
    let mut text = format!("{}\n{requests}, {tokens} tokens\n", line(run));
    let finished = output.tasks.iter().map(|task| (task, if task.skipped { "skipped" } else { "finished" }));
    for (task, state) in finished.chain(output.unfinished_tasks.iter().map(|task| (task, "unfinished"))) {
        let _ = writeln!(text, "\n{} · {} · {state}", task.name, task.agent);
        for call in &task.tool_calls {
            let _ = writeln!(text, "  {} {} {}", if call.ok { "✓" } else { "✗" }, call.name, call.arguments);
        }
        text.extend(task.raw.lines().map(|line| format!("  {line}\n")));
    }
    text.extend(output.warnings.iter().map(|warning| format!("\nwarning: {warning}\n")));
    text.extend(output.error.iter().filter(|_| output.questions.is_empty()).map(|error| format!("\nerror: {error}\n")));
    text.extend(output.questions.iter().map(|question| format!("\nwaiting: {question}\n")));
    if !matches!(run.status, Status::Completed | Status::Running) {
        let _ = writeln!(text, "\n{}", screen::how_to_resume(&run.run_id, flags, output.questions.first()));
    }
    text
}
