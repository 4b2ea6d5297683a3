//! Seeded properties of what servers send: their event streams and their schemas.

use std::time::Duration;

use crewkit::prelude::*;
use crewtest::{MockModel, RemoteServer, Reply};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{solo, worker};

/// The result of a call to a server that answers it with the event stream that `frame` makes of the reply.
fn call_framed(frame: impl Fn(Value) -> Reply + Send + Sync + 'static, text: String) -> crewkit::Result<String> {
    let server = MockModel::answering(move |request| {
        let reply = |result: Value| json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": result });
        let greeting = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": { "name": "a", "version": "1" } });
        match request.body["method"].as_str() {
            Some("initialize") => Reply::json(200, reply(greeting)),
            Some("tools/list") => Reply::json(200, reply(json!({ "tools": [{ "name": "it" }] }))),
            Some("tools/call") => frame(reply(json!({ "content": [{ "type": "text", "text": text }] }))),
            _ => Reply::json(202, json!({})),
        }
    });
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let adapter =
            McpAdapter::builder(server.origin.clone()).call_timeout(Duration::from_secs(30)).connect().await?;
        Ok(adapter.tool("it")?.call(()).await?.text().to_owned())
    })
}

pub fn any_schema() -> impl Strategy<Value = Value> {
    let words = ["object", "array", "string", "null", "#", "#/$defs/a", "#/properties/a", "#/anyOf/0", "http://x", ""];
    let keys =
        ["type", "properties", "items", "$ref", "$defs", "anyOf", "oneOf", "allOf", "required", "enum", "not", "a"];
    let leaf = prop_oneof![select(words.to_vec()).prop_map(Value::from), any::<Option<bool>>().prop_map(Value::from)];
    let nested = leaf.prop_recursive(5, 48, 4, move |inner| {
        prop_oneof![1 => vec(inner.clone(), 0..3).prop_map(Value::from), 3 => btree_map(select(keys.to_vec()), inner, 0..4).prop_map(Value::from_iter)]
    });
    btree_map(select(keys[1..].to_vec()), nested, 0..5).prop_map(Value::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_result_survives_any_framing(
        text in "\\PC{0,20}",
        line_end in select(vec!["\n", "\r\n", "\r"]),
        noise in vec(select(vec![": ping\n\n", "event: other\ndata: x\n\n", "data: {}\n\n", "\n", "retry: 5\n\n", "data:\n\n", "odd: 1\n\n"]), 0..4),
        is_spread in any::<bool>(),
    ) {
        let frame = move |reply: Value| {
            let data = if is_spread { format!("{reply:#}") } else { reply.to_string() }.replace('\n', "\ndata:");
            Reply::raw(200, "text/event-stream", [format!("{}data: {data}\n\n", noise.concat()).replace('\n', line_end)]).byte_by_byte()
        };
        prop_assert_eq!(call_framed(frame, text.clone()).unwrap(), text);
    }

    #[test]
    fn any_bytes_as_a_stream_fail_the_call_without_waiting(pieces in vec(prop_oneof![
        vec(any::<u8>(), 0..6),
        select(vec!["data:", "id: 1", "event:", "retry:", "\n", "\n\n", "\r", "{\"jsonrpc\":\"2.0\"}", "\u{FEFF}"]).prop_map(Vec::from),
    ], 0..12)) {
        let error = call_framed(move |_| Reply::bytes("text/event-stream", pieces.concat()), String::new()).unwrap_err();
        prop_assert!(!error.to_string().contains("call_timeout"), "{error}");
    }

    #[test]
    fn any_schema_reaches_a_provider_as_a_bounded_object_or_is_skipped_aloud(schemas in vec(any_schema(), 8), provider in select(vec!["openai", "ollama"])) {
        let tools: Vec<_> = schemas.iter().zip(0..).map(|(schema, index)| json!({ "name": format!("t{index}"), "inputSchema": schema })).collect();
        let (server, model) = (RemoteServer::new(json!({ "tools": tools })), MockModel::new([]));
        let agent = worker().mcp(server.url()).llm(Llm::new(format!("{provider}/mock")).base_url(&model.origin));

        let error = solo(agent).build().unwrap().kickoff(()).wait().unwrap_err();

        let sent = model.last().body["tools"].as_array().cloned().unwrap_or_default();
        prop_assert_eq!(sent.len() + error.output().unwrap().warnings.len(), schemas.len());
        for parameters in sent.iter().map(|tool| &tool["function"]["parameters"]) {
            prop_assert!(parameters["type"] == "object" && parameters["properties"].is_object() && parameters.to_string().len() < 1 << 20);
        }
    }
}
