//! What an agent is given before it starts: its skills, memories and passages, and a task's input files.

use std::borrow::Cow;

use super::agent::Conversation;
use super::job::Job;
use super::ledger::pages_of;
use crate::base::text::head;
use crate::prompts;
use crate::spec::{ServerSpec, TaskSpec};
use crate::step::requests::{ReadInputFile, Retrieve};
use crate::step::{Backend, Segment};
use crate::values::failure::Failure;
use crate::values::knowledge::{Attachment, Recollection};

/// A longer task is mostly material, and no question.
const MAX_QUERY_CHARS: usize = 20_000;

impl<B: Backend> Job<'_, B> {
    /// The parts of the prompt that bear on `query`.
    pub(super) async fn retrieve(&self, query: &str) -> Result<Vec<String>, Failure> {
        let knowledge = &self.agent.knowledge;
        if !knowledge.retrieves {
            return Ok(Vec::new());
        }
        let memory_scope = knowledge.memory.as_ref().map(|memory| Cow::Borrowed(memory.scope.as_str()));
        let request = Retrieve { query: head(query, MAX_QUERY_CHARS).into(), memory_scope };
        let mut retrieved = Box::pin(self.steps.run(self.at(&self.path.named("retrieve")), &request)).await?;
        self.note_passages("knowledge_sources", &retrieved.passages);
        self.note_passages("memory", &Vec::from_iter(retrieved.memories.iter().map(Recollection::as_passage)));
        // A manager has no tool to load one with.
        retrieved.skills.retain(|_| self.agent.takes_work);
        Ok(prompts::retrieved(&retrieved))
    }
}

impl<B: Backend> Conversation<'_, B> {
    /// The parts of the prompt for the task's `input_files`. Its images wait in the conversation.
    pub(super) async fn attach(&mut self, task: &TaskSpec) -> Result<Vec<String>, Failure> {
        let job = self.job;
        let mut parts = Vec::new();
        for (index, file) in task.input_files.iter().enumerate() {
            let path = job.path.named("input_files").child(Segment::Resource(index));
            let request = ReadInputFile { path: Cow::Borrowed(&file.path) };
            let name = file.name.as_deref();
            match Box::pin(job.steps.run(job.at(&path), &request)).await? {
                Attachment::Text(text) => {
                    job.note_passages("input_files", &pages_of(&file.path, &text));
                    let shown = self.long_results.cap(&text, ServerSpec::MAX_RESULT_CHARS);
                    parts.push(prompts::input_file(name, &file.path, &shown));
                }
                Attachment::Image(image) => {
                    self.images.push(image);
                    parts.push(prompts::input_image(self.images.len(), name, &file.path));
                }
            }
        }
        Ok(parts)
    }
}
