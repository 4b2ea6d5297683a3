//! The client that the official conformance suite drives. It uses only what `crewkit` exports, and never looks at
//! which scenario is running: it connects with the credentials that it is given, and calls every tool.

use crewkit::prelude::*;
use crewkit::{BoxError, Elicitation, ElicitationReply, OAuth, Person};

/// Accepts every form as it comes.
struct Agreeable;

#[async_trait]
impl Person for Agreeable {
    async fn elicit(&self, _: &RunContext, _: &Elicitation) -> ElicitationReply {
        ElicitationReply::Accept(serde_json::Map::new())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let url = std::env::args().next_back().unwrap_or_default();
    let given: Value = serde_json::from_str(&std::env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or("{}".into()))?;
    let mut server = McpServerHttp::new(url).oauth(oauth(&given)).roots(["."]).sampling(true).resources(true);
    // The suite's older servers answer in a revision of their own choice, so only the newest is pinned.
    if std::env::var("MCP_CONFORMANCE_PROTOCOL_VERSION")? == "2026-07-28" {
        server = server.protocol_version("2026-07-28");
    }
    let adapter = McpAdapter::builder(server)
        .person(Agreeable)
        .on_sign_in(|page| _ = crewtest::browse(&page.url))
        .connect()
        .await?;

    let calls = match given["toolCalls"].as_array() {
        Some(calls) => {
            calls.iter().map(|call| (call["name"].as_str().unwrap_or_default(), call["arguments"].clone())).collect()
        }
        None => {
            adapter.tools().iter().map(|tool| (tool.name(), sample_arguments(tool.parameters()))).collect::<Vec<_>>()
        }
    };
    for (name, arguments) in calls {
        println!("{name}: {:?}", adapter.tool(name)?.call(arguments).await);
    }
    adapter.shutdown().await;
    Ok(())
}

fn oauth(given: &Value) -> OAuth {
    let text = |key: &str| given[key].as_str();
    let oauth = OAuth::authorization_code().client_metadata_url("https://conformance-test.local/client-metadata.json");
    match (text("client_id"), text("client_secret"), text("private_key_pem")) {
        (Some(id), _, Some(key)) => {
            OAuth::client_credentials(id).private_key(key, text("signing_algorithm").unwrap_or("ES256"))
        }
        (Some(id), Some(secret), _) => oauth.client_id(id).client_secret(secret),
        _ => oauth,
    }
}

fn sample_arguments(schema: &Value) -> Value {
    let fields = schema["properties"].as_object().into_iter().flatten();
    fields
        .map(|(name, field)| (name, if field["type"] == "string" { json!("test://sample") } else { json!(2) }))
        .collect()
}
