//! The built-in tools: `fetch`, `files`, and CrewAI's five common ones.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.

mod crewai;
mod fetch;
mod files;
mod paging;

use std::path::Path;
use std::sync::Arc;

use crewcore::base::vars::Environment;
use crewcore::spec::Builtin;
use crewcore::values::toolset::Toolset;

pub use fetch::{Fetch, is_public};
use files::Files;

/// The tools that `builtin` describes. A relative folder starts at `base`.
pub fn open(builtin: &Builtin, base: &Path, environment: &Environment) -> Result<Arc<dyn Toolset>, String> {
    let name = builtin.crewai_name().unwrap_or_default();
    Ok(match builtin {
        Builtin::Fetch(spec) => Arc::new(Fetch::new(spec)?),
        Builtin::Files(spec) => Arc::new(Files::open(spec, base)?),
        Builtin::Serper(spec) => crewai::toolset(name, crewai::Serper::new(spec, environment)),
        Builtin::Scrape(spec) => crewai::toolset(name, crewai::Scrape::new(spec)?),
        Builtin::FileRead(spec) => crewai::toolset(name, crewai::FileRead::new(spec, base)),
        Builtin::FileWriter(spec) => crewai::toolset(name, crewai::FileWriter::new(spec, base)),
        Builtin::DirectoryRead(spec) => crewai::toolset(name, crewai::DirectoryRead::new(spec, base)),
    })
}
