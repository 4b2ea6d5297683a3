//! `crew mcp serve`.

use clap::Parser;
use crewkit::ToolServer;
use crewkit::builtin::{Fetch, Files};
use crewkit::internal::project;

use super::serve::TOKEN_VARIABLE;
use crate::arguments::{Listening, NamedTools, Serve, Served};
use crate::exit::{Exit, Outcome, Stop};
use crate::screen;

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
