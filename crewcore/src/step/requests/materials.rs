//! What a task reads from a server before it starts.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::spec::{Material, PromptSpec, ResourceSpec};
use crate::step::{Kind, Live, Request, Step};
use crate::values::failure::Failure;
use crate::values::scope::Scope;
use crate::values::tools::ToolResult;

#[derive(Serialize, Deserialize)]
pub struct ReadResource<'a> {
    pub source: usize,
    pub resource: Cow<'a, ResourceSpec>,
}

impl Request for ReadResource<'_> {
    type Outcome = Result<ToolResult, Failure>;

    const KIND: Kind = Kind::Material;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        live.read_material(step, self.source, Material::Resource(&self.resource)).await
    }

    fn summary(&self, _: Scope<'_>) -> String {
        "read a resource".to_owned()
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        outcome.as_ref().map_or(true, ToolResult::is_error)
    }

    fn identity(&self) -> Value {
        json!(Material::Resource(&self.resource))
    }
}

#[derive(Serialize, Deserialize)]
pub struct ReadPrompt<'a> {
    pub source: usize,
    pub prompt: Cow<'a, PromptSpec>,
}

impl Request for ReadPrompt<'_> {
    type Outcome = Result<ToolResult, Failure>;

    const KIND: Kind = Kind::Material;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        live.read_material(step, self.source, Material::Prompt(&self.prompt)).await
    }

    fn summary(&self, _: Scope<'_>) -> String {
        "read its prompt".to_owned()
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        ReadResource::has_failed(outcome)
    }

    fn identity(&self) -> Value {
        json!(Material::Prompt(&self.prompt))
    }
}
