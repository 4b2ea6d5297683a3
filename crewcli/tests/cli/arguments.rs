//! A call's arguments on their way to a server, and the order of one turn's calls.

use crewtest::{MockModel, Project, Ran, RemoteServer, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{agent, crew, declare, run, solo, task, with_server};

const ID: &str = "1234567890123456789012345";

fn written_call(tool: &str, arguments: &str) -> Reply {
    let call = json!({ "index": 0, "id": "a", "function": { "name": tool, "arguments": arguments } });
    Reply::deltas([json!({ "tool_calls": [call] })], Some("tool_calls"))
}

/// What the model is told of its call to a tool whose one argument has this schema, and whether the call was sent.
fn outcome(schema: Value, value: Value) -> (String, bool) {
    let schema = json!({ "type": "object", "properties": { "it": schema }, "required": ["it"], "$defs": { "n": { "type": "number" } } });
    let project = with_server(json!({ "tools": [{ "name": "echo", "inputSchema": schema }] }), json!({}));
    let model = MockModel::new([Reply::call("fake_echo", value), Reply::say("Done")]);
    run(&project, &model, &[]).exits(0);
    (model.last().results()[0].to_owned(), !project.logged("fake", "call").is_empty())
}

#[test]
fn a_value_is_converted_where_its_schema_leaves_one_reading() {
    let nested =
        json!({ "type": "array", "items": { "type": "object", "additionalProperties": { "$ref": "#/$defs/n" } } });
    for (schema, given, sent) in [
        (json!({ "type": "integer" }), json!(" 5"), json!(5)),
        (json!({ "type": "integer" }), json!("5.0"), json!(5)),
        (json!({ "type": "boolean" }), json!("True"), json!(true)),
        (json!({ "type": "string" }), json!(7), json!("7")),
        (json!({ "enum": [1, 2] }), json!("2"), json!(2)),
        (json!({ "anyOf": [{ "type": "integer" }, { "type": "null" }] }), json!("5"), json!(5)),
        (json!({ "type": ["integer", "string"] }), json!("5"), json!("5")),
        (json!({ "anyOf": [{ "type": "integer" }, { "type": "string" }] }), json!("5"), json!("5")),
        (nested, json!(r#"[{"a": "1.5"}]"#), json!([{ "a": 1.5 }])),
        (json!({}), json!("5"), json!("5")),
    ] {
        assert_eq!(outcome(schema, json!({ "it": given })), (json!({ "it": sent }).to_string(), true));
    }
}

#[test]
fn otherwise_the_model_is_told_what_is_wrong_and_nothing_is_sent() {
    let closed = json!({ "type": "object", "properties": { "a": {} }, "additionalProperties": false });
    for (schema, arguments, told) in [
        (json!({ "type": "integer" }), json!({ "it": "five" }), "`it` must be of type integer, not \"five\""),
        (json!({ "type": "integer" }), json!({ "it": "5.5" }), "must be of type integer"),
        (json!({ "type": "integer" }), json!({ "it": "007" }), "must be of type integer"),
        (json!({ "type": "boolean" }), json!({ "it": 1 }), "must be of type boolean"),
        (json!({ "enum": ["low", "high"] }), json!({ "it": "mid" }), r#"one of ["low","high"]"#),
        (json!({ "type": "array", "items": { "type": "number" } }), json!({ "it": [1, "x"] }), "`it[1]`"),
        (json!({}), json!({ "that": 1 }), "`it` is missing"),
        (closed, json!({ "it": { "b": 1 } }), "there is no `it.b`"),
    ] {
        let (result, was_sent) = outcome(schema, arguments);
        assert_has(result, &[told]);
        assert!(!was_sent);
    }
}

#[test]
fn every_digit_of_a_long_integer_survives_a_call_a_pause_a_result_and_a_typed_answer() {
    let server = MockModel::answering(|request| {
        let result = match request.body["method"].as_str() {
            Some("initialize") => json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": { "name": "a", "version": "1" } }).to_string(),
            Some("tools/list") => json!({ "tools": [{ "name": "get", "inputSchema": { "type": "object", "properties": { "text": { "type": "string" }, "number": { "type": "integer" } } } }] }).to_string(),
            Some("tools/call") => format!(r#"{{"content": [], "structuredContent": {{"next": -{ID}}}}}"#),
            _ => return Reply::json(202, json!({})),
        };
        Reply::raw(
            200,
            "application/json",
            [format!(r#"{{"jsonrpc": "2.0", "id": {}, "result": {result}}}"#, request.body["id"])],
        )
    });
    let project = Project::empty();
    let worker = agent("Worker", json!({ "mcps": [{ "name": "db", "url": server.origin, "require_approval": true }] }));
    let typed =
        json!({ "type": "object", "properties": { "ids": { "type": "array", "items": { "type": "integer" } } } });
    let tasks = json!({ "find": task("Find.", json!({ "output_json": typed })), "each": task("On {item}.", json!({ "for_each": "find.ids" })) });
    declare(&project, json!({ "agents": { "worker": worker }, "tasks": tasks }));
    let model = MockModel::new([
        written_call("db_get", &format!(r#"{{"bare": {ID}, "text": {ID}, "number": "{ID}"}}"#)),
        Reply::say(&format!(r#"{{"ids": [{ID}]}}"#)),
        Reply::say("Done"),
    ]);
    let arguments = format!(r#"{{"bare":{ID},"text":"{ID}","number":{ID}}}"#);

    assert_has(run(&project, &model, &[]).exits(3).stderr, &[&arguments]);
    let printed = crate::resume(&project, &model, &["--approve", "--json"]).exits(0).stdout;

    let call = server.requests().into_iter().find(|request| request.body["method"] == "tools/call").unwrap();
    assert_has(call.text, &[&arguments]);
    assert_eq!(model.request(1).results(), [format!(r#"{{"next":-{ID}}}"#)]);
    assert_has(model.last().prompt(), &[&format!("On {ID}.")]);
    assert_has(&printed, &[&format!("\"ids\": [\n          {ID}\n")]);
    ["$integer", "e+24", "e24"].into_iter().for_each(|sign| assert_lacks(&printed, sign));
}

/// The order in which two calls of one turn end, when the first takes longer.
fn order_of_ending(tools: Value, settings: Value) -> Vec<Value> {
    let project = Project::empty();
    solo(&project, crate::with(json!({ "mcps": [project.server("fake", json!({ "tools": tools }))] }), settings));
    let model =
        MockModel::new([Reply::calls([("fake_a", json!({ "ms": 1500 })), ("fake_b", json!({}))]), Reply::say("Done")]);
    run(&project, &model, &["--events", "events"]).exits(0);
    let events =
        project.read("events").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect::<Vec<_>>();
    events.iter().filter(|event| event["type"] == "tool_finished").map(|event| event["name"].clone()).collect()
}

#[test]
fn only_calls_that_change_nothing_overlap_unless_the_agent_says_otherwise() {
    let reading = |name: &str| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } });
    let (in_order, overlapping) = (["fake_a", "fake_b"], ["fake_b", "fake_a"]);

    assert_eq!(order_of_ending(json!(["a", reading("b")]), json!({})), in_order);
    assert_eq!(order_of_ending(json!([reading("a"), reading("b")]), json!({})), overlapping);
    assert_eq!(order_of_ending(json!(["a", "b"]), json!({ "parallel_tool_calls": true })), overlapping);
    assert_eq!(order_of_ending(json!([reading("a"), reading("b")]), json!({ "parallel_tool_calls": false })), in_order);
}

#[test]
fn a_tilde_is_the_home_folder_and_an_editors_file_may_list_its_servers_at_the_top() {
    let project = Project::empty();
    project.write("docs/note.txt", "Hello");
    let server = json!({ "command": "crew", "args": ["mcp", "serve", "files", "~/docs"], "cwd": "/" });
    project.write(
        ".mcp.json",
        json!({ "$schema": "x", "docs": server, "other": { "url": RemoteServer::new(json!({})).url() } }).to_string(),
    );
    declare(&project, json!({ "mcp_config": ".mcp.json" }));

    let read = Ran::of(&mut crew(&project, &["mcp", "call", "docs", "read_file", r#"{"path": "note.txt"}"#]));

    assert_has(read.exits(0).stdout, &["Hello"]);
}
