//! Model providers: which one a name means, and how each is spoken to.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.
//!
//! A name and the environment become `settings`. For each request, an `exchange` makes a `draft` that the model takes,
//! has a `wire` format write its `body`, and reads the reply's `frames`. A `refusal` may call for an `adjustment`.

mod address;
mod adjustment;
mod body;
mod catalogue;
mod credentials;
mod draft;
#[cfg(feature = "embeddings")]
mod embeddings;
mod exchange;
mod families;
mod frames;
mod images;
#[cfg(feature = "local")]
mod local;
#[cfg(not(feature = "local"))]
#[path = "no_local.rs"]
mod local;
mod providers;
mod refusal;
mod schema;
mod settings;
mod wire;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crewcore::base::problem::Located;
use crewcore::lock;
use crewcore::plan::expand::Expander;
use crewcore::spec::LlmSpec;
use crewcore::values::model::Model;
use crewhttp::Clients;
use url::Url;

pub use catalogue::Tariff;
pub use families::may_think_unmarked;
pub use local::LoadedModels;
pub use providers::{check_provider, local_name};

use credentials::Variables;
use exchange::{HostedModel, Known};
use providers::{Format, Provider};
use settings::Settings;

/// A service may give every user an address of their own.
const MAX_KNOWN_MODELS: usize = 1024;

/// A hosted model, and what is known of it.
pub struct Hosted {
    /// The provider's first prefix.
    pub provider: &'static str,
    pub name: String,
    pub context_window: Option<u32>,
    pub tariff: Option<Tariff>,
    settings: Arc<Settings>,
    clients: Clients,
    known: Arc<Known>,
}

impl Hosted {
    /// Each agent needs its own, since it keeps the conversation as it was written.
    pub fn model(&self) -> Arc<dyn Model> {
        Arc::new(HostedModel::new(self.settings.clone(), self.clients.clone(), self.known.clone()))
    }
}

/// What decides which requests a model refuses, and whose credentials are used for it.
type Identity = (Url, String, Format, Option<String>, Option<Variables>);

/// What one runtime has learnt of hosted models.
#[derive(Default)]
pub struct HostedModels(Mutex<BTreeMap<Identity, Arc<Known>>>);

impl HostedModels {
    /// The model that `spec` names. Nothing is contacted yet; what is missing goes to the expander's problems.
    pub fn get(&self, spec: &Located<LlmSpec>, expander: &mut Expander<'_>, clients: &Clients) -> Option<Hosted> {
        let settings = Settings::new(spec, expander)?;
        Some(Hosted {
            provider: Provider::at(&settings.endpoint.base).unwrap_or(settings.endpoint.provider).name(),
            name: settings.model.clone(),
            context_window: settings.context_window,
            tariff: settings.published.tariff,
            known: self.known(&settings),
            settings: Arc::new(settings),
            clients: clients.clone(),
        })
    }

    /// As [`Self::get`], for a model that gives vectors.
    #[cfg(feature = "embeddings")]
    pub fn embedder(
        &self,
        spec: &Located<LlmSpec>,
        expander: &mut Expander<'_>,
        clients: &Clients,
    ) -> Option<Arc<dyn crewcore::values::embedder::Embedder>> {
        let settings = Settings::new(spec, expander)?;
        let Some(url) = settings.endpoint.embeddings_url(&settings.model) else {
            let fault = format!("{} cannot be the `embedder`", settings.label());
            expander
                .problems
                .push(spec.place.error(fault, "name one of OpenAI, Azure, Gemini or Ollama, or a local one"));
            return None;
        };
        let known = self.known(&settings);
        let model = HostedModel::new(Arc::new(settings), clients.clone(), known);
        Some(Arc::new(embeddings::HostedEmbedder { model, url, max_retries: spec.max_retries }))
    }

    fn known(&self, settings: &Settings) -> Arc<Known> {
        let identity = (
            settings.endpoint.base.clone(),
            settings.model.clone(),
            settings.endpoint.format,
            settings.reasoning_effort.clone(),
            settings.credentials.chain_variables.clone(),
        );
        let mut all = lock(&self.0);
        if all.len() >= MAX_KNOWN_MODELS && !all.contains_key(&identity) {
            all.pop_first();
        }
        all.entry(identity).or_default().clone()
    }
}
