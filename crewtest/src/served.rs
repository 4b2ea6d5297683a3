//! A running `crew serve --http`, and a client of its routes.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::thread::JoinHandle;

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

/// It is killed with SIGKILL when this is dropped.
pub struct Served {
    pub process: Child,
    client: Client,
    log: Option<JoinHandle<String>>,
}

impl Served {
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut before = Vec::new();
        let url = lines.find_map(|line| {
            before.push(line.clone());
            Some(line.strip_prefix("Serving MCP at ")?.strip_suffix("/mcp")?.replace("0.0.0.0", "127.0.0.1"))
        });
        let client = Client::new(url.unwrap_or_else(|| panic!("it does not serve: {before:?}")));
        Self { process, client, log: Some(std::thread::spawn(|| Vec::from_iter(lines).join("\n"))) }
    }

    /// Sends SIGTERM, and returns what it said on stderr.
    pub fn terminate(mut self) -> String {
        Command::new("kill").arg(self.process.id().to_string()).status().unwrap();
        self.process.wait().unwrap();
        self.log.take().unwrap().join().unwrap()
    }
}

impl std::ops::Deref for Served {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    http: reqwest::blocking::Client,
    headers: Vec<(String, String)>,
}

impl Client {
    pub fn new(url: impl Into<String>) -> Self {
        let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { url: url.into(), http, headers: Vec::new() }
    }

    /// A client that sends this header too.
    pub fn with(&self, name: &str, value: &str) -> Self {
        Self { headers: [&self.headers[..], &[(name.to_owned(), value.to_owned())]].concat(), ..self.clone() }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url));
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    /// The status, and the body: as JSON if it is that, or else as a string.
    pub fn send(request: RequestBuilder) -> (u16, Value) {
        let response = request.send().unwrap();
        let (status, text) = (response.status().as_u16(), response.text().unwrap());
        (status, text.parse().unwrap_or(Value::String(text)))
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        Self::send(self.request("GET", path))
    }

    pub fn post(&self, path: &str, body: Value) -> (u16, Value) {
        Self::send(self.request("POST", path).json(&body))
    }

    /// Starts a run with the input `message`, and returns its id.
    #[track_caller]
    pub fn start_run(&self, message: &str) -> String {
        let (status, run) = self.post("/v1/runs", json!({ "inputs": { "message": message } }));
        assert_eq!(status, 202, "{run}");
        run["run_id"].as_str().unwrap().to_owned()
    }

    /// The run, once it has ended or paused.
    pub fn settled(&self, id: &str) -> Value {
        self.get(&format!("/v1/runs/{id}?wait=25")).1
    }

    /// Sends `answer` for the first question of `run`, and waits for what comes of it.
    pub fn answer(&self, run: &Value, mut answer: Value) -> (u16, Value) {
        answer["question"] = run["questions"][0]["id"].clone();
        self.post(&format!("/v1/runs/{}/answers?wait=25", run["run_id"].as_str().unwrap()), answer)
    }

    pub fn new_session(&self) -> String {
        self.post("/v1/sessions", json!({})).1["id"].as_str().unwrap().to_owned()
    }

    /// One turn of a chat, once it has ended or paused.
    pub fn say(&self, session: &str, text: &str) -> (u16, Value) {
        self.post(&format!("/v1/sessions/{session}/messages?wait=25"), json!({ "text": text }))
    }

    /// The stored events after this number, each with its `id`, until the run ends or pauses.
    pub fn events(&self, run: &str, after: u64) -> Vec<(u64, Value)> {
        let stream =
            self.request("GET", &format!("/v1/runs/{run}/events?after={after}")).send().unwrap().text().unwrap();
        let messages = stream.split("\n\n").filter_map(|message| message.strip_prefix("id: ")?.split_once("\ndata: "));
        messages.map(|(id, data)| (id.parse().unwrap(), data.parse().unwrap())).collect()
    }
}
