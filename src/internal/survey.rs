//! The state of a crew's servers, and what each agent would be offered.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crewcore::base::secrets::Secrets;
use crewcore::lock;
use crewcore::plan::expand::Expander;
use crewcore::plan::{AgentGuards, hidden_text_warning};
use crewcore::run::join_in_order;
use crewcore::values::report::Report;
use serde::Serialize;

use crate::live::{Toolbox, expand_servers};
use crate::{Crew, Event};

/// What `crew mcp list --json` prints.
#[derive(Serialize)]
pub struct Survey {
    pub servers: Vec<ServerState>,
    pub agents: Vec<AgentTools>,
    pub warnings: Vec<String>,
    /// Settings that could not be expanded.
    pub errors: Vec<String>,
}

#[derive(Serialize)]
pub struct ServerState {
    pub name: String,
    /// The command or URL, masked.
    pub address: String,
    pub state: State,
    pub error: Option<String>,
    pub transport: Option<String>,
    pub protocol_version: Option<String>,
    /// Until the list had arrived, in seconds.
    pub elapsed: f64,
    pub tool_count: usize,
    /// The server's own names, before any filter and without those that crew.lock withholds.
    pub tools: Vec<String>,
}

#[derive(Serialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Up,
    Down,
}

#[derive(Serialize)]
pub struct AgentTools {
    pub name: String,
    pub role: String,
    /// As the model sees them.
    pub tools: Vec<String>,
}

pub async fn survey(whole: &Crew) -> Survey {
    let whole = &*whole.0;
    let (mut secrets, mut problems, mut expanded) = (Secrets::default(), Vec::new(), Vec::new());
    for crew in whole.crews() {
        let sources = &crew.wiring.sources;
        let mut expander = Expander::of_crew(&crew.folder.environment, &crew.spec);
        let mut servers = expand_servers(sources, &(0..sources.len()).collect(), &mut expander, &crew.folder);
        // Neither a pinned nor a cached list may stand in for the server.
        servers.iter_mut().for_each(|(_, server)| server.required = true);
        secrets.extend(expander.secrets);
        problems.extend(expander.problems);
        expanded.push((sources, servers));
    }
    let (errors, doubts): (Vec<_>, Vec<_>) = problems.iter().partition(|problem| problem.is_error());
    let errors: BTreeSet<_> = errors.into_iter().map(ToString::to_string).collect();
    let connections = Arc::new(Mutex::new(Vec::new()));
    let heard = connections.clone();
    let report = Arc::new(Report::new(secrets, vec![Arc::new(move |event| lock(&heard).push(event.clone()))]));
    whole.warnings.iter().chain(doubts).for_each(|warning| report.warn(warning.to_string()));
    let shared = Toolbox::new(&[], Vec::new(), whole.runtime.0.hub.clone(), report.clone());
    let toolboxes: Vec<_> = expanded.into_iter().map(|(sources, servers)| shared.beside(sources, servers)).collect();

    let mut seen = BTreeSet::new();
    let mut listings = Vec::new();
    for (crew, toolbox) in whole.crews().zip(&toolboxes) {
        let unseen = crew.wiring.distinct_servers().filter(|index| {
            let source = &crew.wiring.sources[*index];
            seen.insert((&source.name, source.server().map(|server| server.endpoint.to_string())))
        });
        listings.extend(unseen.map(|index| state_of(toolbox, index, &report)));
    }
    let mut servers = join_in_order(listings).await;
    for event in lock(&connections).iter() {
        if let Event::ServerConnected { server, transport, protocol_version, .. } = event
            && let Some(state) = servers.iter_mut().find(|state| state.name == *server)
        {
            state.transport = Some(transport.clone());
            state.protocol_version = Some(protocol_version.clone());
        }
    }
    let mut agents = Vec::new();
    for (crew, toolbox) in whole.crews().zip(&toolboxes).filter(|(crew, _)| !crew.may_lack_a_model) {
        for (name, agent) in &crew.spec.agents {
            let offer = toolbox.offer(crew.wiring.of_agent(name)).await;
            let idle_guards = AgentGuards::of(name, agent).warnings(&offer);
            offer.warnings.iter().chain(&idle_guards).for_each(|warning| report.warn(warning));
            let tools = offer.tools.iter().map(|tool| tool.definition.name().to_owned()).collect();
            agents.push(AgentTools { name: name.clone(), role: agent.role.trim().to_owned(), tools });
        }
    }
    futures::join!(shared.shutdown(), whole.runtime.shutdown());
    Survey { servers, agents, warnings: report.conclude(None).warnings, errors: errors.into_iter().collect() }
}

async fn state_of(toolbox: &Toolbox<'_>, index: usize, report: &Report) -> ServerState {
    let started = Instant::now();
    let listing = toolbox.list(index).await;
    let scrub = |text: &str| report.secrets.scrub(text).into_owned();
    let tools: Vec<_> = listing.tools.iter().flatten().map(|tool| tool.name().to_owned()).collect();
    listing
        .tools
        .iter()
        .filter_map(|tools| hidden_text_warning(&listing.source.label(), tools))
        .for_each(|warning| report.warn(warning));
    ServerState {
        transport: None,
        protocol_version: None,
        name: listing.source.name.clone(),
        address: listing.source.server().map(|server| scrub(&server.endpoint.to_string())).unwrap_or_default(),
        state: if listing.tools.is_ok() { State::Up } else { State::Down },
        error: listing.tools.err().as_deref().map(scrub),
        elapsed: started.elapsed().as_secs_f64(),
        tool_count: tools.len(),
        tools,
    }
}
