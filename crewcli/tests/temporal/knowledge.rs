//! Knowledge and memory on workers, with a real Postgres. `POSTGRES_BIN` names the folder of its programs.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crewtest::{MockModel, Project, Ran, Reply, Running, assert_has, assert_lacks, eventually};
use serde_json::{Value, json};

use crate::{Stage, asked, task};

const PASSWORD: &str = "pw-4f9a77c2d4e5";

/// A server on loopback, with its data in a folder of its own.
struct Postgres {
    folder: Project,
    port: u16,
}

impl Postgres {
    /// Postgres refuses to run as root.
    fn program(&self, name: &str) -> Command {
        let mut command = self.folder.command(format!("{}/{name}", std::env::var("POSTGRES_BIN").unwrap()));
        command.uid(self.folder.path().metadata().unwrap().uid()).env("PGDATA", "data");
        command
    }

    fn start() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let this = Self { folder: Project::empty(), port };
        if this.folder.write("password", PASSWORD).path().metadata().unwrap().uid() == 0 {
            std::os::unix::fs::chown(this.folder.path(), Some(65534), None).unwrap();
        }
        Ran::of(this.program("initdb").args([
            "--username=crew",
            "--auth=scram-sha-256",
            "--pwfile=password",
            "--encoding=UTF8",
            "--no-sync",
        ]))
        .exits(0);
        this.control("start");
        this
    }

    fn control(&self, verb: &str) {
        let options = format!("-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories=", self.port);
        Ran::of(self.program("pg_ctl").args([verb, "--wait", "--log=log", "-o", &options])).exits(0);
    }

    /// A project that keeps its memory here, with these settings too.
    fn declare(&self, project: &Project, settings: Value) {
        let mut crew = json!({
            "name": "desk", "memory": { "scope": "user/{user}", "storage": "${MEMORY_URL}" },
            "agents": { "clerk": { "role": "Clerk", "goal": "G", "backstory": "B" } },
            "tasks": { "answer": task("{question}", json!({})) },
        });
        crew.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        project.write("crew.yaml", crew.to_string());
        project.write(".env", format!("MEMORY_URL=postgres://crew:{PASSWORD}@127.0.0.1:{}/postgres", self.port));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        drop(self.program("pg_ctl").args(["stop", "--mode=immediate"]).output());
    }
}

fn memory(project: &Project, arguments: &[&str]) -> Ran {
    Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).args(["memory", "--json"]).args(arguments))
}

