//! HTTP servers on 127.0.0.1 that live as long as the test process.

use std::sync::LazyLock;
use std::time::Instant;

use axum::Router;
use axum::http::{HeaderMap, Method};
use axum::serve::ListenerExt;
use serde_json::Value;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Runtime;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Serves `router`, and returns its origin.
pub fn serve(router: Router) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    RUNTIME.spawn(async {
        let listener = TcpListener::from_std(listener).unwrap().tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, router).await
    });
    origin
}

/// The origin of a port that refuses connections. It stays bound, so that nobody else can take it.
pub fn closed_port() -> String {
    let socket = Box::leak(Box::new(TcpSocket::new_v4().unwrap()));
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    format!("http://{}", socket.local_addr().unwrap())
}

/// Opens a page on loopback and follows its redirects, as a browser would. Returns the last status.
pub fn browse(url: &str) -> u16 {
    let visit = reqwest::Client::builder().no_proxy().build().unwrap().get(url);
    let visiting = RUNTIME.spawn(async { visit.send().await.unwrap().status().as_u16() });
    std::thread::spawn(|| RUNTIME.block_on(visiting).unwrap()).join().unwrap()
}

/// A request that a server received.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    /// The path and the query.
    pub target: String,
    pub headers: HeaderMap,
    /// Its JSON, or the fields of its form.
    pub body: Value,
    /// Its body as it came.
    pub text: String,
    pub arrived: Instant,
}

impl Request {
    pub(crate) async fn read(request: axum::extract::Request) -> Self {
        let (arrived, (parts, body)) = (Instant::now(), request.into_parts());
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
        let as_form = || {
            url::form_urlencoded::parse(&body).map(|(name, value)| (name.into_owned(), value.into_owned())).collect()
        };
        let text = String::from_utf8_lossy(&body).into_owned();
        let body = serde_json::from_slice(&body).unwrap_or_else(|_| as_form());
        Self { method: parts.method, target: parts.uri.to_string(), headers: parts.headers, body, text, arrived }
    }

    pub fn path(&self) -> String {
        self.target.parse::<axum::http::Uri>().unwrap().path().to_owned()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The names of the tools in a Chat Completions request.
    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
    }

    /// The text of each message with `role` in a Chat Completions request.
    pub fn said_by(&self, role: &str) -> Vec<&str> {
        let messages = self.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap_or_default()).collect()
    }

    /// The task's prompt.
    pub fn prompt(&self) -> &str {
        self.said_by("user")[0]
    }

    pub fn results(&self) -> Vec<&str> {
        self.said_by("tool")
    }
}
