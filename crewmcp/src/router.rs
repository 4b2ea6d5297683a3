//! Passes what a server sends in the middle of a request to whoever made that request.
//!
//! Every queue here is bounded, and what does not fit is dropped: a server cannot make us keep more than we can show.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crewcore::base::text::head;
use crewcore::lock;
use rmcp::ErrorData;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

const QUEUE_LENGTH: usize = 256;
const BACKLOG_LENGTH: usize = 32;
/// Far more than is shown, so that a secret is still whole when it is scrubbed.
const KEPT_CHARS: usize = 16_000;

pub(crate) enum Incoming {
    Progress { token: Value, progress: f64, total: Option<f64>, message: Option<String> },
    Log { level: String, message: String },
    Ask { method: String, params: Value, reply: oneshot::Sender<Result<Value, ErrorData>> },
}

#[derive(Clone, Default)]
pub(crate) struct Router(Arc<Mutex<Routes>>);

#[derive(Default)]
struct Routes {
    /// The run of each request under way.
    open: Vec<(String, mpsc::Sender<Incoming>)>,
    /// Logs that came between requests. `None` if the next request may be another run's.
    backlog: Option<VecDeque<Incoming>>,
}

impl Router {
    pub fn new(is_shared: bool) -> Self {
        Self(Arc::new(Mutex::new(Routes { open: Vec::new(), backlog: (!is_shared).then(VecDeque::new) })))
    }

    /// Listens until the receiver is dropped. A caller that is no part of a run hears nothing.
    pub fn open(&self, run_id: &str, has_host: bool) -> mpsc::Receiver<Incoming> {
        let (sender, receiver) = mpsc::channel(QUEUE_LENGTH);
        let mut routes = lock(&self.0);
        routes.open.retain(|(_, sender)| !sender.is_closed());
        if has_host {
            routes.backlog.iter_mut().flat_map(|logs| logs.drain(..)).for_each(|log| drop(sender.try_send(log)));
            routes.open.push((run_id.to_owned(), sender));
        }
        receiver
    }

    /// Each request picks out its own by the token.
    pub fn progress(&self, params: &Value) {
        let token = Some(&params["progressToken"]).filter(|token| token.is_number());
        let Some((token, progress)) = token.zip(params["progress"].as_f64()) else { return };
        for (_, sender) in &lock(&self.0).open {
            let message = params["message"].as_str().map(|message| head(message, KEPT_CHARS).to_owned());
            let _ = sender.try_send(Incoming::Progress {
                token: token.clone(),
                progress,
                total: params["total"].as_f64(),
                message,
            });
        }
    }

    pub fn log(&self, params: &Value) {
        let data = params["data"].as_str().map_or_else(|| params["data"].to_string(), str::to_owned);
        let level = head(params["level"].as_str().unwrap_or("info"), 20).to_owned();
        let unheard = self.pass(Incoming::Log { level, message: head(&data, KEPT_CHARS).to_owned() });
        if let Some((log, backlog)) = unheard.zip(lock(&self.0).backlog.as_mut()) {
            backlog.drain(..backlog.len().saturating_sub(BACKLOG_LENGTH - 1));
            backlog.push_back(log);
        }
    }

    /// Gives `incoming` to a request under way, or back if there is none.
    ///
    /// The protocol does not say which request it belongs to. So if several runs have one, none gets it: one user's
    /// question must not be put to another.
    pub fn pass(&self, incoming: Incoming) -> Option<Incoming> {
        let mut routes = lock(&self.0);
        routes.open.retain(|(_, sender)| !sender.is_closed());
        match routes.open.split_last() {
            Some(((run, sender), others)) if others.iter().all(|(other, _)| other == run) => {
                sender.try_send(incoming).err().map(mpsc::error::TrySendError::into_inner)
            }
            _ => Some(incoming),
        }
    }
}
