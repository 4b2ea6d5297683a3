//! `crew show`.

use std::fmt::Write;

use crewcore::base::text::excerpt;
use crewkit::internal::{batches, runs};
use crewkit::{MethodOutput, Run, RunFilter, RunSummary, Runs, Status};

use super::runs::{find, line};
use crate::arguments::Show;
use crate::exit::{Exit, Outcome, Stop};
use crate::screen::{self, used};

pub async fn show(arguments: Show) -> Outcome {
    let journal = runs::journal_of(&arguments.dir);
    let all = Runs::new(journal.clone());
    let run_id = match &arguments.run {
        Some(given) => find(&journal, given).await?.run_id,
        None => latest(all.list(RunFilter::new().limit(1)).await?)?,
    };
    let mut run = all.get(&run_id).await?;
    // A trial's id also starts that of its judge, whose usage is not its own.
    let members = match run.summary.batch {
        Some(_) => Vec::new(),
        None => batches::add_members(&journal, &run_id, &mut run.output).await?,
    };
    if arguments.html {
        screen::print(&runs::trace(&all, &run).await?)?;
    } else if arguments.json {
        screen::print_json(&crewcore::values::output::published(&run.output))?;
    } else {
        let members: String = members.iter().map(|member| line(member) + "\n").collect();
        screen::print(&(described(&run, &screen::dir_flag(&arguments.dir)) + &members))?;
    }
    Ok(Exit::Done)
}

/// The id of the first of `runs`.
pub(super) fn latest(runs: Vec<RunSummary>) -> Result<String, Stop> {
    let run = runs.into_iter().next();
    run.map(|run| run.run_id).ok_or_else(|| Stop::usage("there are no runs\n  fix: make one, or check --dir"))
}

fn path_taken(methods: &[MethodOutput]) -> String {
    let line = |method: &MethodOutput| {
        let outcome = match &method.label {
            Some(label) => format!("→ {label}"),
            None => method.output.get("raw").unwrap_or(&method.output).to_string(),
        };
        format!("  {} {}\n", screen::visit_name(&method.name, method.visit), excerpt(&outcome, 100))
    };
    format!("\nPath taken\n{}", methods.iter().map(line).collect::<String>())
}

pub(super) fn described(Run { summary: run, output, .. }: &Run, flags: &str) -> String {
    let mut text = format!("{}\n{}\n", line(run), used(&output.usage));
    text.extend(output.usage_by_model.iter().map(|(model, usage)| format!("  {model}: {}\n", used(usage))));
    text.extend(output.methods.as_deref().map(path_taken));
    let finished = output.tasks.iter().map(|task| (task, if task.skipped { "skipped" } else { "finished" }));
    for (task, state) in finished.chain(output.unfinished_tasks.iter().map(|task| (task, "unfinished"))) {
        let models: String = task.models.iter().map(|model| format!(" · {model}")).collect();
        let _ = writeln!(text, "\n{} · {} · {state}{models}", task.name, task.agent);
        for call in &task.tool_calls {
            let _ = writeln!(text, "  {} {} {}", if call.ok { "✓" } else { "✗" }, call.name, call.arguments);
        }
        text.extend(task.raw.lines().map(|line| format!("  {line}\n")));
    }
    text.extend(output.decisions.iter().map(|decision| format!("\ndecided: {decision}\n")));
    text.extend(output.warnings.iter().map(|warning| format!("\nwarning: {warning}\n")));
    text.extend(output.error.iter().filter(|_| output.questions.is_empty()).map(|error| format!("\nerror: {error}\n")));
    text.extend(output.questions.iter().map(|question| format!("\nwaiting: {question}\n  id: {}\n", question.id)));
    if !matches!(run.status, Status::Completed | Status::Running) {
        let _ = writeln!(text, "\n{}", screen::how_to_resume(&run.run_id, flags, output.questions.first()));
    }
    text
}
