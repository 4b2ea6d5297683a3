//! Who may call, and what a wrong request is told.

use crewtest::{Client, Ran, assert_has, desk};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::{TOKEN, serve};
use crate::crew;

const OPEN: [&str; 3] = ["/", "/health", "/.well-known/agent-card.json"];
const OF_OTHERS: [(&str, &str); 10] = [
    ("POST", "/mcp"),
    ("POST", "/a2a"),
    ("POST", "/agui"),
    ("POST", "/kickoff"),
    ("POST", "/resume"),
    ("POST", "/v1/chat/completions"),
    ("GET", "/v1/models"),
    ("GET", "/inputs"),
    ("GET", "/status/1"),
    ("GET", "/1/status"),
];

#[test]
fn every_route_is_under_the_guards_and_all_but_three_under_the_token() {
    let project = desk::project();
    project.write(".env", format!("CREW_SERVE_TOKEN={TOKEN}"));
    let served = serve(&project, &desk::model(), &[]);
    let signed = served.with("Authorization", &format!("Bearer {TOKEN}"));
    let document = signed.get("/openapi.json").1;
    let mut routes = Vec::from_iter(OF_OTHERS.map(|(method, path)| (method.to_owned(), path.to_owned())));
    routes.extend(OPEN.map(|path| ("GET".to_owned(), path.to_owned())));
    for (path, item) in document["paths"].as_object().unwrap() {
        let methods = item.as_object().unwrap().keys().filter(|key| *key != "parameters");
        routes.extend(methods.map(|method| (method.to_uppercase(), path.replace("{id}", "1"))));
    }
    assert!(routes.len() > 24);

    for (method, path) in &routes {
        let status = |client: &Client| Client::send(client.request(method, path)).0;
        assert_eq!(status(&served), if OPEN.contains(&path.as_str()) { 200 } else { 401 }, "{path}");
        assert_eq!(status(&signed.with("Origin", "https://example.com")), 403, "{path}");
        assert_eq!(status(&signed.with("Host", "example.com")), 403, "{path}");
        assert!(![401, 403, 405].contains(&status(&signed)), "{path}");
    }
}

#[test]
fn only_an_allowed_origin_is_admitted_and_the_card_has_the_public_url() {
    let project = desk::project();
    let flags = ["--allow-origin", "https://app.example.com", "--public-url", "https://example.com/desk/"];
    let served = serve(&project, &desk::model(), &flags);
    let allowed = |origin, method| {
        let response = served.with("Origin", origin).request(method, "/v1/runs").send().unwrap();
        (response.status().as_u16(), response.headers().get("access-control-allow-origin").is_some())
    };

    assert_eq!(
        [allowed("https://app.example.com", "OPTIONS"), allowed("https://app.example.com", "GET")],
        [(204, true), (200, true)]
    );
    assert_eq!([allowed("https://app.example.com.example.org", "OPTIONS"), allowed("null", "GET")], [(403, false); 2]);
    assert_eq!(served.with("Host", "example.com").get(OPEN[2]).1["url"], "https://example.com/desk/a2a");
    assert_has(
        Ran::of(&mut crew(&project, &["serve", "--http", "0", "--allow-origin", "*"])).exits(2).stderr,
        &["`*` cannot be"],
    );
}

