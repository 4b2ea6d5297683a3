//! Writing a crew's `crew.lock`.

use std::collections::BTreeSet;
use std::sync::Arc;

use crewcore::base::problem::{Place, fail_on_errors};
use crewcore::plan::expand::Expander;
use crewcore::plan::{Listing, hidden_text_warning};
use crewcore::run::join_in_order;
use crewcore::values::lockfile::{FILE_NAME, Lockfile, MAX_BYTES, Pins};
use crewcore::values::report::Report;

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
        let sources = &self.0.wiring.sources;
        let is_a_command =
            |index: &usize| sources[*index].server().is_some_and(|server| server.endpoint.is_a_command());
        let indexes: BTreeSet<_> = crew.wiring.distinct_servers().filter(|index| !is_a_command(index)).collect();
        let mut expander = Expander::of_crew(&crew.folder.environment, &crew.spec);
        let mut servers = expand_servers(sources, &indexes, &mut expander, &crew.folder);
        let warnings = fail_on_errors(expander.problems)?.iter().map(ToString::to_string).collect();
        let mut pinned = LockedTools { servers: Vec::new(), warnings };
        for (_, server) in &mut servers {
            server.pins = None;
            server.required = true;
            server.offers_resources = false;
            server.shared = false;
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
            let changes =
                crew.folder.pins.of(&server).and_then(|before| before.restored(&report.secrets).changes_in(&pins));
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
