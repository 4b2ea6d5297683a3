//! A server's standard error: always drained, so that it never blocks, and its end kept for messages.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::secrets::Secrets;
use crewcore::lock;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio_util::sync::CancellationToken;

/// Far more than is shown, so that a secret is still whole when it is scrubbed.
const KEPT_BYTES: usize = 32 * 1024;
const SHOWN_CHARS: usize = 2000;
const SHOWN_LINES: usize = 15;

pub(super) struct Stderr {
    kept: Arc<Mutex<Vec<u8>>>,
    ended: CancellationToken,
    secrets: Secrets,
}

impl Stderr {
    pub fn drain(pipe: Option<ChildStderr>, secrets: Secrets) -> Self {
        let this = Self { kept: Arc::default(), ended: CancellationToken::new(), secrets };
        let kept = this.kept.clone();
        let ended = this.ended.clone().drop_guard();
        tokio::spawn(async move {
            let (Some(mut pipe), _ended) = (pipe, ended) else { return };
            let mut chunk = vec![0; 4096];
            while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
                let mut kept = lock(&kept);
                kept.extend_from_slice(&chunk[..length]);
                if kept.len() > 2 * KEPT_BYTES {
                    kept.drain(..KEPT_BYTES);
                }
            }
        });
        this
    }

    /// Gives the last of it time to arrive.
    pub async fn wait_for_end(&self, limit: Duration) {
        let _ = tokio::time::timeout(limit, self.ended.cancelled()).await;
    }

    pub fn last_lines(&self) -> Vec<String> {
        let text = self.secrets.scrub(&String::from_utf8_lossy(&lock(&self.kept))).into_owned();
        let start = text.char_indices().nth_back(SHOWN_CHARS).map_or(0, |(at, _)| at);
        let mut lines: Vec<_> =
            text[start..].lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
        lines.split_off(lines.len().saturating_sub(SHOWN_LINES))
    }

    pub fn tail(&self) -> String {
        match self.last_lines().as_slice() {
            [] => String::new(),
            last => format!("\n  its standard error ends:\n  | {}", last.join("\n  | ")),
        }
    }
}
