//! An agent's `a2a`, with CrewAI's keys. The first release ignored it, so what cannot be used is only a warning.

use super::fields::Fields;
use super::node::Node;
use super::values::FromNode;
use crate::base::problem::{Located, Problem, as_warning};
use crate::spec::{Endpoint, RemoteAgentSpec};

pub(super) fn read(fields: &mut Fields<'_>) -> Vec<Located<RemoteAgentSpec>> {
    let before = fields.problems.len();
    let agents = fields.or_default("a2a");
    fields.problems[before..].iter_mut().for_each(|problem| *problem = as_warning(problem.clone()));
    agents
}

impl FromNode for RemoteAgentSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let address = node.get("endpoint").unwrap_or(node).text().map(str::trim);
        let Some(address) = address.filter(|address| address.contains("://") || address.starts_with("${")) else {
            let fix = "give it the `endpoint` of another agent; to offer this crew over A2A, use `crew serve --http`";
            problems.push(node.place.warning("an entry of `a2a` has no URL, so it is left out", fix));
            return None;
        };
        let Self(mut server) = Self::at(address.into());
        if node.text().is_none() {
            let mut fields = Fields::of("a remote agent", key, node, problems)?;
            fields.node("endpoint");
            server.name = fields.optional("name").or(server.name);
            server.endpoint.headers = fields.or_default("headers");
            server.call_timeout = fields.optional("timeout");
            server.required = fields.optional("fail_fast").unwrap_or(true);
            if let Some(auth) = fields.node("auth").filter(|auth| !auth.entries().is_empty()) {
                fields.problems.extend(add_auth(auth, &mut server.endpoint).err());
            }
            fields.finish_leniently();
        }
        Some(Self(server))
    }
}

/// Adds the header that `auth` stands for.
fn add_auth(auth: &Node, endpoint: &mut Endpoint) -> Result<(), Problem> {
    let text = |key: &str| auth.get(key)?.text().map(str::trim);
    let (name, value) = match (text("token"), text("api_key"), text("location").unwrap_or("header")) {
        (Some(token), ..) => ("Authorization", format!("Bearer {token}")),
        (_, Some(key), "header") => (text("name").unwrap_or("X-API-Key"), key.to_owned()),
        _ => {
            let fix = "give it a `token`, or write the header under `headers`";
            return Err(auth.place.warning("this kind of `auth` is not supported, so it is not sent", fix));
        }
    };
    endpoint.headers.insert(name.to_owned(), value.into());
    Ok(())
}
