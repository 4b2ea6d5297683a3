//! What outlives a kickoff: HTTP pools, cached tool lists and shared servers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crewcore::lock;
use crewcore::plan::server::{Server, ServerKey};
use crewcore::run::join_in_order;
use crewcore::values::tools::ToolDefinition;
use crewhttp::Clients;

use crate::Browser;
use crate::connection::Connection;

/// A service may give every user a key of their own, and so a server of their own.
const MAX_CACHED_LISTS: usize = 1024;

#[derive(Clone)]
pub(crate) struct CachedList {
    pub tools: Arc<[ToolDefinition]>,
    pub instructions: Option<String>,
}

pub struct Hub {
    pub(crate) clients: Clients,
    pub(crate) browser: Option<Browser>,
    lists: Mutex<BTreeMap<ServerKey, CachedList>>,
    shared: Mutex<BTreeMap<ServerKey, Arc<Connection>>>,
}

impl Hub {
    pub fn new(clients: Clients, browser: Option<Browser>) -> Self {
        Self { clients, browser, lists: Mutex::default(), shared: Mutex::default() }
    }

    /// Closes the shared servers. A later kickoff starts them again.
    pub async fn shutdown(&self) {
        let connections = std::mem::take(&mut *lock(&self.shared));
        join_in_order(connections.values().map(|connection| connection.close())).await;
    }

    pub(crate) fn shared(&self, server: &Server) -> Arc<Connection> {
        lock(&self.shared).entry(server.key()).or_insert_with(|| Arc::new(Connection::new(server, self))).clone()
    }

    pub(crate) fn cached_list(&self, server: &Server) -> Option<CachedList> {
        lock(&self.lists).get(&server.key()).cloned()
    }

    pub(crate) fn cache_list(&self, server: &Server, list: CachedList) {
        let mut lists = lock(&self.lists);
        if lists.len() >= MAX_CACHED_LISTS {
            lists.pop_first();
        }
        lists.insert(server.key(), list);
    }
}
