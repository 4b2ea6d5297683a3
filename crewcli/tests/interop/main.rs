//! The built binary against other people's servers and clients. `scripts/interop` installs that, and runs this.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod conformance;
mod embedded_model;
mod evaluation;
mod examples;
mod our_servers;
mod reference_servers;
mod sdk_servers;
mod served_crew;
mod service;
mod trace_page;

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crewtest::{MockModel, Project, Ran, Reply, assert_has, eventually};
use serde_json::{Value, json};

/// A file that `scripts/interop` installed.
fn installed(path: &str) -> PathBuf {
    Path::new(&std::env::var("INTEROP_TOOLS").expect("run this through scripts/interop")).join(path)
}

fn npm_program(name: &str) -> PathBuf {
    installed("node_modules/.bin").join(name)
}

/// A file in the repository's `interop` folder.
fn ours(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../interop").join(name)
}

fn crew(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.command(env!("CARGO_BIN_EXE_crew"));
    command.args(arguments);
    command
}

/// A server on a loopback port, which is killed when this is dropped.
struct Listening {
    process: Child,
    origin: String,
}

impl Listening {
    /// Starts `command` with a free port in `PORT`.
    fn start(command: &mut Command) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let process = command
            .env("PORT", address.port().to_string())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let listening = Self { process, origin: format!("http://{address}") };
        eventually("the server listens", || TcpStream::connect(address).is_ok());
        listening
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Makes one call from `crew mcp call`, and again from a crew with a scripted model.
#[track_caller]
fn assert_works(project: &Project, server: Value, tool: &str, arguments: Value, expected: &str) {
    let agent = json!({ "role": "R", "goal": "G", "backstory": "B", "mcps": ["it"] });
    let tasks = json!({ "t": { "description": "D", "expected_output": "E" } });
    project.write(
        "crew.yaml",
        json!({ "mcp_servers": { "it": server }, "agents": { "a": agent }, "tasks": tasks }).to_string(),
    );
    assert_has(
        Ran::of(&mut crew(project, &["mcp", "call", "it", tool, &arguments.to_string()])).exits(0).stdout,
        &[expected],
    );

    let model = MockModel::new([Reply::call(&format!("it_{tool}"), arguments), Reply::say("Done")]);
    let output = Ran::of(crew(project, &["run", "--json"]).envs(model.variables())).exits(0).json();
    assert_has(model.last().results()[0], &[expected]);
    assert_eq!(output["warnings"], json!([]));
}
