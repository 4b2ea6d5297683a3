//! An agent elsewhere, to which one of ours can hand work over A2A.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;

use super::{Address, Endpoint, ServerSpec, Wrapped};
use crate::base::text::head;

/// One entry of an agent's `a2a`. It is declared as a server with one tool.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct RemoteAgentSpec(pub ServerSpec);

impl RemoteAgentSpec {
    /// `address` is that of the agent or of its card. As in CrewAI, one that cannot be reached fails the run.
    pub fn at(address: Address) -> Self {
        let written = address.expose().split(['?', '#']).next().unwrap_or_default();
        let place = written.split("/.well-known/").next().unwrap_or_default().rsplit(['@']).next().unwrap_or_default();
        let words =
            place.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !["", "http", "https"].contains(word));
        let name = Vec::from_iter(["agent"].into_iter().chain(words)).join("_").to_lowercase();
        let endpoint = Endpoint { url: Some(address), wraps: Some(Wrapped::Agent), ..Endpoint::default() };
        Self(ServerSpec { name: Some(head(&name, 50).to_owned()), endpoint, required: true, ..ServerSpec::default() })
    }
}

impl JsonSchema for RemoteAgentSpec {
    fn schema_name() -> Cow<'static, str> {
        "RemoteAgentSpec".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "object"],
            "required": ["endpoint"],
            "properties": {
                "endpoint": { "type": "string", "description": "The URL of the agent, or of its card." },
                "name": { "type": "string", "description": "Its tool is NAME_delegate. Default: from the URL." },
                "headers": { "type": "object", "description": "HTTP headers to send to it." },
                "auth": { "type": "object", "description": "A bearer `token`, or an `api_key` and the `name` of its header." },
                "timeout": { "type": "number", "description": "Seconds to wait for its answer. Default: 120." },
                "fail_fast": { "type": "boolean", "description": "Fail the run if it cannot be reached. Default: true." },
            },
        })
    }
}
