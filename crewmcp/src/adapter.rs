//! The crew-scoped adapter: one lazy connection for each server, and none left when the kickoff ends.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use async_trait::async_trait;
use crewcore::lock;
use crewcore::plan::Connector;
use crewcore::plan::server::{Server, ServerKey};
use crewcore::run::join_in_order;
use crewcore::spec::Material;
use crewcore::values::context::RunContext;
use crewcore::values::failure::Failure;
use crewcore::values::report::Report;
use crewcore::values::tools::ToolResult;
use crewcore::values::toolset::Toolset;

use crate::Hub;
use crate::connection::Connection;
use crate::server_tools::ServerTools;

pub struct Adapter {
    hub: Arc<Hub>,
    report: Arc<Report>,
    links: Mutex<BTreeMap<ServerKey, Arc<Link>>>,
}

/// One kickoff's view of a connection.
pub(crate) struct Link {
    pub connection: Arc<Connection>,
    /// Why the server was given up on. It is remembered so that a dead server costs its timeout once.
    pub down: OnceLock<String>,
    /// Set when it is locked and differs from its pins.
    pub violation: OnceLock<Failure>,
    /// Held while it is connected to, signed in to or listed.
    pub turn: tokio::sync::Mutex<()>,
    is_shared: bool,
}

impl Adapter {
    pub fn new(hub: Arc<Hub>, report: Arc<Report>) -> Self {
        Self { hub, report, links: Mutex::default() }
    }

    fn tools_of(&self, server: Server) -> ServerTools {
        let new_link = || {
            let connection =
                if server.shared { self.hub.shared(&server) } else { Arc::new(Connection::new(&server, &self.hub)) };

            Arc::new(Link {
                connection,
                down: Default::default(),
                violation: Default::default(),
                turn: Default::default(),
                is_shared: server.shared,
            })
        };
        let link = lock(&self.links).entry(server.key()).or_insert_with(new_link).clone();
        ServerTools::new(server, link, self.hub.clone(), self.report.clone())
    }
}

#[async_trait]
impl Connector for Adapter {
    fn toolset(&self, server: Server) -> Arc<dyn Toolset> {
        Arc::new(self.tools_of(server))
    }

    async fn read(&self, server: Server, material: Material<'_>, context: &RunContext) -> Result<ToolResult, Failure> {
        self.tools_of(server).read(material, context).await
    }

    /// Of a pinned server, only what was pinned is ever shown.
    fn instructions(&self, server: &Server) -> Option<String> {
        let connection = lock(&self.links).get(&server.key()).filter(|_| server.shows_instructions)?.connection.clone();
        match &server.pins {
            Some(pins) => pins.instructions.as_deref().map(str::to_owned),
            None if connection.has_listed() => connection.instructions(),
            None => self.hub.cached_list(server)?.instructions,
        }
    }

    fn check_pins(&self) -> Result<(), Failure> {
        lock(&self.links).values().find_map(|link| link.violation.get().cloned()).map_or(Ok(()), Err)
    }

    async fn shutdown(&self) {
        let links = std::mem::take(&mut *lock(&self.links));
        join_in_order(links.values().filter(|link| !link.is_shared).map(|link| link.connection.close())).await;
    }
}
