//! Errors whose `id` is null, on a transport that carries all requests together.
//!
//! Such an error is given to a request only once no other could be meant, so that no call is told that it failed when
//! it did not.

use std::collections::VecDeque;

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, RequestId, ServerJsonRpcMessage};

#[derive(Default)]
pub(super) struct Orphans {
    awaited: Vec<RequestId>,
    errors: VecDeque<ErrorData>,
    /// Whether a notice was sent since the last answer. Some servers answer one that they do not know with an error.
    may_answer_a_notice: bool,
}

impl Orphans {
    pub fn note_sent(&mut self, message: &ClientJsonRpcMessage) {
        match message {
            ClientJsonRpcMessage::Request(request) => self.awaited.push(request.id.clone()),
            ClientJsonRpcMessage::Notification(notice) => {
                self.may_answer_a_notice = true;
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification {
                    self.awaited.retain(|id| Some(id) != cancelled.params.request_id.as_ref());
                }
            }
            _ => {}
        }
    }

    /// The message, unless it is an error with no id, which is kept.
    pub fn sift(&mut self, message: ServerJsonRpcMessage) -> Option<ServerJsonRpcMessage> {
        let answered = match &message {
            ServerJsonRpcMessage::Response(response) => &response.id,
            ServerJsonRpcMessage::Error(error) => match &error.id {
                Some(id) => id,
                None => {
                    if !std::mem::take(&mut self.may_answer_a_notice) && self.errors.len() < self.awaited.len() {
                        self.errors.push_back(error.error.clone());
                    }
                    return None;
                }
            },
            _ => return Some(message),
        };
        self.awaited.retain(|id| id != answered);
        self.errors.truncate(self.awaited.len());
        self.may_answer_a_notice = false;
        Some(message)
    }

    /// A kept error, with the id of the request that it must be about.
    pub fn adopted(&mut self) -> Option<ServerJsonRpcMessage> {
        self.errors.truncate(self.awaited.len());
        if self.errors.len() < self.awaited.len() {
            return None;
        }
        let error = self.errors.pop_front()?;
        Some(ServerJsonRpcMessage::error(error, Some(self.awaited.remove(0))))
    }
}
