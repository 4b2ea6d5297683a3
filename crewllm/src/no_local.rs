//! What stands in for the embedded model in a build without it.

use std::path::Path;
use std::sync::Arc;

use crewcore::base::problem::Located;
use crewcore::plan::expand::Expander;
use crewcore::spec::LlmSpec;
use crewcore::values::model::Model;

#[derive(Default)]
#[non_exhaustive]
pub struct LoadedModels;

impl LoadedModels {
    pub fn get(
        &self,
        name: &str,
        spec: &Located<LlmSpec>,
        _: &Path,
        expander: &mut Expander<'_>,
    ) -> Option<Arc<dyn Model>> {
        lacking(name, spec, expander)
    }

    #[cfg(feature = "embeddings")]
    pub fn embedder(
        &self,
        name: &str,
        spec: &Located<LlmSpec>,
        _: &Path,
        expander: &mut Expander<'_>,
    ) -> Option<Arc<dyn crewcore::values::embedder::Embedder>> {
        lacking(name, spec, expander)
    }
}

fn lacking<T>(name: &str, spec: &Located<LlmSpec>, expander: &mut Expander<'_>) -> Option<T> {
    let fix = "add features = [\"local\"] to the crewkit dependency, and build with --release";
    expander.problems.push(spec.place.error(format!("`{name}` needs the embedded model, which this build lacks"), fix));
    None
}
