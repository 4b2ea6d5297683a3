//! Saving to memory: each answer that has passed its checks, and with `extract` the facts of a whole run.

use std::collections::BTreeMap;

use serde_json::json;

use super::Run;
use super::agent::Conversation;
use super::job::Job;
use super::task::Assignment;
use crate::base::embedded_json::json_in;
use crate::base::text::{digest, excerpt, head};
use crate::step::requests::Remember;
use crate::step::{Backend, Segment, StepPath};
use crate::values::failure::Failure;
use crate::values::knowledge::NewMemory;
use crate::{lock, prompts};

/// How much of a task's description is kept with its answer.
const TASK_CHARS: usize = 2000;
/// What the answers of one run are cut to, together, before their facts are asked for.
const EXTRACTED_CHARS: usize = 40_000;
const MAX_FACTS: usize = 50;

/// By scope and then by task: the agent that answered, and what was saved.
pub(super) type ToExtract = BTreeMap<String, BTreeMap<String, (usize, String)>>;

impl Assignment<'_> {
    /// `path` is the task's or the item's.
    pub(super) async fn remember<B: Backend>(
        &self,
        run: &Run<'_, B>,
        path: &StepPath,
        answer: &str,
    ) -> Result<(), Failure> {
        let plan = run.crew.plan;
        let agent = self.task.assignee.unwrap_or(self.task.leader);
        let Some(memory) = plan.agents[agent].knowledge.memory.as_ref().filter(|memory| memory.may_save) else {
            return Ok(());
        };
        let text = prompts::remembered_answer(&excerpt(&self.spec.description, TASK_CHARS), answer);
        if memory.extracts {
            let mut to_extract = lock(&run.to_extract);
            to_extract.entry(memory.scope.clone()).or_default().insert(self.name.clone(), (agent, text.clone()));
        }
        let mut inputs = plan.inputs.clone();
        inputs.sort_keys();
        let subject = digest(&json!([path.crew_name(), self.name, self.spec.description, inputs]).to_string());
        let job = Job::new(run, path.clone(), &self.name, agent, &[]);
        Box::pin(job.save(&memory.scope, vec![NewMemory { text, subject }])).await
    }
}

impl<B: Backend> Job<'_, B> {
    async fn save(&self, scope: &str, memories: Vec<NewMemory>) -> Result<(), Failure> {
        self.steps.run(self.at(&self.path.named("remember")), &Remember { scope: scope.into(), memories }).await
    }
}

/// One request for each scope. Its steps are within the last task, so that a fork from any task makes it again.
pub(super) async fn extract_facts<B: Backend>(run: &Run<'_, B>) -> Result<(), Failure> {
    let to_extract = std::mem::take(&mut *lock(&run.to_extract));
    let Some(last) = run.crew.plan.tasks.last() else { return Ok(()) };
    let facts = json!({ "type": "array", "items": { "type": "string" } });
    let schema = json!({ "type": "object", "properties": { "facts": facts }, "required": ["facts"] });
    for ((scope, answers), number) in to_extract.iter().zip(1..) {
        let Some((agent, _)) = answers.values().next() else { continue };
        let path = run.root.task(&last.name).named("facts").child(Segment::Item(number));
        let job = Job::new(run, path, "memory", *agent, &[]);
        let job = Job { sources: &[], coworkers: Vec::new(), schema: Some(&schema), ..job };
        let share = EXTRACTED_CHARS / answers.len();
        let work: Vec<_> = answers.values().map(|(_, text)| head(text, share)).collect();

        let mut conversation = Conversation::open(&job).await?;
        conversation.request.system = prompts::EXTRACTOR_SYSTEM.to_owned();
        conversation.begin(Vec::new(), prompts::extract_facts(&work.join("\n\n"), &schema)).await;
        let said = json_in(&conversation.answer(&job.path).await?).map(|(_, json)| json).unwrap_or_default();
        let Some(facts) = said["facts"].as_array().or(said.as_array()) else {
            job.warn("the model gave no list of facts, so only the answers are remembered; try another model");
            continue;
        };
        let facts = facts.iter().filter_map(|fact| fact.as_str()).map(str::trim).filter(|fact| !fact.is_empty());
        let facts = facts.take(MAX_FACTS).map(|fact| NewMemory { text: fact.to_owned(), subject: digest(fact) });
        job.save(scope, facts.collect()).await?;
    }
    Ok(())
}
