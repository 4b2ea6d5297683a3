//! Replies that real providers gave, each served to a run on loopback.
//!
//! `PROVIDER_TRAFFIC` names a file with one exchange to a line: its `api`, `status`, `headers`, `body` or `body_base64`,
//! and the `expected` text, calls and usage, which the provider's own SDK worked out.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use crewkit::prelude::*;
use crewkit::{Api, Error, Failure, ModelError, ModelErrorKind, ModelReply};
use crewtest::{MockModel, Project, Ran, Reply, assert_has};

/// Keeps the first reply, and ends the run there.
struct FirstReply(Arc<Mutex<Option<ModelReply>>>);

#[async_trait]
impl Hooks for FirstReply {
    async fn after_model(&self, _: &RunContext, reply: &mut ModelReply) -> HookResult {
        *self.0.lock().unwrap() = Some(reply.clone());
        Err("seen".into())
    }
}

fn recorded_reply(exchange: &Value) -> Reply {
    let body = match exchange["body_base64"].as_str() {
        Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap(),
        None => exchange["body"].as_str().unwrap().into(),
    };
    let headers = &exchange["headers"];
    let reply = Reply::bytes(headers["content-type"].as_str().unwrap_or_default(), body);
    let reply = reply.status(exchange["status"].as_u64().unwrap() as u16);
    ["retry-after", "retry-after-ms", "x-should-retry", "x-amzn-errortype"].into_iter().fold(reply, |reply, name| {
        headers[name].as_str().into_iter().fold(reply, |reply, value| reply.header(name, value))
    })
}

fn read(api: &str, origin: &str, runtime: &Runtime) -> Result<ModelReply, ModelError> {
    let llm = match api {
        "chat" => Llm::new("openai/recorded"),
        "responses" => Llm::new("openai/recorded").api(Api::Responses),
        provider => Llm::new("recorded").provider(provider),
    };
    let first = Arc::default();
    let agent = Agent::new("Reader", "", "").llm(llm.base_url(origin).api_key("k").max_retries(0));
    let crew = Crew::builder().runtime(runtime).agent(agent).task(Task::new("Read.", ""));
    let outcome = crew.hooks(FirstReply(Arc::clone(&first))).build().unwrap().kickoff(()).wait();
    if let Err(Error::Run { cause, .. }) = &outcome
        && let Failure::Model { error, .. } = &**cause
    {
        return Err(error.clone());
    }
    Ok(first.lock().unwrap().take().unwrap())
}

/// The SDKs leave in the text any thinking that a model wrote there.
fn without_thinking(text: &str) -> &str {
    let spoken = ["</think>", "</thinking>"].into_iter().fold(text, |text, tag| text.rsplit(tag).next().unwrap());
    if spoken.starts_with("<think>") { "" } else { spoken }
}

fn is_as_expected(outcome: &Result<ModelReply, ModelError>, expected: &Value, text: &str) -> bool {
    let reply = match outcome {
        Ok(reply) => reply,
        Err(error) => return expected["finish"] == "blocked" && error.message.contains("withheld"),
    };
    let calls: Value =
        reply.tool_calls.iter().map(|call| json!({ "name": call.name, "arguments": call.arguments })).collect();
    let usage = json!({
        "input": reply.usage.prompt_tokens,
        "output": reply.usage.completion_tokens,
        "cached": reply.usage.cached_prompt_tokens,
        "cache_write": reply.usage.cache_write_tokens,
    });
    reply.text.trim() == text.trim()
        && calls == expected["tool_calls"]
        && (expected["usage"].is_null() || usage == expected["usage"])
        && (expected["finish"] == "other" || reply.truncated == (expected["finish"] == "length"))
        && expected["finish"] != "blocked"
}

fn is_classed_rightly(outcome: &Result<ModelReply, ModelError>, exchange: &Value) -> bool {
    let said = exchange["expected"]["error"].to_string().to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    let Err(error) = outcome else { return mentions(&["tool_use_failed"]) };
    let is_about_the_name = mentions(&["nonexistent", "model_not_found", "model identifier", "model id "]);
    match exchange["status"].as_u64().unwrap() {
        429 | 500.. => error.kind == ModelErrorKind::Transient,
        status if [401, 403].contains(&status) || mentions(&["api key"]) => error.kind == ModelErrorKind::Unauthorized,
        status if status == 404 || is_about_the_name => error.message.contains("check the model's name"),
        _ if mentions(&["too long", "context length", "context_length", "input token"]) => {
            error.kind == ModelErrorKind::ContextOverflow
        }
        _ => error.kind == ModelErrorKind::Rejected && !mentions(&["tool_use_failed"]),
    }
}

