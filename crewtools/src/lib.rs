//! The built-in tools: `fetch` and `files`.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.

mod fetch;
mod files;
mod paging;

use std::path::Path;
use std::sync::Arc;

use crewcore::spec::Builtin;
use crewcore::values::toolset::Toolset;

pub use fetch::{Fetch, is_public};
use files::Files;

/// The tools that `builtin` describes. A relative folder starts at `base`.
pub fn open(builtin: &Builtin, base: &Path) -> Result<Arc<dyn Toolset>, String> {
    Ok(match builtin {
        Builtin::Fetch(spec) => Arc::new(Fetch::new(spec)?),
        Builtin::Files(spec) => Arc::new(Files::open(spec, base)?),
    })
}
