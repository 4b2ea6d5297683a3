//! A crew's `crew.lock`: reading it, checking the crew against it offline, and writing it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crewcore::base::problem::{Place, Problem, fail_on_errors};
use crewcore::base::secrets::Secrets;
use crewcore::load::{read_text_within, shown};
use crewcore::plan::expand::Expander;
use crewcore::plan::{Listing, Offer, Wiring, hidden_text_warning};
use crewcore::prompts::resource_tools;
use crewcore::run::join_in_order;
use crewcore::values::lockfile::{FILE_NAME, Lockfile, MAX_BYTES, Pins};
use crewcore::values::report::Report;

use crate::local::{Toolbox, expand_servers, output_file};
use crate::{Crew, Error, Result};

#[derive(Clone, Default)]
pub(crate) struct Pinning {
    lockfile: Option<Lockfile>,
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
        Ok(Self { lockfile, is_locked: false })
    }

    pub fn of(&self, server: &str) -> Option<&Pins> {
        self.lockfile.as_ref()?.servers.get(server)
    }

    /// The servers that have no pins.
    pub fn check(&self, wiring: &Wiring) -> Vec<Problem> {
        let servers = wiring.distinct_servers().map(|index| &wiring.sources[index]);
        let unpinned =
            servers.filter(|source| (self.is_locked || self.lockfile.is_some()) && self.of(&source.name).is_none());
        let problem = |source: &crewcore::plan::Source| {
            let server = source.server().filter(|server| server.endpoint.in_process.is_none())?;
            let (fault, fix) = (format!("{} is not pinned in {FILE_NAME}", source.label()), "run `crew mcp lock`");
            Some(if self.is_locked { server.place.error(fault, fix) } else { server.place.warning(fault, fix) })
        };
        unpinned.filter_map(problem).collect()
    }

    /// What a run would warn of in the pinned tools, such as a filter that names one which its server lacks.
    pub fn offer_warnings(&self, wiring: &Wiring, agent: &str) -> Vec<String> {
        let listings = wiring.of_agent(agent).iter().filter_map(|index| {
            let source = &wiring.sources[*index];
            let ours = resource_tools().into_iter().filter(|_| source.server().is_some_and(|server| server.resources));
            let pinned = source.server().and(self.of(&source.name))?.tools();
            Some(Listing {
                index: *index,
                source,
                instructions: None,
                tools: Ok(pinned.into_iter().chain(ours).collect()),
            })
        });
        Offer::new(listings.collect(), 0, &Secrets::default()).warnings
    }
}

/// What [`Crew::lock_tools`] found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LockedTools {
    /// Each server that is now in the file.
    pub servers: Vec<LockedServer>,
    /// What is doubtful, such as hidden characters in a description.
    pub warnings: Vec<String>,
}

/// One server in `crew.lock`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LockedServer {
    /// Its name.
    pub name: String,
    /// How many tools it has.
    pub tool_count: usize,
    /// How they differ from the file that was replaced, as indented lines for a person.
    pub changes: Option<String>,
}

impl Crew {
    /// Writes `crew.lock` in the crew's folder, as `crew mcp lock` does. A crew that is built after this uses it.
    ///
    /// If any server cannot be reached, the file stays as it was.
    pub async fn lock_tools(&self) -> Result<LockedTools> {
        crate::blocking::needs_tokio()?;
        let (crew, sources) = (&*self.0, &self.0.wiring.sources);
        let indexes: BTreeSet<_> = crew.wiring.distinct_servers().collect();
        let mut expander = Expander::new(&crew.folder.environment);
        let mut servers = expand_servers(sources, &indexes, &mut expander, &crew.folder);
        let warnings = fail_on_errors(expander.problems)?.iter().map(ToString::to_string).collect();
        let mut pinned = LockedTools { servers: Vec::new(), warnings };
        for (_, server) in &mut servers {
            (server.pins, server.required, server.offers_resources, server.shared) = (None, true, false, false);
        }
        let report = Arc::new(Report::new(expander.secrets, Vec::new()));
        let toolbox = Toolbox::new(sources, servers, crew.runtime.0.hub.clone(), report.clone());
        let listings = join_in_order(indexes.iter().map(|index| toolbox.list(*index))).await;
        toolbox.shutdown().await;

        let mut lockfile = Lockfile::default();
        for Listing { source, tools, instructions, .. } in listings {
            let server = source.name.clone();
            let tools = tools.map_err(|reason| Error::ServerUnavailable {
                server: server.clone(),
                reason: report.secrets.scrub(&reason).into_owned(),
            })?;
            let pins = Pins::of(&tools, instructions.as_deref(), &report.secrets);
            pinned.warnings.extend(hidden_text_warning(&source.label(), &pins.tools()));
            let changes = crew.folder.pins.of(&server).and_then(|before| before.changes_in(&pins));
            pinned.servers.push(LockedServer { name: server.clone(), tool_count: tools.len(), changes });
            lockfile.servers.insert(server, pins);
        }
        let text = lockfile.to_text();
        let written = match text.len() as u64 > MAX_BYTES {
            true => Err(format!("it would be larger than the limit of {} MiB", MAX_BYTES >> 20)),
            false => {
                output_file::replace(&crew.folder.path.join(FILE_NAME), &text, false).map_err(|error| error.to_string())
            }
        };
        let unwritable = |reason| {
            Place::file(FILE_NAME).error(format!("cannot write the file: {reason}"), "check the folder and the servers")
        };
        Ok(written.map(|()| pinned).map_err(unwritable)?)
    }
}
