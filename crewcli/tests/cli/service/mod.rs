//! `crew serve` and `crew chat`.

mod chat;
mod conversational;
mod guards;
mod jobs;
mod mcp;
mod protocols;
mod remote_agents;
mod restarts;
mod stored;

use crewtest::{MockModel, Project, Served};
use serde_json::Value;

use crate::crew;

const TOKEN: &str = "a-token-of-good-length";

fn serve(project: &Project, model: &MockModel, flags: &[&str]) -> Served {
    Served::start(crew(project, &["serve", "--http", "0"]).args(flags).envs(model.variables()))
}

fn types_of(events: &[(u64, Value)]) -> Vec<&str> {
    events.iter().map(|(_, event)| event["type"].as_str().unwrap()).collect()
}
