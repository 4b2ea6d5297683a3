//! Naming servers: one name for each endpoint, and never one name for two.

use std::collections::BTreeMap;

use super::{Origin, Source};
use crate::base::problem::Problem;
use crate::base::secret_guess::is_secret_flag;
use crate::base::text::head;
use crate::spec::Endpoint;

/// Programs that only start the real server, which one of their arguments names.
#[rustfmt::skip]
const LAUNCHERS: &[&str] = &[
    "bash", "bun", "bunx", "cmd", "crew", "deno", "docker", "java", "node", "npx", "pipx", "pnpm", "podman", "py",
    "python", "python3", "sh", "uv", "uvx", "yarn",
];
const VERBS: &[&str] = &["/c", "dlx", "exec", "mcp", "run", "serve", "tool"];
const FLAGS_WITH_A_VALUE: &[&str] = &["--directory", "--env", "--from", "--mount", "--with", "-c", "-e", "-r", "-v"];

#[derive(Default)]
pub(super) struct ServerNames {
    endpoints: BTreeMap<String, Endpoint>,
    first_names: BTreeMap<Endpoint, String>,
}

impl ServerNames {
    pub(super) fn assign(sources: &mut [Source], problems: &mut Vec<Problem>) {
        let mut names = Self::default();
        for source in sources.iter_mut() {
            let Origin::Server(server) = &source.origin else { continue };
            let Some(name) = server.name.as_deref().map(str::trim) else { continue };
            if !names.claim(name, &server.endpoint) {
                let what = if server.endpoint.wraps.is_some() { "servers or tools" } else { "MCP servers" };
                let fault = format!("two different {what} are named `{name}`");
                problems.push(server.place.error(fault, "give one of them another `name`"));
            }
            source.name = name.to_owned();
        }
        for source in sources.iter_mut().filter(|source| source.name.is_empty()) {
            source.name = source.server().map(|server| names.default_for(&server.endpoint)).unwrap_or_default();
        }
    }

    fn claim(&mut self, name: &str, endpoint: &Endpoint) -> bool {
        let is_ours = self.endpoints.entry(name.to_owned()).or_insert_with(|| endpoint.clone()) == endpoint;
        if is_ours {
            self.first_names.entry(endpoint.clone()).or_insert_with(|| name.to_owned());
        }
        is_ours
    }

    fn default_for(&mut self, endpoint: &Endpoint) -> String {
        if let Some(name) = self.first_names.get(endpoint) {
            return name.clone();
        }
        crate::base::text::free_name(&short_name(endpoint), |name| self.claim(name, endpoint))
    }
}

/// A name from the host or the package. It uses unexpanded text only, so no secret reaches a tool's name.
pub fn short_name(endpoint: &Endpoint) -> String {
    let origin = match &endpoint.url {
        Some(url) => host_label(url.expose()),
        None => package(endpoint),
    };
    let words = origin.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !["", "mcp", "server"].contains(&word.to_lowercase().as_str())).collect();
    let name = head(&words.join("_"), 24).to_lowercase();
    if name.is_empty() || origin.contains('$') { "server".to_owned() } else { name }
}

fn host_label(url: &str) -> &str {
    let authority = url.split_once("://").map_or(url, |(_, rest)| rest).split(['/', '?']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default().split(':').next().unwrap_or_default();
    if host == "localhost" || host.starts_with('[') || host.parse::<std::net::Ipv4Addr>().is_ok() {
        return "server";
    }
    host.split('.').find(|label| !["api", "mcp", "www"].contains(label)).unwrap_or_default()
}

fn package(endpoint: &Endpoint) -> &str {
    let program = stem(endpoint.command.as_deref().unwrap_or_default());
    if !LAUNCHERS.contains(&program) {
        return program;
    }
    let mut previous = "";
    for argument in endpoint.args.iter().map(|argument| argument.expose()) {
        let is_a_value =
            FLAGS_WITH_A_VALUE.contains(&previous) || (is_secret_flag(previous) && !previous.contains('='));
        let is_plain = !argument.starts_with('-') && !argument.contains("://") && !argument.contains(' ');
        if is_plain && !is_a_value && !VERBS.contains(&argument) && !LAUNCHERS.contains(&argument) {
            return stem(argument);
        }
        previous = argument;
    }
    program
}

/// `@scope/server-git@1.2` gives `server-git`, and `tools/weather.py` gives `weather`.
fn stem(path: &str) -> &str {
    let file = path.rsplit(['/', '\\']).next().unwrap_or_default();
    file.split(['@', '.', '=', ':']).next().unwrap_or_default()
}
