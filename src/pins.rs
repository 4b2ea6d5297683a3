//! A crew's `crew.lock`, and what can be checked against it offline.

use std::path::Path;
use std::sync::Arc;

use crewcore::base::problem::{Place, Problem};
use crewcore::load::{read_text_within, shown};
use crewcore::plan::Wiring;
use crewcore::values::lockfile::{FILE_NAME, Lockfile, MAX_BYTES, Pins};

#[derive(Clone, Default)]
pub(crate) struct Pinning {
    /// Its own, and then that of any flow that it is in.
    lockfiles: Vec<Arc<Lockfile>>,
    /// Whether any departure from the file is an error.
    pub is_locked: bool,
}

impl Pinning {
    /// The text that `#[crew]` embedded, else the file in `dir` if there is one.
    pub fn read(embedded: Option<&str>, dir: Option<&Path>) -> Result<Self, Problem> {
        let lockfile = match (embedded, dir.map(|dir| dir.join(FILE_NAME)).filter(|path| path.exists())) {
            (Some(text), _) => Some(Lockfile::parse(&Place::file(FILE_NAME), text)?),
            (None, Some(path)) => {
                Some(Lockfile::parse(&Place::file(&shown(&path)), &read_text_within(&path, MAX_BYTES)?)?)
            }
            (None, None) => None,
        };
        Ok(Self { lockfiles: lockfile.into_iter().map(Arc::new).collect(), is_locked: false })
    }

    #[cfg(feature = "flow")]
    pub fn within(mut self, outer: &Self) -> Self {
        self.lockfiles.extend_from_slice(&outer.lockfiles);
        self.is_locked |= outer.is_locked;
        self
    }

    pub fn of(&self, server: &str) -> Option<&Pins> {
        self.lockfiles.iter().find_map(|lockfile| lockfile.servers.get(server))
    }

    /// The servers that have no pins.
    pub fn check(&self, wiring: &Wiring) -> Vec<Problem> {
        let servers = wiring.distinct_servers().map(|index| &wiring.sources[index]);
        let unpinned =
            servers.filter(|source| (self.is_locked || !self.lockfiles.is_empty()) && self.of(&source.name).is_none());
        let problem = |source: &crewcore::plan::Source| {
            let server = source.server().filter(|server| server.endpoint.can_be_pinned())?;
            let fault = format!("{} is not pinned in {FILE_NAME}", source.label());
            let fix = "run `crew mcp lock`";
            Some(if self.is_locked { server.place.error(fault, fix) } else { server.place.warning(fault, fix) })
        };
        unpinned.filter_map(problem).collect()
    }
}