#[test]
fn a_wrong_request_names_its_fault_and_starts_nothing() {
    let project = desk::project();
    let served = serve(&project, &desk::model(), &[]);
    let deep = format!(r#"{{"inputs": {{"message": {}1{}}}}}"#, "[".repeat(5000), "]".repeat(5000));
    let huge = json!({ "inputs": { "message": "x".repeat(17 << 20) } }).to_string();
    for (path, body, status, said) in [
        ("/v1/runs", "{", 400, "no JSON"),
        ("/v1/runs", "[]", 400, "a JSON object"),
        ("/v1/runs", r#"{"input": {}}"#, 400, "`input`"),
        ("/v1/runs", r#"{"inputs": 3}"#, 400, "`inputs`"),
        ("/v1/runs", "{}", 422, "needs the input `message`"),
        ("/v1/runs", r#"{"inputs": {"mesage": "Hi"}}"#, 422, "did you mean `message`"),
        ("/v1/runs", r#"{"inputs": {"message": "Hi", "crewkit:chat": {}}}"#, 422, "no input `crewkit:chat`"),
        ("/v1/runs", &deep, 400, "no JSON"),
        ("/v1/runs", &huge, 413, "16 MiB"),
        ("/v1/runs?wait=NaN", "{}", 400, "`wait`"),
        ("/v1/runs/1/answers", r#"{"question": "q", "decision": "maybe"}"#, 400, "`decision`"),
        ("/v1/runs/1/answers", r#"{"question": "q", "decision": "approve"}"#, 404, "no run `1`"),
        ("/v1/sessions/1/messages", r#"{"text": "Hi"}"#, 404, "no session `1`"),
        ("/v1/chat/completions", r#"{"messages": [{"role": 1}]}"#, 400, "messages[0].role"),
        ("/kickoff", r#"{"inputs": {}}"#, 422, r#""missing_inputs":["message"]"#),
        (
            "/kickoff",
            r#"{"inputs": {"message": "Hi"}, "taskWebhookUrl": "https://example.com"}"#,
            400,
            "`taskWebhookUrl`",
        ),
        ("/agui", r#"{"runId": "r"}"#, 400, "`threadId`"),
    ] {
        let reply =
            Client::send(served.request("POST", path).header("content-type", "application/json").body(body.to_owned()));
        assert_eq!(reply.0, status, "{path} {}", reply.1);
        assert_has(reply.1, &[said]);
    }
    assert_has(Client::send(served.request("POST", "/v1/runs").body("{}")).1, &["Content-Type"]);
    assert_eq!(served.get("/v1/runs").1["runs"], json!([]));
}

/// Puts `odd` in the place of some part of `body`.
fn spoil(body: &mut Value, odd: &Value, random: &mut StdRng) {
    let mut parts: Vec<_> = match body {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    match (!parts.is_empty() && random.random_bool(0.85))
        .then(|| parts.swap_remove(random.random_range(0..parts.len())))
    {
        Some(part) => spoil(part, odd, random),
        None => *body = odd.clone(),
    }
}

#[test]
fn no_body_of_any_shape_gets_a_server_error() {
    let project = crewtest::Project::empty();
    let echo = json!({ "start": true, "do": { "call": "expression", "expr": "state.message" } });
    project.write(
        "flow.yaml",
        json!({ "name": "echo", "state": { "type": "dict", "default": { "message": "" } }, "methods": { "echo": echo } }).to_string(),
    );
    let (served, mut random) = (serve(&project, &desk::model(), &["--no-journal"]), StdRng::seed_from_u64(1));
    let messages = json!([{ "id": "1", "role": "user", "content": [{ "type": "text", "text": "Hi" }] }]);
    let message = json!({ "messageId": "m", "contextId": "c", "parts": [{ "text": "Hi" }, { "data": {} }] });
    let bodies = [
        ("/v1/runs", json!({ "inputs": { "message": "Hi" }, "metadata": {} })),
        (
            "/v1/chat/completions",
            json!({ "messages": messages, "stream": true, "stream_options": {}, "response_format": {} }),
        ),
        ("/resume", json!({ "execution_id": "1", "task_id": "t", "is_approve": true })),
        (
            "/agui",
            json!({ "threadId": "t", "runId": "r", "messages": messages, "resume": [{ "interruptId": "i", "status": "resolved" }] }),
        ),
        (
            "/a2a",
            json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": { "message": message, "configuration": {} } }),
        ),
    ];
    let odd = [
        json!(null),
        json!(""),
        json!("é\0/.."),
        json!(-1),
        json!(1e300),
        json!([]),
        json!([[]]),
        json!({}),
        json!(true),
    ];
    for _ in 0..400 {
        let (path, mut body) = bodies.choose(&mut random).unwrap().clone();
        spoil(&mut body, odd.choose(&mut random).unwrap(), &mut random);
        assert!(served.post(path, body.clone()).0 < 500, "{path} {body}");
    }
}
