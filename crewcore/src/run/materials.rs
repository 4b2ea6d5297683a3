//! What a task reads from MCP servers before it starts: the prompt that describes it, and its resources.

use std::borrow::Cow;

use super::agent::Conversation;
use super::job::Job;
use super::join_in_order;
use super::task::Assignment;
use crate::prompts;
use crate::spec::Material;
use crate::step::requests::{ReadPrompt, ReadResource};
use crate::step::{Backend, Segment, StepPath};
use crate::values::failure::Failure;
use crate::values::tools::ToolResult;

impl Assignment<'_> {
    /// The task's description, after the text of its prompt.
    pub(super) async fn description<B: Backend>(&self, job: &Job<'_, B>) -> Result<String, Failure> {
        let own = &self.spec.description.value;
        let Some(prompt) = &self.spec.prompt else { return Ok(own.clone()) };
        let (text, _) = self.read(job, job.path.named("prompt"), Material::Prompt(prompt)).await?;
        if text.is_error() {
            return Err(Failure::Prompt { task: self.name.clone(), reason: text.to_string() });
        }
        Ok(format!("{text}\n\n{own}").trim().to_owned())
    }

    /// The task's resources, each as a part of its prompt.
    pub(super) async fn resources<B: Backend>(
        &self,
        conversation: &mut Conversation<'_, B>,
    ) -> Result<Vec<String>, Failure> {
        let job = conversation.job;
        let resources = &self.spec.resources;
        let reads = (0..resources.len()).map(|index| {
            self.read(job, job.path.child(Segment::Resource(index)), Material::Resource(&resources[index]))
        });
        let mut parts = Vec::new();
        for (resource, read) in resources.iter().zip(join_in_order(reads).await) {
            let (text, page_size) = read?;
            parts.push(if text.is_error() {
                job.warn(format!("the resource {} is missing: {text}", resource.uri));
                prompts::resource_missing(&resource.uri)
            } else {
                prompts::resource(&resource.uri, &conversation.long_results.cap(text.text(), page_size))
            });
        }
        Ok(parts)
    }

    /// The material's text, and how much of it a model gets at once.
    async fn read<B: Backend>(
        &self,
        job: &Job<'_, B>,
        path: StepPath,
        material: Material<'_>,
    ) -> Result<(ToolResult, usize), Failure> {
        let (source, page_size) = self.task.material_sources[material.server()];
        let step = job.at(&path);
        let text = match material {
            Material::Prompt(prompt) => {
                job.steps.run(step, &ReadPrompt { source, prompt: Cow::Borrowed(prompt) }).await
            }
            Material::Resource(resource) => {
                job.steps.run(step, &ReadResource { source, resource: Cow::Borrowed(resource) }).await
            }
        };
        Ok((text?, page_size))
    }
}
