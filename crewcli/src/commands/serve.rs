//! `crew serve` and `crew mcp serve`.

use clap::Parser;
use crewcore::values::reading::Reading;
use crewkit::builtin::{Fetch, Files};
use crewkit::internal::project;
use crewkit::{Event, ToolServer};

use super::run::build;
use crate::arguments::{Listening, NamedTools, Serve, ServeCrew, Served};
use crate::exit::{Exit, Outcome, Stop};
use crate::screen;

const TOKEN_VARIABLE: &str = "CREW_SERVE_TOKEN";

pub async fn crew(arguments: ServeCrew) -> Outcome {
    let crew =
        build(&arguments.crew.project.dir, &arguments.crew.options(), Reading::Bridged, arguments.crew.journal());
    let crew = crew.runtime(&crate::spans::runtime().on_event(log).build()).build()?;
    crew.warnings().iter().chain(&project::unmet_needs(&crew)).for_each(screen::problem);
    let server = ToolServer::new(crew.name()).crew(&crew);
    let server = arguments.concurrency.into_iter().fold(server, |server, runs| server.concurrency(runs.get()));
    listen(server, &arguments.listening, project::variable(&crew, TOKEN_VARIABLE)).await
}

fn log(event: &Event) {
    match event {
        Event::Warning { message, .. } => screen::warn(message),
        Event::RunFinished { output, .. } => match &output.error {
            Some(error) => screen::warn(format!("run {}: {error}", output.run_id)),
            None => screen::note(format!("Run {} finished: {} tokens", output.run_id, output.usage.total_tokens)),
        },
        _ => {}
    }
}

pub async fn tools(mut arguments: Serve) -> Outcome {
    let server = match arguments.tools {
        Served::Fetch { allow_private, ignore_robots_txt, user_agent } => {
            let fetch = Fetch::new().allow_private(allow_private).ignore_robots_txt(ignore_robots_txt);
            ToolServer::new("fetch").tool(user_agent.into_iter().fold(fetch, Fetch::user_agent))
        }
        Served::Files { dir, write } => ToolServer::new("files").tool(Files::new(dir).write(write)),
        Served::Tools(tools) => project::tool_server(&tools.dir, &tools.names)?,
        Served::Named(words) => {
            let NamedTools { tools, listening } = NamedTools::parse_from(words);
            arguments.listening.http = arguments.listening.http.or(listening.http);
            project::tool_server(&tools.dir, &tools.names)?
        }
    };
    listen(server, &arguments.listening, std::env::var(TOKEN_VARIABLE).ok()).await
}

async fn listen(server: ToolServer, listening: &Listening, token: Option<String>) -> Outcome {
    let served = async {
        let Some(address) = listening.http else { return server.stdio().await };
        let server = token.into_iter().fold(server, ToolServer::bearer).http(address).await?;
        screen::note(format!("Serving MCP at {}", server.url()));
        server.run().await
    };
    served.await.map(|()| Exit::Done).map_err(Stop::without_places)
}
