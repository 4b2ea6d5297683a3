//! Knowledge, memory and input files. Each is stored, so that a resume or a replay sees what the run saw.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::ranking::Scores;
use crate::step::{Kind, Live, LiveKnowledge, Request, Step};
use crate::values::failure::Failure;
use crate::values::knowledge::{Attachment, NewMemory, Retrieved};
use crate::values::scope::Scope;

/// What the step's agent is given before it starts.
#[derive(Serialize, Deserialize)]
pub struct Retrieve<'a> {
    pub query: Cow<'a, str>,
    pub memory_scope: Option<Cow<'a, str>>,
}

impl Request for Retrieve<'_> {
    type Outcome = Result<Retrieved, Failure>;

    const KIND: Kind = Kind::Material;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        live.knowledge(step).retrieve(step, &self.query, self.memory_scope.as_deref()).await
    }

    fn summary(&self, scope: Scope<'_>) -> String {
        format!("retrieve for {}", scope.agent)
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        outcome.is_err()
    }

    fn identity(&self) -> Value {
        json!({ "retrieve": { "scope": self.memory_scope } })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Remember<'a> {
    pub scope: Cow<'a, str>,
    pub memories: Vec<NewMemory>,
}

impl Request for Remember<'_> {
    type Outcome = Result<(), Failure>;

    const KIND: Kind = Kind::Material;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        live.knowledge(step).remember(step, &self.scope, &self.memories).await
    }

    fn summary(&self, _: Scope<'_>) -> String {
        "remember".to_owned()
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        outcome.is_err()
    }

    fn identity(&self) -> Value {
        json!({ "remember": { "scope": self.scope } })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ReadInputFile<'a> {
    pub path: Cow<'a, str>,
}

impl Request for ReadInputFile<'_> {
    type Outcome = Result<Attachment, Failure>;

    const KIND: Kind = Kind::Material;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        live.knowledge(step).read_input_file(step, &self.path).await
    }

    fn summary(&self, _: Scope<'_>) -> String {
        "read an input file".to_owned()
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        outcome.is_err()
    }

    fn identity(&self) -> Value {
        json!({ "attach": self.path })
    }
}

/// Ranks `texts` with the embedder of the step's agent.
#[derive(Serialize, Deserialize)]
pub struct RankByMeaning<'a> {
    pub query: Cow<'a, str>,
    pub texts: Vec<String>,
}

impl Request for RankByMeaning<'_> {
    type Outcome = Result<Scores, Failure>;

    const KIND: Kind = Kind::Material;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        live.knowledge(step).rank(step, &self.query, &self.texts).await
    }

    fn summary(&self, scope: Scope<'_>) -> String {
        format!("rank the tools of {}", scope.agent)
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        outcome.is_err()
    }

    fn identity(&self) -> Value {
        json!({ "rank": self.query })
    }
}
