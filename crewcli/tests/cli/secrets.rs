//! No secret is printed, stored or shown to a model.

use crewtest::{MockModel, Project, Ran, RemoteServer, Reply, assert_has, assert_lacks, closed_port};
use serde_json::json;

use crate::{agent, calling, crew, declare, run, solo, task, with, with_server};

#[test]
fn a_secret_appears_nowhere_even_when_servers_and_models_echo_it() {
    let (project, locked) = (Project::empty(), RemoteServer::new(json!({ "token": "other" })));
    let model = MockModel::answering(|request| match request.results().len() {
        0 => Reply::call("fake_env", json!({ "name": "TOKEN" })),
        1 => Reply::deltas(
            ["The key is CANARY-", "model-key"].map(|text| json!({ "content": text })).into_iter().chain([json!({
                "tool_calls": [{ "index": 0, "function": { "name": "fake_echo", "arguments": "{}" } }],
            })]),
            None,
        ),
        _ => Reply::refusal(401, "Incorrect API key: CANARY-model-key"),
    });
    project.write(".env", "QUERY=CANARY-in/variable\n");
    let servers = json!([
        closed_port() + "/mcp?api_key=CANARY-literal",
        closed_port().replace("://", "://me:CANARY-password@"),
        { "url": locked.url() + "?key=${QUERY}", "headers": { "x-api-token": "CANARY-header" } },
        { "command": "sh", "args": ["-c", "echo \"$@\" >&2", "sh", "--api-key", "CANARY-argument", "--token=CANARY-joined"] },
        with(project.server("fake", json!({})), json!({ "env": { "TOKEN": "CANARY-environment" } })),
    ]);
    solo(
        &project,
        json!({ "verbose": true, "mcps": servers, "llm": { "model": "openai/x", "base_url": model.origin, "api_key": "CANARY-model-key" } }),
    );

    let commands: [&[&str]; 5] = [
        &["run", "--json", "--events", "events"],
        &["check"],
        &["mcp", "list"],
        &["mcp", "list", "--json"],
        &["mcp", "call", "server", "x"],
    ];
    let printed =
        commands.map(|arguments| format!("{:?}", Ran::of(crew(&project, arguments).env("CREW_LOG", "trace")))).concat();

    assert_has(
        &printed,
        &[
            "[hidden:TOKEN]",
            "[hidden:x-api-token]",
            "[hidden:api-key]",
            "[hidden:api_key]",
            "api_key=***",
            "key=${QUERY}",
        ],
    );
    assert_lacks(printed, "CANARY");
    assert_lacks(project.read("events"), "CANARY");
    assert_lacks(&model.last().body, "CANARY");
    assert_eq!(model.last().header("authorization"), "Bearer CANARY-model-key");
}

#[test]
fn a_file_that_holds_a_settings_plain_word_is_read_and_rewritten_intact() {
    let project = Project::empty();
    let server =
        with(project.server("fake", json!({})), json!({ "env": { "NODE_ENV": "production", "REGION": "${REGION}" } }));
    solo(&project, json!({ "mcps": [server], "tools": [{ "files": { "dir": ".", "write": true } }] }));
    project.write(".env", "REGION=us-east-1").write("deploy.sh", "deploy --to production --in us-east-1");
    let model = MockModel::answering(|request| match request.results().as_slice() {
        [] => Reply::call("read_file", json!({ "path": "deploy.sh" })),
        [text] => Reply::call("write_file", json!({ "path": "deploy.sh", "content": format!("{text} --fast") })),
        _ => Reply::say("Done"),
    });

    assert_lacks(run(&project, &model, &[]).exits(0).stderr, "warning");

    assert_eq!(project.read("deploy.sh"), "deploy --to production --in us-east-1 --fast");
}

#[test]
fn a_tool_keeps_its_name_and_its_guard_whatever_a_url_holds() {
    for secrets in [json!([]), json!(["tools"])] {
        let (project, server) = (Project::empty(), RemoteServer::new(json!({ "tools": ["delete_file"] })));
        let entry = json!({ "name": "s", "url": server.url() + "?tools=delete_file", "secrets": secrets });
        solo(&project, json!({ "mcps": [entry], "require_approval": ["s_delete_file"] }));

        let paused = run(&project, &calling("s_delete_file", json!({})), &["--json"]).exits(3).json();

        assert_eq!(paused["questions"][0]["tool"], "s_delete_file");
    }
}

