//! The guardrails that are code: functions and commands.

use std::collections::BTreeMap;
use std::time::Duration;

use crewcore::base::panics::catch_panic;
use crewcore::base::secrets::Secrets;
use crewcore::base::text::head;
use crewcore::plan::expand::Expander;
use crewcore::plan::server::Process;
use crewcore::spec::GuardrailCode;
use crewcore::values::verdict::Verdict;
use crewmcp::{Finished, run_to_end};

use crate::crew::Definition;
use crate::{RunContext, TaskOutput};

/// How much of a command's output goes back to the agent.
const MAX_FEEDBACK_CHARS: usize = 10_000;

pub(crate) struct Guardrails<'a> {
    crew: &'a Definition,
    /// By the task's name, and the guardrail's place among that task's.
    commands: BTreeMap<(&'a str, usize), Process>,
}

impl<'a> Guardrails<'a> {
    pub fn resolve(crew: &'a Definition, expander: &mut Expander<'_>) -> Self {
        let mut commands = BTreeMap::new();
        for (name, task) in &crew.spec.tasks {
            for (index, guardrail) in task.guardrails.iter().enumerate() {
                let Some(check) = guardrail.command() else { continue };
                if let Some(mut process) = expander.process(&check.endpoint, &guardrail.place, &crew.folder.path) {
                    crew.folder.find_own_program(&mut process);
                    commands.insert((name.as_str(), index), process);
                }
            }
        }
        Self { crew, commands }
    }

    pub async fn run(&self, index: usize, draft: &TaskOutput, context: &RunContext, secrets: &Secrets) -> Verdict {
        let task = context.task_name();
        let code = self.crew.spec.tasks.get(task).and_then(|task| task.guardrails.get(index)?.value.value.as_deref());
        let mut verdict = match (code, self.commands.get(&(task, index))) {
            (Some(GuardrailCode::Function(function)), _) => {
                catch_panic(function.check(draft, context)).await.unwrap_or_else(Verdict::Broken)
            }
            (Some(GuardrailCode::Command(check)), Some(process)) => {
                run_command(process, check.call_timeout(), &draft.raw, secrets).await.unwrap_or_else(Verdict::Broken)
            }
            _ => Verdict::Broken("its code is missing".to_owned()),
        };
        if let Verdict::Passed(Some(text)) | Verdict::Objected(text) | Verdict::Broken(text) = &mut verdict {
            secrets.scrub_in_place(text);
        }
        verdict
    }
}

pub(crate) async fn run_command(
    process: &Process,
    limit: Duration,
    answer: &str,
    secrets: &Secrets,
) -> Result<Verdict, String> {
    let finished = tokio::time::timeout(limit, run_to_end(process, answer.as_bytes(), secrets)).await;
    let Finished { status, output, errors } =
        finished.map_err(|_| format!("it did not end within {limit:?}; raise its `call_timeout`"))??;
    // The output is scrubbed before it is cut, so that no part of a secret is left.
    let said = secrets.scrub(&format!("{}\n{errors}", output.trim())).trim().to_owned();
    match status.code() {
        Some(0) => Ok(Verdict::Passed(None)),
        Some(_) if said.is_empty() => Ok(Verdict::Objected(format!("a check refused it ({status})"))),
        Some(_) => Ok(Verdict::Objected(head(&said, MAX_FEEDBACK_CHARS).to_owned())),
        None => Err(format!("it was stopped ({status})")),
    }
}
