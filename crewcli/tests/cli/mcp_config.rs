//! Servers from the files that editors keep.

use crewtest::{Project, Ran, RemoteServer, assert_has, example};
use serde_json::json;

use crate::{crew, declare};

fn importing(path: &str, text: &str) -> Project {
    let project = Project::empty();
    project.write(path, text.replace("FAKE", example("fake_server").to_str().unwrap()));
    declare(&project, json!({ "mcp_config": path }));
    project
}

fn variable(project: &Project, server: &str, name: &str) -> String {
    let arguments = json!({ "name": name }).to_string();
    Ran::of(crew(project, &["mcp", "call", server, "env", &arguments]).env("API_KEY", "typed"))
        .exits(0)
        .stdout
        .trim()
        .to_owned()
}

#[test]
fn claude_desktop_and_cursor() {
    let text = "\u{FEFF}{\r\n // mine\r\n \"globalShortcut\": \"\", \"mcpServers\": {
        \"one\": { \"command\": \"FAKE\", \"env\": { \"PORT\": 80, \"K\": \"${env:API_KEY}\" }, \"autoApprove\": [], },
        /* off */ \"two\": { \"command\": \"nothing\", \"disabled\": true } } }";
    let project = importing("claude_desktop_config.json", text);

    let listed = Ran::of(crew(&project, &["mcp", "list", "--json"]).env("API_KEY", "k")).exits(0);

    assert_has(&listed.stderr, &["claude_desktop_config.json:4: `autoApprove` has no effect"]);
    assert_eq!(listed.json()["servers"].as_array().unwrap().len(), 1);
    assert_eq!([variable(&project, "one", "PORT"), variable(&project, "one", "K")], ["80", "typed"]);
}

#[test]
fn vs_code_with_its_variables() {
    let remote = RemoteServer::new(json!({ "token": "typed" }));
    let servers = json!({
        "local": { "type": "stdio", "command": "FAKE", "envFile": "${workspaceFolder}/keys.env", "env": { "B": "${userHome}${/}" } },
        "remote": { "type": "http", "url": remote.url(), "headers": { "x-api-token": "${input:api-key}" } },
    });
    let project =
        importing(".vscode/mcp.json", &json!({ "inputs": [{ "id": "api-key" }], "servers": servers }).to_string());
    project.write("keys.env", "A=1");

    assert_eq!(variable(&project, "local", "A"), "1");
    Ran::of(crew(&project, &["mcp", "call", "remote", "count"]).env("API_KEY", "typed")).exits(0);
    assert_has(
        Ran::of(&mut crew(&project, &["mcp", "call", "remote", "count"])).exits(2).stderr,
        &["API_KEY is not set"],
    );
}

#[test]
fn a_single_server_and_settings_laid_over_it() {
    let project =
        importing("one.json", r#"{"server_name": "one", "command": "FAKE", "args": [], "transport": "stdio"}"#);
    declare(
        &project,
        json!({ "mcp_config": "one.json", "mcp_servers": { "one": { "tool_filter": { "allowed_tool_names": ["env"] } } } }),
    );

    assert_eq!(variable(&project, "one", "A"), "unset");
    Ran::of(&mut crew(&project, &["mcp", "call", "one", "count"])).exits(2);
}

#[test]
fn a_tool_that_the_editor_has_disabled_stays_so_under_settings_of_our_own() {
    let project = importing("m.json", r#"{"mcpServers": {"one": {"command": "FAKE", "disabledTools": ["count"]}}}"#);
    declare(&project, json!({ "mcp_config": "m.json", "mcp_servers": { "one": { "call_timeout": 5 } } }));

    assert_eq!(variable(&project, "one", "A"), "unset");
    Ran::of(&mut crew(&project, &["mcp", "call", "one", "count"])).exits(2);
}

#[test]
fn a_fault_names_the_file_and_the_line() {
    for (text, expected) in [
        ("{\n\"mcpServers\": {\n\"a\": { \"command\": \"C:\\dir\" } } }", "m.json:3: this is not valid JSON"),
        ("{\n\"mcpServers\": {\n\"a\": {} } }", "m.json:3: an MCP server needs `command` or `url`"),
        ("{}", "declares no MCP servers"),
        (&"[".repeat(100_000), "nesting"),
    ] {
        assert_has(Ran::of(&mut crew(&importing("m.json", text), &["mcp", "list"])).exits(2).stderr, &[expected]);
    }
}
