//! `crew mcp list`.

use std::path::Path;

use crewkit::internal::project;
use crewkit::internal::survey::{State, Survey, survey};

use crate::exit::{Exit, Outcome};
use crate::screen::{self, counted};

pub async fn list(dir: &Path, json: bool) -> Outcome {
    let survey = survey(&project::for_listing(dir)?).await;
    survey.warnings.iter().for_each(screen::warn);
    if json {
        screen::print_json(&survey)?
    } else {
        screen::print(&table(&survey).join("\n"))?
    }
    let health = if survey.servers.iter().all(|server| server.state == State::Up) { Exit::Done } else { Exit::Failed };
    Ok(survey.errors.iter().fold(health, |_, error| screen::fail(Exit::Usage, error)))
}

fn table(survey: &Survey) -> Vec<String> {
    let width = survey.servers.iter().map(|server| server.name.chars().count()).max().unwrap_or_default();
    let mut lines =
        vec![if survey.servers.is_empty() { "This project has no MCP servers." } else { "Servers" }.to_owned()];
    for server in &survey.servers {
        let state = match &server.error {
            None => {
                let agreed: String = [&server.transport, &server.protocol_version]
                    .into_iter()
                    .flatten()
                    .map(|fact| format!(", {fact}"))
                    .collect();
                format!("up    {} in {:.2} s{agreed}", counted(server.tool_count, "tool"), server.elapsed)
            }
            Some(_) => "down".to_owned(),
        };
        lines.push(format!("  {:width$}  {state}  ({})", server.name, server.address));
        lines
            .extend(server.error.iter().flat_map(|error| error.lines()).map(|line| format!("  {:width$}  {line}", "")));
    }
    for agent in &survey.agents {
        lines.push(format!("\n{} ({}) is offered {}", agent.name, agent.role, counted(agent.tools.len(), "tool")));
        lines.extend(agent.tools.iter().map(|tool| format!("  {tool}")));
    }
    lines
}
