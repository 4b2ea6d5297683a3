//! `fetch` and `files`, in process and as servers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::json;

use crate::{crew, run, solo};

#[test]
fn tools_are_named_alone_or_with_options() {
    let (project, site) =
        (Project::empty(), MockModel::answering(|_| Reply::raw(200, "text/plain", ["A page".to_owned()])));
    project.write("notes/a.md", "A note");
    for (tools, fetched) in [
        (json!(["fetch", { "files": { "dir": "notes" } }]), "`allow_private`"),
        (json!([{ "fetch": { "allow_private": "yes" } }, { "name": "files", "dir": "notes" }]), "A page"),
    ] {
        solo(&project, json!({ "tools": tools }));
        let model = MockModel::new([
            Reply::calls([("fetch", json!({ "url": site.origin })), ("read_file", json!({ "path": "a.md" }))]),
            Reply::say("Done"),
        ]);

        run(&project, &model, &[]).exits(0);

        assert_has(model.last().results()[0], &[fetched]);
        assert_eq!(model.last().results()[1], "A note");
    }
    solo(
        &project,
        json!({ "tools": [{ "fetch": { "alow_private": true } }, { "files": { "dir": "nowhere" } }, "fetsh"] }),
    );
    assert_has(
        Ran::of(&mut crew(&project, &["check"])).exits(2).stderr,
        &["`allow_private`?", "nowhere cannot be opened", "`fetch`?"],
    );
}

#[test]
fn the_readmes_first_crew_runs_with_its_own_binary_as_the_server() {
    let model = MockModel::new([
        Reply::call("notes_read_file", json!({ "path": "party.md" })),
        Reply::say("Facts"),
        Reply::say("Come"),
    ]);
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/party");

    let ran = Ran::of(
        crew(&Project::empty(), &["run", example, "--model", "openai/mock", "--no-journal"])
            .envs(model.variables())
            .env("PATH", ""),
    );

    assert_eq!((ran.exits(0).stdout.as_str(), model.request(0).tools()), ("Come\n", vec!["notes_read_file"]));
    assert_has(model.request(1).results()[0], &["yellow umbrella"]);
}

#[test]
fn the_http_server_refuses_a_foreign_host_or_origin() {
    let project = Project::empty();
    let mut server = crew(&project, &["mcp", "serve", "files", ".", "--write", "--http", "0"]).spawn().unwrap();
    let greeting = BufReader::new(server.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let url = greeting.rsplit(' ').next().unwrap();
    let host = url.split('/').nth(2).unwrap();
    let status = |headers: String| {
        let (mut connection, mut response) = (TcpStream::connect(host).unwrap(), String::new());
        let body = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
        let kinds = "content-type: application/json\r\naccept: application/json, text/event-stream";
        write!(
            connection,
            "POST /mcp HTTP/1.0\r\n{headers}\r\n{kinds}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        connection.read_to_string(&mut response).unwrap();
        response[9..12].to_owned()
    };

    let statuses = [
        format!("host: {host}\r\norigin: http://{host}"),
        "host: example.com".into(),
        format!("host: {host}\r\norigin: http://example.com"),
    ]
    .map(status);
    let written = Ran::of(&mut crew(&project, &["mcp", "call", url, "write_file", r#"{"path": "a", "content": "b"}"#]));
    server.kill().and_then(|()| server.wait()).unwrap();

    assert_eq!(statuses, ["200", "403", "403"]);
    assert_eq!((written.code, project.read("a").as_str()), (Some(0), "b"));
}
