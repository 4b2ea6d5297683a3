//! Writing a crew's `crew.lock`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crewcore::base::problem::{Place, fail_on_errors};
use crewcore::plan::expand::Expander;
use crewcore::plan::{Listing, hidden_text_warning};
use crewcore::run::join_in_order;
use crewcore::values::lockfile::{FILE_NAME, Lockfile, MAX_BYTES, Pins};
use crewcore::values::report::Report;

use crate::crew::Definition;
use crate::live::{Toolbox, expand_servers};
use crate::{Crew, Error, Result, output_file};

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
        let crew = &*self.0;
        let mut pinned = LockedTools { servers: Vec::new(), warnings: Vec::new() };
        let mut lockfile = Lockfile::default();
        let mut addresses = BTreeMap::new();
        for within in crew.crews() {
            let indexes = within.unseen_servers(&mut addresses)?;
            within.pin(&indexes, &mut lockfile, &mut pinned).await?;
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

impl Definition {
    /// Its servers that no other crew of its flow has brought. `addresses` has theirs, by name.
    fn unseen_servers(&self, addresses: &mut BTreeMap<String, String>) -> Result<BTreeSet<usize>> {
        let mut unseen = BTreeSet::new();
        for index in self.wiring.distinct_servers() {
            let source = &self.wiring.sources[index];
            let Some(server) = source.server().filter(|server| !server.endpoint.is_a_command()) else { continue };
            let address = server.endpoint.to_string();
            match addresses.insert(source.name.clone(), address.clone()) {
                None => _ = unseen.insert(index),
                Some(known) if known == address => {}
                Some(_) => {
                    let fault = format!(
                        "two different servers are named `{}`, and {FILE_NAME} knows each by its name",
                        source.name
                    );
                    return Err(server.place.error(fault, "give one another `name`").into());
                }
            }
        }
        Ok(unseen)
    }

    async fn pin(&self, indexes: &BTreeSet<usize>, lockfile: &mut Lockfile, pinned: &mut LockedTools) -> Result<()> {
        let sources = &self.wiring.sources;
        let mut expander = Expander::of_crew(&self.folder.environment, &self.spec);
        let mut servers = expand_servers(sources, indexes, &mut expander, &self.folder);
        pinned.warnings.extend(fail_on_errors(expander.problems)?.iter().map(ToString::to_string));
        for (_, server) in &mut servers {
            server.pins = None;
            server.required = true;
            server.offers_resources = false;
            server.shared = false;
        }
        let report = Arc::new(Report::new(expander.secrets, Vec::new()));
        let toolbox = Toolbox::new(sources, servers, self.runtime.0.hub.clone(), report.clone());
        let listings = join_in_order(indexes.iter().map(|index| toolbox.list(*index))).await;
        toolbox.shutdown().await;

        for Listing { source, tools, instructions, .. } in listings {
            let server = source.name.clone();
            let tools = tools.map_err(|reason| Error::ServerUnavailable {
                server: server.clone(),
                reason: report.secrets.scrub(&reason).into_owned(),
            })?;
            let pins = Pins::of(&tools, instructions.as_deref(), &report.secrets);
            pinned.warnings.extend(hidden_text_warning(&source.label(), &pins.tools()));
            let changes =
                self.folder.pins.of(&server).and_then(|before| before.restored(&report.secrets).changes_in(&pins));
            pinned.servers.push(LockedServer { name: server.clone(), tool_count: tools.len(), changes });
            lockfile.servers.insert(server, pins);
        }
        Ok(())
    }
}
