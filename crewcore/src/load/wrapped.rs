//! The crew's `tools`: commands, Python files and OpenAPI documents.

use serde_json::{Map, Value};

use super::checks::approvals;
use super::fields::{Fields, entries};
use super::node::Node;
use super::values::FromNode;
use crate::base::problem::Problem;
use crate::spec::{Endpoint, ServerSpec, Wrapped, WrappedSpec};

const KINDS: [&str; 3] = ["command", "python", "openapi"];

impl FromNode for WrappedSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let keys = entries(key, node, problems)?;
        let has = |kind: &&str| keys.iter().any(|(key, _)| key.eq_ignore_ascii_case(kind));
        let [kind] = KINDS.into_iter().filter(has).collect::<Vec<_>>()[..] else {
            let fault = format!("the tool `{key}` needs exactly one of `command`, `python` and `openapi`");
            problems.push(node.place.error(fault, "write one of them; an MCP server goes under `mcp_servers`"));
            return None;
        };
        let mut fields = Fields::of("this tool", key, node, problems)?;
        let mut server = ServerSpec::default();
        match kind {
            "command" => {
                let wraps = Wrapped::command(&fields.required("description"), parameters(&mut fields));
                server.endpoint = Endpoint { wraps: Some(wraps), ..command(&mut fields) };
                read_process(&mut fields, &mut server.endpoint);
            }
            "python" => {
                server.endpoint.wraps = Some(Wrapped::python(&fields.required("python")));
                fields.warn_of("description", "has no effect on Python", "write it as the function's docstring");
                read_process(&mut fields, &mut server.endpoint);
                read_loading(&mut fields, &mut server);
            }
            _ => {
                server.endpoint.wraps = Some(Wrapped::OpenApi { document: fields.required("openapi").trim().into() });
                server.endpoint.url = fields.optional("base_url");
                server.endpoint.headers = fields.or_default("headers");
                server.read_only = fields.or_default("read_only");
                fields.warn_of("env", "has no effect on an API, which is no process", "use `headers` or `base_url`");
                fields.warn_of("description", "has no effect on an API", "describe its operations in the document");
                read_loading(&mut fields, &mut server);
            }
        }
        (server.require_approval, server.approval_rules) = approvals(&mut fields);
        server.tool_filter = fields.or_default("tool_filter");
        server.safe_to_repeat = fields.names_or_all("safe_to_repeat");
        server.call_timeout = fields.optional("call_timeout");
        server.max_result_chars = fields.optional("max_result_chars");
        server.secrets = fields.or_default("secrets");
        server.not_secret = fields.or_default("not_secret");
        fields.finish(&[]);
        Some(Self(server))
    }
}

fn read_process(fields: &mut Fields<'_>, endpoint: &mut Endpoint) {
    endpoint.env = fields.or_default("env");
    endpoint.cwd = fields.optional("cwd");
    endpoint.inherit_env = fields.or_default("inherit_env");
}

fn read_loading(fields: &mut Fields<'_>, server: &mut ServerSpec) {
    server.connect_timeout = fields.optional("connect_timeout");
    server.required = fields.or_default("required");
}

/// The program and arguments under `command`.
pub(super) fn command(fields: &mut Fields<'_>) -> Endpoint {
    if let Some(line) = fields.node("command").filter(|node| node.text().is_some_and(|text| text.trim().contains(' ')))
    {
        let fix = "write a list with one item for each argument, as in [python3, check.py]";
        fields.problems.push(line.place.error("`command` is one line of text, and no shell is there to split it", fix));
    }
    Endpoint::of_command(fields.or_default("command"))
}

fn parameters(fields: &mut Fields<'_>) -> Map<String, Value> {
    let Some(node) = fields.node("parameters") else { return Map::new() };
    let written = entries("parameters", node, fields.problems).unwrap_or_default();
    written.iter().map(|(name, schema)| (name.value.clone(), schema.to_schema())).collect()
}
