//! A flow that chats.

use crewcore::base::problem::Located;
use crewflow::spec::{ConversationalSpec, RouterSpec};

use crate::Llm;
use crate::define::Faults;

/// Makes each run of a flow one turn of a chat, whose input is `message`.
///
/// After any methods that start the flow, a model chooses a route: a label that some method listens for, `converse` to
/// reply by itself, or `end`.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Conversational {
    spec: ConversationalSpec,
    faults: Faults,
}

impl Conversational {
    /// A chat with the flow's own model.
    pub fn new() -> Self {
        Self::default()
    }

    /// The model that replies and routes.
    #[track_caller]
    pub fn llm(mut self, llm: impl Into<Llm>) -> Self {
        self.spec.llm = Some(llm.into().declare(&mut self.faults));
        self
    }

    /// What the model that replies is told.
    pub fn system_prompt(mut self, prompt: impl Into<String>) -> Self {
        self.spec.system_prompt = Some(prompt.into());
        self
    }

    /// Another model to choose the route.
    #[track_caller]
    pub fn router_llm(mut self, llm: impl Into<Llm>) -> Self {
        self.router().llm = Some(llm.into().declare(&mut self.faults));
        self
    }

    /// What the router is told, beside the routes.
    pub fn router_prompt(mut self, prompt: impl Into<String>) -> Self {
        self.router().prompt = Some(prompt.into());
        self
    }

    /// Adds a route. With none, each label that is listened for is one, and its method's description says what for.
    pub fn route(mut self, label: impl Into<String>, description: impl Into<String>) -> Self {
        let label = label.into();
        self.router().routes.push(label.clone());
        self.router().route_descriptions.insert(label, description.into());
        self
    }

    /// The route for an answer that names none. Default: `converse`.
    pub fn fallback_intent(mut self, label: impl Into<String>) -> Self {
        self.router().fallback_intent = Some(label.into());
        self
    }

    fn router(&mut self) -> &mut RouterSpec {
        self.spec.router.get_or_insert_default()
    }

    #[track_caller]
    pub(super) fn declare(self, faults: &mut Faults) -> Located<ConversationalSpec> {
        faults.0.extend(self.faults.0);
        Located::here(self.spec)
    }
}
