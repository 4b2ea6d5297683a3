//! What a task reads from MCP servers before it starts: the prompt that describes it, and its resources.

use super::agent::Conversation;
use super::job::Job;
use super::join_in_order;
use super::task::Assignment;
use crate::prompts;
use crate::spec::Material;
use crate::step::effects::{EffectId, Effects, ReadMaterial};
use crate::values::failure::Failure;
use crate::values::tools::ToolResult;

impl Assignment<'_> {
    /// The task's description, after the text of its prompt.
    pub(super) async fn description<E: Effects>(&self, job: &Job<'_, E>) -> Result<String, Failure> {
        let own = &self.spec.description.value;
        let Some(prompt) = &self.spec.prompt else { return Ok(own.clone()) };
        let (text, _) = self.read(job, job.id.step("prompt"), Material::Prompt(prompt)).await?;
        if text.is_error() {
            return Err(Failure::Prompt { task: self.name.clone(), reason: text.to_string() });
        }
        Ok(format!("{text}\n\n{own}").trim().to_owned())
    }

    /// The task's resources, each as a part of its prompt.
    pub(super) async fn resources<E: Effects>(
        &self,
        conversation: &mut Conversation<'_, E>,
    ) -> Result<Vec<String>, Failure> {
        let (job, resources) = (conversation.job, &self.spec.resources);
        let reads = (0..resources.len())
            .map(|index| self.read(job, job.id.child("resource", index), Material::Resource(&resources[index])));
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
    async fn read<E: Effects>(
        &self,
        job: &Job<'_, E>,
        id: EffectId,
        material: Material<'_>,
    ) -> Result<(ToolResult, usize), Failure> {
        let (source, page_size) = self.task.material_sources[material.server()];
        Ok((job.effects.read_material(&id, &ReadMaterial { scope: job.scope, source, material }).await?, page_size))
    }
}
