//! Model providers: which one a name means, and how each is spoken to.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.

mod exchange;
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

use std::sync::Arc;

use crewcore::model::Model;
use crewcore::plan::expand::Expander;
use crewcore::problem::Located;
use crewcore::spec::LlmSpec;
use crewhttp::Clients;

pub use local::LoadedModels;
pub use providers::{check_provider, context_window, local_name};

/// The model that `spec` names. Nothing is contacted yet; what is missing goes to the expander's problems.
pub fn hosted(spec: &Located<LlmSpec>, expander: &mut Expander<'_>, clients: &Clients) -> Option<Arc<dyn Model>> {
    let settings = settings::Settings::new(spec, expander)?;
    Some(Arc::new(exchange::HostedModel::new(settings, clients.clone())))
}
