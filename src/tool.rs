//! One tool that can be called or given to an agent.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::base::panics::catch_panic;
use crewcore::spec::{AgentFn, Code, ServerSpec, ToolCode};
use crewcore::values::context::{RunContext, StateKey, States, with_states};
use crewcore::values::tools::typed::{read, schema_of};
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result};

type Handler = dyn Fn(Value, RunContext) -> BoxFuture<'static, ToolResult> + Send + Sync;

/// A tool: a `#[tool]` function, a closure, or one of an [`McpAdapter`](crate::McpAdapter)'s. It is cheap to clone.
#[derive(Clone)]
pub struct Tool {
    definition: ToolDefinition,
    handler: Arc<Handler>,
    pub(crate) needs: Vec<StateKey>,
    pub(crate) max_result_chars: usize,
    pub(crate) is_for: Option<Arc<AgentFn>>,
    pub(crate) needs_approval: bool,
    pub(crate) approval_conditions: Vec<String>,
    is_safe_to_repeat: bool,
}

impl Tool {
    /// A tool from a closure. `A` is a struct of its arguments, and gives their schema.
    ///
    /// The model reads a string as it is, any other value as JSON, and an error as a failed call.
    ///
    /// ```
    /// use crewkit::prelude::*;
    ///
    /// #[typed]
    /// struct Price {
    ///     net: f64,
    /// }
    ///
    /// let rate = 0.2;
    /// let add_tax = Tool::new("add_tax", "Adds tax to a price.", move |price: Price, _| async move {
    ///     Ok(price.net * (1.0 + rate))
    /// });
    /// ```
    pub fn new<A, T, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        run: impl Fn(A, RunContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: JsonSchema + DeserializeOwned,
        T: Serialize + 'static,
        F: Future<Output = Result<T, BoxError>> + Send + 'static,
    {
        Self::of(ToolDefinition::new(name, description, schema_of::<A>()), move |arguments, context| {
            match read(&arguments) {
                Ok(arguments) => run(arguments, context).map(|outcome| outcome.map_or_else(failure, success)).boxed(),
                Err(reason) => {
                    std::future::ready(ToolResult::error(format!("the arguments are not valid: {reason}"))).boxed()
                }
            }
        })
    }

    pub(crate) fn of(
        definition: ToolDefinition,
        handler: impl Fn(Value, RunContext) -> BoxFuture<'static, ToolResult> + Send + Sync + 'static,
    ) -> Self {
        Self {
            definition,
            handler: Arc::new(handler),
            needs: Vec::new(),
            max_result_chars: ServerSpec::MAX_RESULT_CHARS,
            is_for: None,
            needs_approval: false,
            approval_conditions: Vec::new(),
            is_safe_to_repeat: false,
        }
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        self.definition.name()
    }

    /// What it does.
    pub fn description(&self) -> &str {
        self.definition.description()
    }

    /// The JSON Schema of its arguments.
    pub fn parameters(&self) -> &Value {
        self.definition.parameters()
    }

    /// MCP's hints on its behaviour, or null.
    pub fn annotations(&self) -> &Value {
        self.definition.annotations()
    }

    /// The same tool under another name.
    #[must_use]
    pub fn rename(self, name: impl Into<String>) -> Self {
        Self { definition: self.definition_as(name), ..self }
    }

    /// Whether a call may be made again when a crash left its outcome unknown. Otherwise a resumed run pauses there.
    #[must_use]
    pub fn safe_to_repeat(self, is_safe_to_repeat: bool) -> Self {
        Self { is_safe_to_repeat, ..self }
    }

    /// The tool with a value for its [`State<T>`](crate::State) argument, in place of the run's. A test needs it to
    /// [`call`](Self::call) such a tool.
    #[must_use]
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        let mut states = States::default();
        states.insert(value);
        self.needs.retain(|key| !states.contains(key));
        let handler = self.handler.clone();
        Self { handler: Arc::new(move |arguments, context| handler(arguments, with_states(context, &states))), ..self }
    }

    pub(crate) fn definition_as(&self, name: impl Into<String>) -> ToolDefinition {
        ToolDefinition::new(name, self.description(), self.parameters().clone())
            .with_annotations(self.annotations().clone())
    }

    /// Calls the tool, with no agent and no model. `arguments` is a JSON object, a struct, or `()` for none.
    ///
    /// A result that is marked as an error becomes [`Error::Tool`].
    pub fn call<A: Serialize>(
        &self,
        arguments: A,
    ) -> impl Future<Output = Result<ToolResult>> + Send + 'static + use<A> {
        let tool = self.clone();
        let arguments = serde_json::to_value(arguments);
        async move {
            let result = match arguments {
                Ok(Value::Null) => tool.run(serde_json::json!({}), &RunContext::default()).await,
                Ok(arguments @ Value::Object(_)) => tool.run(arguments, &RunContext::default()).await,
                Ok(_) => ToolResult::error("its arguments must be a JSON object"),
                Err(error) => ToolResult::error(format!("its arguments cannot be written as JSON: {error}")),
            };
            if result.is_error() {
                return Err(Error::Tool { name: tool.name().to_owned(), reason: result.text().to_owned() });
            }
            Ok(result)
        }
    }

    pub(crate) async fn run(&self, arguments: Value, context: &RunContext) -> ToolResult {
        catch_panic(async { (self.handler)(arguments, context.clone()).await }).await.unwrap_or_else(ToolResult::error)
    }

    pub(crate) fn into_code(self) -> Code<ToolCode> {
        let name = self.name().to_owned();
        let needs = self.needs.clone();
        let is_for = self.is_for.clone();
        let approval_conditions = self.approval_conditions.clone();
        let Self { max_result_chars, needs_approval, .. } = self;
        let safe_to_repeat = self.is_safe_to_repeat.then(|| name.clone()).into_iter().collect();
        Code::new(
            name,
            Arc::new(ToolCode {
                toolset: Arc::new(Bundle(vec![self])),
                max_result_chars,
                needs,
                is_for,
                needs_approval,
                approval_conditions,
                safe_to_repeat,
            }),
        )
    }
}

/// A `#[tool]` function is a function that makes a tool.
impl<F: FnOnce() -> Tool> From<F> for Tool {
    fn from(make: F) -> Self {
        make()
    }
}

impl From<&Tool> for Tool {
    fn from(tool: &Tool) -> Self {
        tool.clone()
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.name()).finish()
    }
}

fn success<T: Serialize + 'static>(value: T) -> ToolResult {
    if let Some(result) = (&value as &dyn Any).downcast_ref::<ToolResult>() {
        return result.clone();
    }
    match serde_json::to_value(value) {
        Ok(Value::String(text)) => ToolResult::success(text),
        Ok(Value::Null) => ToolResult::success(""),
        Ok(json) => ToolResult::success("").with_json(json),
        Err(error) => ToolResult::error(format!("the tool ran, but its result cannot be written as JSON: {error}")),
    }
}

fn failure(error: BoxError) -> ToolResult {
    ToolResult::error(error.to_string())
}

/// Tools as one toolset.
pub(crate) struct Bundle(pub Vec<Tool>);

#[async_trait]
impl Toolset for Bundle {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        Ok(self.0.iter().map(|tool| tool.definition.clone()).collect())
    }

    async fn call(&self, name: &str, arguments: Value, context: &RunContext) -> ToolResult {
        match self.0.iter().find(|tool| tool.name() == name) {
            Some(tool) => (tool.handler)(arguments, context.clone()).await,
            None => ToolResult::error(format!("there is no tool named `{name}`")),
        }
    }
}
