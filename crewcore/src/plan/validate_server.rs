//! The checks of one server's settings.

use super::{approval, validate_wrapped};
use crate::base::problem::{Place, Problem};
use crate::base::text::{excerpt, quoted, suggest};
use crate::spec::{
    Address, CrewSpec, Grant, NameLists, OAuthSpec, PROTOCOL_VERSIONS, SIGNING_ALGORITHMS, ServerSpec, Transport,
};

/// What is wrong with one server's own settings.
pub fn check_server(server: &ServerSpec, place: &Place) -> Vec<Problem> {
    let mut problems: Vec<_> = server.approval_rules.iter().filter_map(approval::check).collect();
    if let Some(wrapped) = &server.endpoint.wraps {
        problems.extend(validate_wrapped::check(wrapped, &server.endpoint, place));
        return problems;
    }
    let terms = &server.endpoint.terms;
    let version = terms.protocol_version.as_deref().filter(|version| !PROTOCOL_VERSIONS.contains(version));
    let version = version.map(|version| {
        let fault = format!("`{}` is not a revision of MCP that crewkit speaks", excerpt(version, 40));
        place.error(fault, format!("use one of {}", quoted(PROTOCOL_VERSIONS)))
    });
    let oauth = terms.oauth.as_ref().and_then(|oauth| oauth_fault(server, oauth));
    let oauth = oauth.map(|(fault, fix)| place.error(fault, fix));
    problems.extend([check_address(server, place), version, oauth].into_iter().flatten());
    problems
}

fn oauth_fault(server: &ServerSpec, oauth: &OAuthSpec) -> Option<(&'static str, &'static str)> {
    let is_a_service = oauth.grant == Grant::ClientCredentials;
    let has_own_header = server.endpoint.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
    let has_odd_algorithm = oauth.signing_algorithm.as_deref().is_some_and(|name| !SIGNING_ALGORITHMS.contains(&name));
    let faults = [
        (server.endpoint.url.is_none(), "`oauth` is only for a server with a `url`", "remove it"),
        (has_own_header, "`oauth` and an Authorization header exclude each other", "keep one of them"),
        (
            oauth.client_id.is_none() && (is_a_service || oauth.client_secret.is_some()),
            "`oauth` needs `client_id`",
            "add it",
        ),
        (
            is_a_service && oauth.client_secret.is_some() == oauth.private_key.is_some(),
            "client credentials need either `client_secret` or `private_key`",
            "set one of them",
        ),
        (
            is_a_service && (oauth.callback_port.is_some() || oauth.client_metadata_url.is_some()),
            "`callback_port` and `client_metadata_url` are only for signing in with a browser",
            "remove them",
        ),
        (
            !is_a_service && oauth.private_key.is_some(),
            "`private_key` is only for a service",
            "add `grant_type: client_credentials`",
        ),
        (
            oauth.signing_algorithm.is_some() && oauth.private_key.is_none(),
            "`signing_algorithm` needs `private_key`",
            "remove it",
        ),
        (has_odd_algorithm, "this `signing_algorithm` is not supported", "use RS256, RS384, RS512, ES256 or ES384"),
    ];
    faults.into_iter().find(|(applies, ..)| *applies).map(|(_, fault, fix)| (fault, fix))
}

fn check_address(server: &ServerSpec, place: &Place) -> Option<Problem> {
    let endpoint = &server.endpoint;
    let misplaced =
        |keys: &str, kind: &str| Some(place.error(format!("{keys} only for a server with {kind}"), "remove it"));
    match (&endpoint.command, &endpoint.url) {
        _ if endpoint.in_process.is_some() => None,
        (Some(_), Some(_)) => Some(place.error("an MCP server has both `command` and `url`", "keep one of them")),
        (None, None) => Some(place.error("an MCP server needs `command` or `url`", "add one of them")),
        (Some(command), None) if command.is_empty() => Some(place.error("`command` is empty", "name a program")),
        (Some(_), None) if !endpoint.headers.is_empty() => misplaced("`headers` is", "a `url`"),
        (Some(_), None) if server.transport.is_some_and(|transport| transport != Transport::Stdio) => {
            misplaced("this `transport` is", "a `url`")
        }
        (Some(_), None) => None,
        (None, Some(_)) if server.transport == Some(Transport::Stdio) => {
            misplaced("`transport: stdio` is", "a `command`")
        }
        (None, Some(url)) => {
            let has_process_settings = !endpoint.args.is_empty() || !endpoint.env.is_empty() || endpoint.cwd.is_some();
            if has_process_settings || endpoint.inherit_env {
                return misplaced("`args`, `env`, `cwd` and `inherit_env` are", "a `command`");
            }
            check_url(url, place)
        }
    }
}

/// A URL with variables in it is checked again once they are expanded.
pub(super) fn check_url(url: &Address, place: &Place) -> Option<Problem> {
    let text = url.expose();
    let has_web_scheme = ["http://", "https://"].iter().any(|scheme| text.to_lowercase().starts_with(scheme));
    let is_plausible =
        text.starts_with("${") || (has_web_scheme && (text.contains("${") || url::Url::parse(text).is_ok()));
    let fix = "write one such as https://example.com/mcp; a program goes in a map with `command` and `args`";
    let shown = url.to_string();
    let shown = shown.split_whitespace().next().unwrap_or_default();
    (!is_plausible).then(|| place.error(format!("`{shown}` is not an http:// or https:// URL"), fix))
}

pub(super) fn check_filter(spec: &CrewSpec, server: &ServerSpec, place: &Place, problems: &mut Vec<Problem>) {
    let filter = &server.tool_filter;
    let mut warn_if_empty = |lists: &NameLists, place: &Place| {
        if lists.allowed_tool_names.as_ref().is_some_and(Vec::is_empty) {
            let fix = "list the tools to allow, or remove the key to allow all";
            problems.push(place.warning("`allowed_tool_names` is empty, which allows no tool", fix));
        }
    };
    warn_if_empty(&filter.lists, place);
    filter.roles.values().for_each(|lists| warn_if_empty(lists, &lists.place));

    let known = || spec.agents.iter().flat_map(|(name, agent)| [name.as_str(), agent.role.trim()]);
    for (role, lists) in filter.roles.iter().filter(|(role, _)| !known().any(|known| known == role.trim())) {
        let fault = format!("`{role}` under `roles` is neither the name nor the role of an agent");
        problems.push(lists.place.error(fault, suggest(role, known(), "remove it")));
    }
}
