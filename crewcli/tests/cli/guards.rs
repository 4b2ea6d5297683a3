//! A guard that is misspelt still holds, and no answer decides that a project's own file is written.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{agent, calling, crew, declare, obliging, run, solo, task, with, with_server, with_tasks};

fn files_server() -> Value {
    json!({ "tools": ["read_file", "write_file", "list_files"] })
}

#[test]
fn a_tool_whose_guard_is_probably_misspelt_waits_and_others_do_not() {
    for guard in
        ["write_files", "wirte_file", "Write-File", "file_write", "write", "wirte_*", "fs_write_file", "write_file, rm"]
    {
        for (of_server, of_agent) in [(json!([guard]), json!([])), (json!([]), json!([guard]))] {
            let project = Project::empty();
            let server = with(project.server("fake", files_server()), json!({ "require_approval": of_server }));
            solo(&project, json!({ "mcps": [server], "require_approval": of_agent }));
            let model =
                MockModel::new([Reply::call("fake_read_file", json!({})), Reply::call("fake_write_file", json!({}))]);

            let ran = run(&project, &model, &[]).exits(3);

            assert_eq!(project.logged("fake", "call"), ["read_file"], "{guard}");
            assert_has(ran.stderr, &["until that is corrected, `", "write_file` must be approved"]);
        }
    }
}

#[test]
fn a_delegation_whose_guard_is_misspelt_waits() {
    let project = Project::empty();
    let boss = agent("Boss", json!({ "allow_delegation": true, "require_approval": ["delegate_work"] }));
    let agents = json!({ "boss": boss, "helper": agent("Helper", json!({})) });
    declare(&project, json!({ "agents": agents, "tasks": { "work": task("Work.", json!({ "agent": "boss" })) } }));
    let model = calling("delegate_work_to_coworker", json!({ "coworker": "Helper", "task": "Help." }));

    run(&project, &model, &[]).exits(3);

    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_tool_whose_block_is_probably_misspelt_is_not_offered() {
    let misspelt = json!({ "blocked_tool_names": ["write_files", "format_disk"] });
    for filter in [misspelt.clone(), json!({ "roles": { "Worker": misspelt } })] {
        let (project, model) = (with_server(files_server(), json!({ "tool_filter": filter })), obliging(|_, _| None));

        let ran = run(&project, &model, &[]).exits(0);

        assert_eq!(model.last().tools(), ["fake_read_file", "fake_list_files"]);
        assert_has(&ran.stderr, &["has no tool `write_files`; until that is corrected, `write_file` is blocked"]);
        assert_lacks(ran.stderr, "format_disk");
    }
}

#[test]
fn check_warns_where_the_tools_are_known_and_a_locked_run_refuses_what_a_locked_check_does() {
    let (project, model) = (Project::empty(), obliging(|_, _| None));
    solo(
        &project,
        json!({ "tools": [{ "files": { "dir": ".", "write": true } }], "require_approval": ["write_files", "drop_*"] }),
    );
    let checked = Ran::of(crew(&project, &["check"]).envs(model.variables())).exits(0);
    assert_has(&checked.stderr, &["names `write_files`, which is none of its tools"]);
    assert_lacks(checked.stderr, "drop_");

    solo(&project, json!({ "mcps": [project.server("fake", files_server())], "require_approval": ["write_files"] }));
    Ran::of(&mut crew(&project, &["mcp", "lock"])).exits(0);
    for verb in ["check", "run"] {
        let ran = Ran::of(crew(&project, &[verb, "--locked"]).envs(model.variables())).exits(2);
        assert_has(ran.stderr, &["names `write_files`"]);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn a_misspelt_guard_in_an_editors_file_is_an_error() {
    let project = with_tasks(json!({ "work": task("Work.", json!({})) }), json!({ "mcp_config": "mcp.json" }));
    project.write(
        "mcp.json",
        json!({ "mcpServers": { "shop": { "command": "x", "requireApproval": true } } }).to_string(),
    );

    assert_has(Ran::of(&mut crew(&project, &["check"])).exits(2).stderr, &["did you mean `require_approval`?"]);
}

#[test]
fn a_server_called_files_is_not_the_built_in_and_only_listing_opens_built_ins() {
    let project = Project::empty();
    let task = task("Work.", json!({ "require_tool_use": ["files"] }));
    let worker = agent("Worker", json!({ "mcps": [project.server("files", json!({}))] }));
    declare(&project, json!({ "agents": { "worker": worker }, "tasks": { "work": task } }));
    assert_has(run(&project, &obliging(|_, _| None), &[]).exits(1).stderr, &["no tool that matches `files`"]);

    solo(
        &project,
        json!({ "mcps": [project.server("fake", json!({}))], "tools": [{ "files": { "dir": "no such folder" } }] }),
    );
    Ran::of(&mut crew(&project, &["mcp", "call", "fake", "count"])).exits(0);
    Ran::of(&mut crew(&project, &["mcp", "lock"])).exits(0);
    assert_has(Ran::of(&mut crew(&project, &["mcp", "list"])).exits(2).stderr, &["no such folder"]);
}

fn writing_each(template: &str, items: Value) -> (Project, MockModel, Ran) {
    let each = task("Write {item}.", json!({ "for_each": "list", "output_file": template }));
    let settings = json!({ "mcp_servers": { "own": { "command": "python3", "args": ["tools/server.py"] } } });
    let project = with_tasks(json!({ "list": task("List.", json!({})), "each": each }), settings);
    let model = obliging(move |task, _| (task == "List.").then(|| Reply::say(&items.to_string())));
    let ran = run(&project, &model, &[]);
    (project, model, ran)
}

#[test]
fn an_item_cannot_name_a_hidden_file_or_one_of_the_projects_and_no_item_is_paid_for() {
    for item in [
        ".env",
        ".git/hooks/x",
        "a/.ssh/config",
        "crew.yaml",
        "./CREW.YML",
        "config/tasks.yaml",
        "crew.lock",
        "tools/server.py",
    ] {
        let (project, model, ran) = writing_each("{item}", json!(["fine.md", item]));

        assert_has(ran.exits(1).stderr, &["output_file", "by an input or an item"]);
        assert_eq!(model.requests().len(), 1, "{item}");
        assert!(!project.path().join("fine.md").exists());
    }
}

#[test]
fn a_folder_that_the_author_spelt_out_is_written_and_a_clash_is_a_warning() {
    let (project, _, ran) = writing_each(".out/{item}", json!(["crew.yaml", "a.md", "A.md"]));

    assert_has(ran.exits(0).stderr, &["several items write .out/A.md"]);
    assert_eq!(project.read(".out/crew.yaml"), "did Write crew.yaml.");
}

#[test]
fn nor_can_an_input_name_one() {
    let project = with_tasks(json!({ "work": task("Work.", json!({ "output_file": "{name}" })) }), json!({}));
    for name in ["name=.env", "name=crew.yaml"] {
        assert_has(run(&project, &obliging(|_, _| None), &["-i", name]).exits(2).stderr, &["by an input or an item"]);
    }
}
