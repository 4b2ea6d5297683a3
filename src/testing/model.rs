use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use crewcore::lock;
use crewcore::values::model::{
    Message, Model, ModelError, ModelErrorKind, ModelReply, ModelRequest, TextStream, ToolCall,
};
use serde_json::Value;

type Step = Box<dyn FnOnce(&ModelRequest) -> Result<ModelReply, ModelError> + Send>;

/// A model for tests, which gives the replies that it was told to, one for each request.
///
/// A request past the end of the script fails the run. Clones share the script and the record of requests.
#[derive(Clone, Default)]
#[must_use]
pub struct ScriptedModel {
    steps: Arc<Mutex<VecDeque<Step>>>,
    requests: Arc<Mutex<Vec<ModelRequest>>>,
}

impl ScriptedModel {
    /// A model with an empty script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Next, it answers with `text`. For a typed task, pass `json!({ … })`.
    pub fn says(self, text: impl ToString) -> Self {
        self.replies(ModelReply::text(text.to_string()))
    }

    /// Next, it calls one tool, by the name that the model sees.
    pub fn calls(self, tool: impl Into<String>, arguments: Value) -> Self {
        self.replies(ModelReply::calls([ToolCall::new(tool, arguments)]))
    }

    /// Next, it gives `reply`.
    pub fn replies(self, reply: ModelReply) -> Self {
        self.responds(|_| reply)
    }

    /// Next, it gives what `respond` makes of the request.
    pub fn responds(self, respond: impl FnOnce(&ModelRequest) -> ModelReply + Send + 'static) -> Self {
        lock(&self.steps).push_back(Box::new(|request| Ok(respond(request))));
        self
    }

    /// Next, it fails.
    pub fn fails(self, error: ModelError) -> Self {
        lock(&self.steps).push_back(Box::new(|_| Err(error)));
        self
    }

    /// The requests that it has had.
    pub fn requests(&self) -> Vec<ModelRequest> {
        lock(&self.requests).clone()
    }

    /// All the text of the last request: the persona, the task, earlier replies and tool results.
    pub fn transcript(&self) -> String {
        let request = lock(&self.requests).last().cloned().unwrap_or_default();
        let texts = request.messages.iter().map(Message::text);
        [request.system.as_str()].into_iter().chain(texts).collect::<Vec<_>>().join("\n\n")
    }

    /// How many replies of the script have not been asked for.
    pub fn remaining(&self) -> usize {
        lock(&self.steps).len()
    }
}

#[async_trait]
impl Model for ScriptedModel {
    async fn complete(&self, request: &ModelRequest, stream: &TextStream<'_>) -> Result<ModelReply, ModelError> {
        lock(&self.requests).push(request.clone());
        let step = lock(&self.steps).pop_front().ok_or_else(|| {
            let fault = format!("the scripted model has no reply for request {}; add one", lock(&self.requests).len());
            ModelError::new(ModelErrorKind::Rejected, fault)
        })?;
        step(request).inspect(|reply| reply.text.split_inclusive(' ').for_each(|word| stream.send(word)))
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel").field("remaining", &self.remaining()).finish_non_exhaustive()
    }
}