#[derive(Debug, Default)]
struct Tally {
    replies: usize,
    right: usize,
    /// Of those, the ones whose expected text held thinking.
    with_thinking: usize,
    errors: usize,
    classed: usize,
}

#[test]
fn recorded_traffic_is_read_as_the_providers_sdks_read_it() {
    let traffic = std::fs::read_to_string(std::env::var("PROVIDER_TRAFFIC").unwrap()).unwrap();
    let next = Arc::new(Mutex::new(Reply::say("")));
    let served = next.clone();
    let (server, runtime) = (MockModel::answering(move |_| served.lock().unwrap().clone()), Runtime::new());
    let mut tallies = BTreeMap::<String, Tally>::new();

    for exchange in traffic.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (api, expected) = (exchange["api"].as_str().unwrap(), &exchange["expected"]);
        if api == "embeddings" {
            continue;
        }
        *next.lock().unwrap() = recorded_reply(&exchange);
        let outcome = read(api, &server.origin, &runtime);
        let tally = tallies.entry(api.to_owned()).or_default();
        let is_right;
        if expected["finish"] == "error" {
            is_right = is_classed_rightly(&outcome, &exchange);
            tally.errors += 1;
            tally.classed += usize::from(is_right);
        } else {
            let text = expected["answer"].as_str().or(expected["text"].as_str()).unwrap();
            is_right = is_as_expected(&outcome, expected, without_thinking(text));
            tally.replies += 1;
            tally.right += usize::from(is_right);
            tally.with_thinking += usize::from(is_right && without_thinking(text) != text);
        }
        if !is_right {
            println!(
                "{}\n  expected {:.500}\n  and read {:.700}",
                exchange["source"],
                expected.to_string(),
                format!("{outcome:?}")
            );
        }
    }

    println!("{tallies:#?}");
    assert_eq!(tallies.len(), 6);
    assert!(tallies.values().all(|tally| tally.right * 1000 >= tally.replies * 995 && tally.classed == tally.errors));
}

#[test]
fn recorded_traffic_of_embedders_gives_its_vectors_or_its_error() {
    let traffic = std::fs::read_to_string(std::env::var("PROVIDER_TRAFFIC").unwrap()).unwrap();
    let exchanges = traffic.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut counts = [0, 0];
    for exchange in exchanges.filter(|exchange| exchange["api"] == "embeddings") {
        let (expected, reply) = (&exchange["expected"], recorded_reply(&exchange));
        let (project, server) = (Project::empty(), MockModel::answering(move |_| reply.clone()));
        let count = expected["vectors"].as_u64().unwrap_or(1);
        project.write("a.md", (0..count).map(|number| format!("# {number}\n\nText.\n")).collect::<String>());
        let provider = match exchange["provider"].as_str().unwrap() {
            own @ ("gemini" | "vertex" | "perplexity") => own,
            _ => "openai",
        };
        let site = (provider == "vertex").then_some("p");
        let embedder = json!({ "model": "m", "provider": provider, "project": site, "base_url": server.origin, "api_key": "k", "max_retries": 0 });
        project.write("crew.yaml", json!({ "knowledge_sources": "a.md", "embedder": embedder }).to_string());

        let ran = Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).args(["knowledge", "index"]));

        let is_an_error = expected["finish"] == "error";
        counts[usize::from(is_an_error)] += 1;
        assert_eq!(ran.code, Some(is_an_error.into()), "{}: {}", exchange["source"], ran.stderr);
        if is_an_error {
            assert_has(&ran.stderr, &["`embedder`", &exchange["status"].to_string()]);
            continue;
        }
        let index = rusqlite::Connection::open(project.path().join(".crew/knowledge.db")).unwrap();
        let stored = index.query_row("SELECT count(*), min(length(vector)) FROM vectors", [], |row| {
            Ok([row.get::<_, u32>(0)?, row.get(1)?])
        });
        // The data takes all base64 for floats of four bytes, and Perplexity's has one byte to a dimension.
        let dimensions = expected["dimensions"].as_u64().unwrap() * if provider == "perplexity" { 4 } else { 1 };
        assert_eq!(json!(stored.unwrap()), json!([count, dimensions]), "{}", exchange["source"]);
    }
    println!("{} replies of embedders and {} errors are read", counts[0], counts[1]);
    assert!(counts.iter().all(|count| *count > 0));
}
