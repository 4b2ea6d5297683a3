//! What a whole service shares.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crewcore::BoxError;
use crewcore::base::problem::{Located, Problem};
use crewcore::spec::LlmSpec;
use crewcore::values::event::Event;
use crewcore::values::model::Model;
use crewcore::values::report::Listener;
use crewhttp::{Clients, Traceparent};
use crewllm::{HostedModels, LoadedModels};
use crewmcp::{Browser, Hub};

use crate::blocking::Executor;
use crate::{Journal, ModelSettings};

pub(crate) type Provider = dyn Fn(&ModelSettings) -> Result<Arc<dyn Model>, BoxError> + Send + Sync;

/// What outlives a kickoff: connection pools, cached tool lists, shared MCP servers, embedded models, and your own model providers.
///
/// It is cheap to clone. A service builds one and gives it to every crew with [`CrewBuilder::runtime`]; a crew that is
/// given none has one of its own. When the last clone is dropped, its shared servers are killed.
///
/// [`CrewBuilder::runtime`]: crate::CrewBuilder::runtime
#[derive(Clone)]
pub struct Runtime(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub settings: RuntimeBuilder,
    pub clients: Clients,
    pub hub: Arc<Hub>,
    pub hosted_models: HostedModels,
    pub loaded_models: LoadedModels,
    #[cfg(feature = "knowledge")]
    pub memory_stores: crewknowledge::memory::Stores,
    /// Last, so that the servers are gone before it is.
    pub executor: Executor,
}

/// The settings of a [`Runtime`].
#[derive(Default)]
#[must_use]
pub struct RuntimeBuilder {
    pub(crate) llm: Option<Located<LlmSpec>>,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) journal: Option<Arc<dyn Journal>>,
    providers: BTreeMap<String, Arc<Provider>>,
    traceparent: Option<Traceparent>,
    browser: Option<Browser>,
    pub(crate) faults: Vec<Problem>,
}

impl Runtime {
    /// A runtime with no settings of its own.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Starts a runtime with settings.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    /// Closes the shared servers in good order. A later kickoff starts them again.
    pub async fn shutdown(&self) {
        self.0.hub.shutdown().await;
    }

    #[cfg(feature = "flow")]
    pub(crate) fn has_models_of_its_own(&self) -> bool {
        self.0.settings.llm.is_some() || !self.0.settings.providers.is_empty()
    }

    /// The user's provider that `model` names, and the model's name there.
    pub(crate) fn provider<'a>(&self, spec: &LlmSpec, model: &'a str) -> Option<(&Provider, &'a str)> {
        let (prefix, name) = spec.provider.as_deref().map(|provider| (provider, model)).or(model.split_once('/'))?;
        Some((&**self.0.settings.providers.get(prefix.trim())?, name))
    }

    /// What is wrong with the runtime's settings, and with the providers that `llms` name.
    pub(crate) fn check<'a>(&'a self, llms: impl Iterator<Item = &'a Located<LlmSpec>>) -> Vec<Problem> {
        let is_built_in = |(llm, _): &(&LlmSpec, _)| {
            llm.code.is_none() && !llm.model.trim().is_empty() && self.provider(llm, &llm.model).is_none()
        };
        let unknown = llms
            .chain(&self.0.settings.llm)
            .flat_map(|llm| llm.chain().into_iter().map(|spec| (spec, &llm.place)))
            .filter(is_built_in)
            .filter_map(|(llm, place)| crewllm::check_provider(llm, place));
        unknown.chain(self.0.settings.faults.iter().cloned()).collect()
    }
}

impl RuntimeBuilder {
    /// Makes `prefix/NAME` mean a model of your own, in YAML and in code. `make` is called at each kickoff.
    pub fn provider<M: Model + 'static>(
        mut self,
        prefix: impl Into<String>,
        make: impl Fn(&ModelSettings) -> Result<M, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.providers.insert(prefix.into(), Arc::new(move |settings| Ok(Arc::new(make(settings)?))));
        self
    }

    /// The [journal](crate::CrewBuilder::journal) of every crew that has none of its own.
    pub fn journal(mut self, journal: impl Journal + 'static) -> Self {
        self.journal = Some(Arc::new(journal));
        self
    }

    /// Calls `listener` with every event of every run. It must not block.
    pub fn on_event(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.listeners.push(Arc::new(listener));
        self
    }

    /// Lets a person sign in when a server asks for OAuth. `show` may block. Without it, only tokens from
    /// `crew mcp login` are used.
    pub fn on_sign_in(mut self, show: impl Fn(&crate::SignIn) + Send + Sync + 'static) -> Self {
        self.browser = Some(Arc::new(show));
        self
    }

    /// Sends a W3C `traceparent` with each request to a model or an MCP server, so that their spans join your trace.
    ///
    /// `of_current_span` is called within the request's `tracing` span.
    pub fn traceparent(mut self, of_current_span: impl Fn() -> Option<String> + Send + Sync + 'static) -> Self {
        self.traceparent = Some(Arc::new(of_current_span));
        self
    }

    /// The runtime. Nothing is started until a kickoff needs it.
    pub fn build(self) -> Runtime {
        let clients = Clients::new(self.traceparent.clone());
        let hub = Arc::new(Hub::new(clients.clone(), self.browser.clone()));
        Runtime(Arc::new(Shared {
            settings: self,
            clients,
            hub,
            hosted_models: HostedModels::default(),
            loaded_models: LoadedModels::default(),
            #[cfg(feature = "knowledge")]
            memory_stores: Default::default(),
            executor: Executor::default(),
        }))
    }
}

impl Default for Runtime {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Runtime").field(&self.0.settings).finish()
    }
}

impl fmt::Debug for RuntimeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuntimeBuilder")
            .field("llm", &self.llm)
            .field("providers", &self.providers.keys())
            .finish_non_exhaustive()
    }
}