fn texts(ran: Ran) -> Vec<String> {
    ran.exits(0).json()["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|record| record["text"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn two_workers_share_one_memory_and_each_has_its_own_index() {
    let postgres = Postgres::start();
    let saving = MockModel::answering(|request| match request.results().as_slice() {
        [] => Reply::call("save_memory", json!({ "text": format!("Noted: {}", asked(request)) })),
        _ => Reply::say("Done"),
    });
    let (stage, other) = (Stage::new(&[], saving), Project::empty());
    for project in [&stage.project, &other] {
        postgres.declare(project.write("rules.txt", "Dogs stay outside."), json!({ "knowledge_sources": "rules.txt" }));
    }
    let ask = |user: &str, question: &str| {
        stage.crew(&["run", "-i", &format!("user={user}"), "-i", &format!("question={question}")]).exits(0);
        stage.model.last().prompt().to_owned()
    };
    let first = stage.worker();
    ask("ann", "My dog is Rex");
    drop(first);

    let mut second = other.command(env!("CARGO_BIN_EXE_crew"));
    let _second = Running::start(
        second
            .args(["worker", "--temporal", &stage.server.address])
            .envs(stage.model.variables())
            .stderr(Stdio::null()),
    );

    assert_has(ask("ann", "Name it"), &["Noted: My dog is Rex", "Dogs stay outside."]);
    assert_lacks(ask("bo", "Name it"), "Rex");
    postgres.control("restart");
    ask("ann", "Name it");
    assert_eq!(texts(memory(&other, &["list", "--scope", "user/ann"])).len(), 4);
    assert!(
        [&stage.project, &other]
            .iter()
            .all(|it| it.path().join(".crew/knowledge.db").exists() && !it.path().join(".crew/memory.db").exists())
    );
}

#[test]
fn a_person_adds_searches_and_forgets_in_postgres() {
    let (postgres, project) = (Postgres::start(), Project::empty());
    let embedder = MockModel::answering(|request| {
        let vector =
            |text: &Value| json!({ "embedding": if text.to_string().contains("day") { [1, 0] } else { [0, 1] } });
        Reply::json(
            200,
            json!({ "data": request.body["input"].as_array().unwrap().iter().map(vector).collect::<Value>() }),
        )
    });
    postgres.declare(&project, json!({ "embedder": { "model": "openai/m", "base_url": embedder.origin } }));
    let added = ["I am off on Monday.", "O'Neil'); DROP TABLE crewkit_memory; -- 犬"];
    // Both make the tables.
    std::thread::scope(|scope| {
        for text in added {
            scope.spawn(|| memory(&project, &["add", text, "--scope", "a"]).exits(0));
        }
    });

    for _ in 0..2 {
        assert_eq!(texts(memory(&project, &["search", "holiday", "--scope", "a"])), added[..1]);
    }
    assert_eq!(
        (embedder.requests().len(), texts(memory(&project, &["search", "holiday", "--scope", "b"])).len()),
        (3, 0)
    );
    assert_eq!(memory(&project, &["forget", "--scope", "a"]).exits(0).json()["forgotten"], 2);
    assert_eq!(texts(memory(&project, &["list"])), [""; 0]);

    project.write(".env", project.read(".env").replace(PASSWORD, "wrong-4f9a77c2"));
    let refused = memory(&project, &["list"]).exits(1).stderr;
    assert_has(&refused, &["password authentication failed", "fix:"]);
    assert_lacks(refused, "4f9a77");
}

#[test]
fn a_committed_dump_of_memory_is_still_read_and_added_to() {
    let (postgres, project) = (Postgres::start(), Project::empty());
    postgres.declare(&project, json!({}));
    postgres.folder.write("dump.sql", std::fs::read("tests/cli/fixtures/knowledge/memory-v1.sql").unwrap());
    let url = format!("postgres://crew:{PASSWORD}@127.0.0.1:{}/postgres", postgres.port);
    Ran::of(postgres.program("psql").args(["--file=dump.sql", "--set=ON_ERROR_STOP=1", &url])).exits(0);

    memory(&project, &["add", "Ann moved to Hull.", "--scope", "user/ann"]).exits(0);

    let found = memory(&project, &["search", "dog", "--scope", "user/ann"]).exits(0).json()["results"][0].take();
    assert_eq!(found["text"], "Ann's dog is called Rex. 犬");
    assert_has(&found["time"], &["2026-05-08"]);
    assert_eq!(texts(memory(&project, &["list"])).len(), 3);
}

#[test]
fn a_run_that_began_without_knowledge_goes_on_with_a_worker_that_has_it() {
    let stage =
        Stage::new(&[], MockModel::answering(|request| Reply::say(&format!("{} tools", request.tools().len()))));
    let tasks = json!({ "a": task("A", json!({ "human_input": true })), "b": task("B", json!({})) });
    let mut crew = json!({ "agents": { "clerk": { "role": "Clerk", "goal": "G", "backstory": "B" } }, "tasks": tasks });
    stage.project.write("crew.yaml", crew.to_string());
    let first = stage.worker();
    let run_id = stage.crew(&["run", "--json"]).exits(3).json()["run_id"].take();
    drop(first);

    crew["memory"] = json!(true);
    stage.project.write("crew.yaml", crew.to_string());
    let _second = stage.worker();

    assert_eq!(stage.crew(&["resume", run_id.as_str().unwrap(), "--approve"]).exits(0).stdout, "0 tools\n");
    stage.detach();
    eventually("a new run has its memory", || stage.model.last().tools().len() == 2);
}