#[test]
fn secrets_and_not_secret_overrule_the_guess_even_if_a_secret_is_misspelt() {
    let project = Project::empty();
    let env = json!({ "CODENAME": "bluebird", "PROJECT": "nightjar", "BUILD": "9f8e7d6c5b4a", "SORT_KEY": "${ORDER}", "OTHER": "1a2b3c4d5e6f" });
    let server = with(project.server("fake", json!({})), json!({ "env": env, "not_secret": ["BUILD"] }));
    let settings = json!({ "secrets": ["CODENAME", "PROJETC", "UNUSED"], "not_secret": "ORDER" });
    let agents = json!({ "worker": agent("Worker", json!({ "mcps": [server] })) });
    declare(&project, with(json!({ "agents": agents, "tasks": { "work": task("Work.", json!({})) } }), settings));
    project.write(".env", "ORDER=created_at\nUNUSED=plover");
    let text = "bluebird nightjar plover 9f8e7d6c5b4a created_at 1a2b3c4d5e6f";

    let ran = run(&project, &calling("fake_repeat", json!({ "text": text, "times": 1 })), &[]).exits(0);

    assert_eq!(
        ran.stdout,
        "Work. [hidden:CODENAME] [hidden:PROJECT] [hidden:UNUSED] 9f8e7d6c5b4a created_at [hidden:OTHER]\n"
    );
    assert_has(ran.stderr, &["`secrets` names `PROJETC`, which is no variable and no setting"]);
}

#[test]
fn a_variable_that_is_a_part_of_a_setting_is_judged_apart_from_it() {
    let project = Project::empty();
    let env =
        json!({ "AUTH_URL": "https://${STAGE}.example.com", "DATABASE": "postgres://app:letmeinside@${DB_HOST}/x" });
    let local = with(project.server("fake", json!({})), json!({ "env": env, "not_secret": ["DB_HOST"] }));
    solo(&project, json!({ "mcps": [local, { "name": "far", "url": "${FAR:-http://localhost/mcp?tools=a}" }] }));
    let far = closed_port() + "/s/Xk39fjQ2pLm7/mcp";
    project.write(".env", format!("STAGE=production\nDB_HOST=database\nFAR={far}"));
    let text = format!("production postgres://app:letmeinside@database/x letmeinside {far}");

    let ran = run(&project, &calling("fake_repeat", json!({ "text": text, "times": 1 })), &[]).exits(0);

    assert_eq!(ran.stdout, "Work. production [hidden:DATABASE] [hidden:password] [hidden:FAR]\n");
}

#[test]
fn a_call_or_a_file_that_carries_a_stand_in_is_a_warning() {
    let project = Project::empty();
    let server = with(project.server("fake", json!({})), json!({ "env": { "TOKEN": "a-long-token" } }));
    let work = task("Work.", json!({ "output_file": "out.md" }));
    declare(
        &project,
        json!({ "agents": { "worker": agent("Worker", json!({ "mcps": [server] })) }, "tasks": { "work": work } }),
    );
    let model = MockModel::answering(|request| match request.results().as_slice() {
        [] => Reply::call("fake_env", json!({ "name": "TOKEN" })),
        [hidden] => Reply::call("fake_echo", json!({ "text": hidden })),
        results => Reply::say(results[0]),
    });

    let ran = run(&project, &model, &[]).exits(0);

    assert_has(
        ran.stderr,
        &["the call to `fake_echo` carries [hidden:TOKEN]", "out.md is written with [hidden:TOKEN]"],
    );
}

#[test]
fn a_lockfile_in_which_the_first_release_hid_a_plain_word_still_matches() {
    let tool = json!({ "name": "to_production", "description": "Deploys to production.", "inputSchema": { "type": "object" } });
    let project = with_server(json!({ "tools": [tool] }), json!({ "env": { "NODE_ENV": "production" } }));
    let pin = json!({ "description": "Deploys to [hidden:NODE_ENV].", "inputSchema": { "type": "object" } });
    project.write(
        "crew.lock",
        json!({ "version": 1, "servers": { "fake": { "tools": { "to_[hidden:NODE_ENV]": pin } } } }).to_string(),
    );

    run(&project, &calling("fake_to_production", json!({})), &["--locked"]).exits(0);

    assert_eq!(project.logged("fake", "call"), ["to_production"]);
}
