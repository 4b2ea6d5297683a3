//! The judge: a crew of one agent with no tools, which says whether a statement is true of an answer.

use crewcore::base::problem::{ConfigError, Located, Place, Problem};
use crewcore::prompts::evaluation as prompts;
use crewcore::spec::LlmSpec;
use crewcore::values::verdict::Verdict;
use serde_json::Value;

use crate::folder::Folder;
use crate::live::llm_of;
use crate::pins::Pinning;
use crate::{Agent, Crew, CrewOutput, Inputs, Kickoff, Result, Task};

const QUESTION: &str = "question";

/// `first_model` is the last resort. `place` is that of a check that needs a judge.
pub(super) fn crew(
    evaluated: &Crew,
    named: Option<Located<LlmSpec>>,
    first_model: Option<&Located<LlmSpec>>,
    place: &Place,
    problems: &mut Vec<Problem>,
) -> Result<Option<Crew>, ConfigError> {
    const FIX: &str = "name a strong model under `judge`";
    let is_named = named.is_some();
    let own = || evaluated.0.crews().find_map(|crew| crew.spec.agents.values().find_map(|agent| llm_of(crew, agent)));
    let Some(llm) = named.or_else(own).or_else(|| first_model.cloned()) else {
        problems.push(place.error("there is no model to judge with", FIX));
        return Ok(None);
    };
    if !is_named {
        problems.push(
            place.warning(
                format!("no `judge` is named, so `{}` judges, and may favour its own answers", llm.model),
                FIX,
            ),
        );
    }
    let task = Task::new(format!("{{{QUESTION}}}"), prompts::EXPECTED_OUTPUT).name("judge");
    let mut builder = Crew::builder()
        .name("judge")
        .runtime(evaluated.runtime())
        .agent(Agent::new(prompts::ROLE, prompts::GOAL, prompts::BACKSTORY))
        .task(task.output_json(prompts::schema()).guardrail_max_retries(1));
    builder.spec.llm = Some(llm);
    let mut judge = builder.define(Folder { pins: Pinning::default(), ..evaluated.0.folder.clone() })?;
    judge.journal = evaluated.0.journal().cloned();
    Ok(Some(Crew(judge.into())))
}

pub(super) fn ask(judge: &Crew, statement: &str, inputs: &Inputs, answer: &str) -> Kickoff {
    judge.kickoff([(QUESTION, prompts::question(statement, inputs, answer))])
}

/// Anything but a plain yes or no is the judge's failure, and says nothing of the answer.
pub(super) fn verdict(outcome: &Result<CrewOutput>) -> Verdict {
    let said = match outcome {
        Ok(output) => output.json.as_ref().unwrap_or(&Value::Null),
        Err(error) => return Verdict::Broken(format!("the judge failed: {error}")),
    };
    match said["verdict"].as_str() {
        Some("yes") => Verdict::Passed(None),
        Some("no") => Verdict::Objected(format!("the judge says no: {}", said["reason"].as_str().unwrap_or_default())),
        _ => Verdict::Broken("the judge gave no verdict".to_owned()),
    }
}
