//! Search by meaning, with a scripted embedder in each provider's format.

use crewtest::{MockModel, Project, Reply, Request, assert_has, assert_lacks};
use serde_json::{Value, json};

use super::{command, desk, redeclare, remembered, search};
use crate::{agent, each, results_of, with};

/// Time off points one way, and all else another.
fn vector(text: &Value) -> Value {
    let is_time_off = ["holiday", "vacation", "sleep", "rest"].iter().any(|word| text.to_string().contains(word));
    if is_time_off { json!([1.0, 0.1]) } else { json!([-0.1, 1.0]) }
}

fn vectors(request: &Request) -> Reply {
    let texts = request.body.get("input").or(request.body.get("requests")).unwrap().as_array().unwrap();
    let all = texts.iter().map(vector);
    Reply::json(
        200,
        match request.path().rsplit(['/', ':']).next().unwrap() {
            "embed" => json!({ "embeddings": all.collect::<Value>() }),
            "batchEmbedContents" => json!({ "embeddings": all.map(|it| json!({ "values": it })).collect::<Value>() }),
            _ => {
                json!({ "data": all.enumerate().rev().map(|(at, it)| json!({ "index": at, "embedding": it })).collect::<Value>() })
            }
        },
    )
}

fn embedder(server: &MockModel) -> Value {
    json!({ "model": "openai/small", "base_url": server.origin })
}

fn embedding(settings: Value) -> Project {
    let project = desk(with(json!({ "knowledge_sources": ["."] }), settings), json!({}));
    project.write("knowledge/a.md", "# A\n\nYou get 28 days of vacation.\n\n# B\n\nDogs stay outside.");
    project
}

#[test]
fn each_provider_is_asked_in_its_own_way_also_by_crewais_map() {
    let server = MockModel::answering(vectors);
    let of_crewai = |provider: &str, config: Value| json!({ "provider": provider, "config": with(json!({ "api_key": "k" }), config) });
    let origin = &server.origin;
    for (embedder, target) in [
        (embedder(&server), "/embeddings"),
        (
            of_crewai("openai", json!({ "model_name": "small", "api_base": format!("{origin}/v1"), "dimensions": 2 })),
            "/v1/embeddings",
        ),
        (of_crewai("ollama", json!({ "model": "small", "url": format!("{origin}/api/embeddings") })), "/api/embed"),
        (
            of_crewai("google-generativeai", json!({ "url": origin })),
            "/v1beta/models/gemini-embedding-001:batchEmbedContents",
        ),
        (
            of_crewai("azure", json!({ "deployment_id": "mine", "api_base": origin, "api_version": "2024-02-01" })),
            "/openai/deployments/mine/embeddings?api-version=2024-02-01",
        ),
    ] {
        let found = search(&embedding(json!({ "embedder": embedder })), "holiday");

        assert_eq!((each(&found, "heading"), server.last().target), (json!(["A"]), target.to_owned()));
    }
    assert_eq!(server.request(2).body["dimensions"], 2);
}

#[test]
fn only_new_text_is_embedded_and_the_threshold_keeps_no_keyword_out() {
    let server = MockModel::answering(vectors);
    let project = embedding(json!({ "embedder": embedder(&server) }));
    let embedded = || command(&project, &["knowledge", "index"]).exits(0).json()["embedded"].take();
    assert_eq!([embedded(), embedded()], [2, 0]);

    project.write("knowledge/a.md", project.read("knowledge/a.md").replace("Dogs", "Cats"));
    assert_eq!((embedded(), &server.last().body["input"]), (json!(1), &json!(["B\nCats stay outside."])));

    assert_eq!(each(&search(&project, "cats on holiday"), "heading"), json!(["B", "A"]));
    let lenient = json!({ "embedder": embedder(&server), "knowledge_sources": ".", "knowledge_config": { "score_threshold": 0 } });
    redeclare(&project, lenient, json!({}));
    assert_eq!(each(&search(&project, "holiday"), "heading"), json!(["A", "B"]));
}

#[test]
fn an_embedder_that_fails_is_an_error_and_a_passing_fault_is_waited_out() {
    let searching = |replies: Vec<Reply>| {
        let server = MockModel::new(replies);
        let project =
            embedding(json!({ "embedder": with(embedder(&server), json!({ "api_key": "sk-4f9a77c2d4e5b1a9" })) }));
        command(&project, &["knowledge", "search", "x"])
    };
    let data =
        |count: usize, vector: Value| Reply::json(200, json!({ "data": vec![json!({ "embedding": vector }); count] }));

    searching(vec![Reply::refusal(503, "busy"), data(2, json!([1, 0])), data(1, json!([1, 0]))]).exits(0);
    for (replies, fault) in [
        (vec![Reply::refusal(401, "bad key sk-4f9a77c2d4e5b1a9")], "HTTP 401"),
        (vec![data(1, json!([1, 0]))], "no vector for each text"),
        (vec![data(2, json!([null]))], "no vector for each text"),
        (vec![data(2, json!([1, 0])), data(1, json!([1, 0, 0]))], "3 dimensions"),
    ] {
        let said = searching(replies).exits(1).stderr;
        assert_has(&said, &["embedder", fault]);
        assert_lacks(said, "4f9a77");
    }
    let of_chat = embedding(json!({ "embedder": { "model": "anthropic/claude", "api_key": "k" } }));
    assert_has(command(&of_chat, &["knowledge", "index"]).exits(2).stderr, &["cannot be the `embedder`"]);
}

#[test]
fn memory_is_searched_by_meaning_and_forgets_its_vectors() {
    let server = MockModel::answering(vectors);
    let project = desk(json!({ "memory": true, "embedder": embedder(&server) }), json!({}));
    ["I take my vacation in May.", "I have a dog."]
        .into_iter()
        .for_each(|text| drop(remembered(&project, &["add", text])));
    assert_eq!(server.requests().len(), 0);

    assert_eq!(remembered(&project, &["search", "holiday"]), json!(["I take my vacation in May."]));

    command(&project, &["memory", "forget", "--all"]).exits(0);
    let store = rusqlite::Connection::open(project.path().join(".crew/memory.db")).unwrap();
    assert!(!store.prepare("SELECT 1 FROM vectors").unwrap().exists([]).unwrap());
}

#[test]
fn tool_search_finds_a_tool_by_its_meaning_and_hides_no_tool_of_memory() {
    let (server, project) = (MockModel::answering(vectors), Project::empty());
    let tools = project.server("fake", json!({ "tools": ["a", "b", "c", "d", "e", "f", "sleep"] }));
    let agents = json!({ "clerk": agent("Clerk", json!({ "tool_search": true, "mcps": [tools] })) });
    redeclare(&project, json!({ "agents": agents, "embedder": embedder(&server), "memory": true }), json!({}));
    let model = crate::obliging(|_, _| None);

    let (results, _) = results_of(&project, &[("tool_search", json!({ "query": "take a rest" }))]);
    crate::run(&project, &model, &[]).exits(0);

    assert_has(&results[0], &["tools:\n- fake_sleep"]);
    assert_eq!(model.last().tools(), ["tool_search", "search_memory", "save_memory"]);
}
