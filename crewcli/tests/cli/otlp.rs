//! Export over OTLP, read with OpenTelemetry's own protobuf types.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use crewtest::{Ran, assert_has, assert_lacks};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::json;

use crate::{calling, crew, with_server};

/// The spans of a run with these variables.
fn exported(variables: &[(&str, &str)]) -> Vec<Span> {
    let spans = Arc::<Mutex<Vec<Span>>>::default();
    let collected = spans.clone();
    let collector = crewtest::serve(Router::new().route(
        "/v1/traces",
        post(async move |body: Bytes| {
            let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
            collected
                .lock()
                .unwrap()
                .extend(resources.into_iter().flat_map(|all| all.scope_spans).flat_map(|scope| scope.spans));
        }),
    ));
    let project = with_server(json!({}), json!({ "env": { "KEY": "a-key-for-the-server" } }));
    let model = calling("fake_echo", json!({ "word": "swordfish", "key": "a-key-for-the-server" }));
    let mut command = crew(&project, &["run"]);
    command.envs(model.variables()).env("OTEL_EXPORTER_OTLP_ENDPOINT", collector).envs(variables.iter().copied());
    assert_lacks(Ran::of(&mut command).exits(0).stderr, "warning");
    let spans = std::mem::take(&mut *spans.lock().unwrap());
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let own = spans.iter().rfind(|span| span.name == "chat mock");
    let traceparent = own.map(|span| format!("00-{}-{}-01", hex(&span.trace_id), hex(&span.span_id)));
    assert_eq!(model.last().header("traceparent"), traceparent.unwrap_or_default());
    spans
}

#[test]
fn spans_follow_the_conventions_and_hold_no_text_unless_asked_to() {
    let spans = exported(&[]);

    let named = |name: &str| spans.iter().find(|span| span.name == name).unwrap();
    for (child, parent, attributes) in [
        ("invoke_agent worker", "invoke_workflow crew", &["gen_ai.agent.name"][..]),
        ("connect", "invoke_agent worker", &["fake"]),
        (
            "chat mock",
            "invoke_agent worker",
            &[
                "gen_ai.provider.name",
                "gen_ai.usage.input_tokens",
                "IntValue(10)",
                "gen_ai.usage.cache_read.input_tokens",
            ],
        ),
        ("execute_tool fake_echo", "invoke_agent worker", &["gen_ai.tool.call.id"]),
        ("tools/call echo", "execute_tool fake_echo", &["mcp.method.name", "2025-06-18", "pipe"]),
    ] {
        assert_eq!(named(child).parent_span_id, named(parent).span_id);
        assert_has(format!("{:?}", named(child).attributes), attributes);
    }
    assert_eq!(spans.len(), 7);
    ["swordfish", "Work.", "Careful."].into_iter().for_each(|text| assert_lacks(format!("{spans:?}"), text));

    let with_text = format!("{:?}", exported(&[("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")]));
    assert_has(&with_text, &["gen_ai.input.messages", "Your task: Work.", "gen_ai.tool.call.result", "swordfish"]);
    assert_lacks(with_text, "a-key-for-the-server");
}

#[test]
fn the_standard_variables_turn_it_off() {
    for variable in [("OTEL_SDK_DISABLED", "true"), ("OTEL_TRACES_EXPORTER", "none")] {
        assert_eq!(exported(&[variable]), []);
    }
}
