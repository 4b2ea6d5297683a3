//! One turn of a model.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::step::authored_prompt::Authored;
use crate::step::{Kind, Live, Request, Step};
use crate::values::model::{ModelError, ModelReply, ModelRequest};
use crate::values::scope::Scope;
use crate::values::usage::Usage;

#[derive(Serialize, Deserialize)]
pub struct CallModel<'a> {
    pub request: Cow<'a, ModelRequest>,
    #[serde(skip)]
    pub authored: Authored,
}

impl Request for CallModel<'_> {
    type Outcome = Result<ModelReply, ModelError>;

    const KIND: Kind = Kind::Model;
    /// A resume has already compared the tasks, and a model may be changed to mend a run.
    const IS_COMPARED_ON_RESUME: bool = false;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        live.call_model(step, &self.request).await
    }

    fn summary(&self, scope: Scope<'_>) -> String {
        format!("{} asks its model", scope.agent)
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        outcome.is_err()
    }

    fn usage(outcome: &Self::Outcome) -> Option<Usage> {
        outcome.as_ref().ok().map(|reply| reply.usage)
    }

    fn identity(&self) -> Value {
        json!(self.authored.stored())
    }

    fn as_model_call(&self) -> Option<&CallModel<'_>> {
        Some(self)
    }
}
