//! Lines of JSON on a child's standard input and output.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Mutex;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use super::orphans::Orphans;
use super::written;
use crate::MAX_MESSAGE_BYTES;
use crate::inbox::Inbox;
use crate::process::Watch;

/// A grandchild may hold the pipe open after the server has died, so the server itself is looked at too.
const LIVENESS_INTERVAL: Duration = Duration::from_millis(100);
const MAX_UNREAD_MESSAGES: usize = 16_384;

pub(crate) struct Stdio {
    input: Arc<Mutex<Option<ChildStdin>>>,
    lines: FramedRead<ChildStdout, AnyDelimiterCodec>,
    process: Watch,
    inbox: Inbox,
    orphans: Orphans,
}

impl Stdio {
    pub fn new((input, output): (ChildStdin, ChildStdout), process: Watch, inbox: Inbox) -> Self {
        let codec = AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), MAX_MESSAGE_BYTES);
        Self {
            input: Arc::new(Mutex::new(Some(input))),
            lines: FramedRead::new(output, codec),
            process,
            inbox,
            orphans: Orphans::default(),
        }
    }
}

impl Transport<RoleClient> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let input = self.input.clone();
        self.orphans.note_sent(&message);
        async move {
            if Arc::strong_count(&input) > MAX_UNREAD_MESSAGES {
                return Err(io::Error::other("it has stopped reading its input"));
            }
            let mut line = written(&message);
            line.push(b'\n');
            let mut input = input.lock().await;
            let input = input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
            input.write_all(&line).await?;
            input.flush().await
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Some(error) = self.orphans.adopted() {
                return Some(error);
            }
            let gone = async {
                tokio::time::sleep(LIVENESS_INTERVAL).await;
                self.process.exit(LIVENESS_INTERVAL).await;
                // What it wrote before it died may still be in the pipe.
                tokio::time::sleep(LIVENESS_INTERVAL).await;
            };
            let line = tokio::select! {
                biased;
                line = self.lines.next() => line?,
                () = gone => return None,
            };
            if matches!(line, Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) {
                self.process
                    .kill_for(format!("it sent a message larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20));
            }
            let line = line.ok()?;
            let text = String::from_utf8_lossy(&line);
            // A byte-order mark, or a banner with no line break, may come before the message.
            let message = text.find('{').and_then(|start| self.inbox.read(&text[start..]));
            if let Some(message) = message.and_then(|message| self.orphans.sift(message)) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.input.lock().await.take();
        Ok(())
    }
}
