//! CrewAI's five common tools.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{agent, crew, declare, results_of, run, solo, task};

const SEARCH: &str = "search_the_internet_with_serper";

fn with(tools: Value) -> Project {
    let project = Project::empty();
    solo(&project, json!({ "tools": tools }));
    project
}

#[test]
fn a_search_is_sent_as_serper_takes_it_and_its_key_stays_hidden() {
    let serper = MockModel::answering(|request| {
        let organic =
            json!([{ "title": "Tides", "link": "https://example.com/t", "snippet": request.header("x-api-key") }, {}]);
        Reply::json(200, json!({ "organic": organic, "ads": ["Buy"] }))
    });
    let project = with(json!([{ "SerperDevTool": { "base_url": serper.origin, "n_results": 1, "country": "no" } }]));
    assert_has(Ran::of(&mut crew(&project, &["check"])).exits(0).stderr, &["SERPER_API_KEY is not set"]);
    project.write(".env", "SERPER_API_KEY=0f3a77c2d4e5b1a9");

    let (results, output) = results_of(&project, &[(SEARCH, json!({ "search_query": "tides" }))]);

    assert_eq!(
        (serper.last().path(), serper.last().body),
        ("/search".into(), json!({ "q": "tides", "num": 1, "gl": "no" }))
    );
    assert_eq!(
        results,
        [r#"{"organic":[{"title":"Tides","link":"https://example.com/t","snippet":"[hidden:SERPER_API_KEY]"}]}"#]
    );
    assert_has(&output["sources"], &["https://example.com/t"]);
}

#[test]
fn a_page_is_scraped_under_the_guards_of_fetch_and_can_be_cited() {
    let site = MockModel::answering(|request| match request.path().as_str() {
        "/tides" => Reply::bytes(
            "text/html",
            format!("<p>High water is at noon.</p>{}", "<p>The moon pulls the sea.</p>".repeat(40)).into(),
        ),
        _ => Reply::refusal(404, "none"),
    });
    let url = format!("{}/tides", site.origin);
    let (refused, _) =
        results_of(&with(json!(["ScrapeWebsiteTool"])), &[("read_website_content", json!({ "website_url": url }))]);
    assert_has(&refused[0], &["allow_private"]);
    assert!(site.requests().is_empty());

    for (options, arguments) in
        [(json!({ "website_url": url }), json!({})), (json!({ "allow_private": true }), json!({ "website_url": url }))]
    {
        let project = Project::empty();
        let agents = json!({ "worker": agent("Worker", json!({ "tools": [{ "ScrapeWebsiteTool": options }] })) });
        declare(
            &project,
            json!({ "agents": agents, "tasks": { "work": task("Work.", json!({ "cite_sources": true })) } }),
        );
        let answer = format!("It says \"High water is at noon.\" ({url})");
        let model = MockModel::new([Reply::call("read_website_content", arguments), Reply::say(&answer)]);

        assert_eq!(run(&project, &model, &[]).exits(0).stdout.trim(), answer);
    }
}

#[test]
fn files_are_written_listed_and_read_by_crewais_arguments() {
    let project = with(json!(["FileWriterTool", "FileReadTool", { "DirectoryReadTool": { "directory": "out" } }]));
    let write = |content, overwrite| {
        (
            "file_writer_tool",
            json!({ "filename": "a.txt", "directory": "out/deep", "content": content, "overwrite": overwrite }),
        )
    };
    let calls = [
        write("old", json!(false)),
        write("lost", json!(false)),
        write("one\ntwo\nthree\n", json!("yes")),
        ("list_files_in_directory", json!({})),
        ("read_a_files_content", json!({ "file_path": "out/deep/a.txt", "start_line": 2, "line_count": 1 })),
    ];

    let (results, _) = results_of(&project, &calls);

    assert_has(&results[1], &["already exists"]);
    assert_eq!(results[3..], ["File paths:\n- out/deep/a.txt", "two\n"]);
}

#[test]
fn no_path_of_a_models_leaves_the_folder_or_reaches_the_keys() {
    let outside = Project::empty();
    let private = outside.write("private.txt", "classified").path().join("private.txt");
    let project = with(json!(["FileWriterTool", "FileReadTool", "DirectoryReadTool"]));
    std::os::unix::fs::symlink(outside.path(), project.write(".env", "NOTE=classified").path().join("link")).unwrap();
    let reads = [json!(private), json!("link/private.txt"), json!(".env")]
        .map(|path| ("read_a_files_content", json!({ "file_path": path })));
    let others = [
        ("file_writer_tool", json!({ "filename": "new.txt", "directory": outside.path(), "content": "x" })),
        ("file_writer_tool", json!({ "filename": ".env", "content": "CREW_PYTHON=x", "overwrite": true })),
        ("list_files_in_directory", json!({ "directory": ".." })),
    ];

    let (results, output) = results_of(&project, &[reads, others].concat());

    assert_eq!(crate::each(&output["tasks"][0]["tool_calls"], "ok"), json!(vec![false; 6]));
    assert_lacks(results.concat(), "classified");
    assert!(!outside.path().join("new.txt").exists());
}
