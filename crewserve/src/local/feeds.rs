//! A job's events on their way to those who follow it.
//!
//! A reader never holds up its job. One that falls behind loses what is only live, and reads the rest from the store.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::json::parse_stored;
use crewcore::lock;
use futures::StreamExt;
use tokio::sync::broadcast;

use super::Local;
use crate::{Feed, Notice};

/// How many events wait for a reader.
const BACKLOG: usize = 256;
const PAGE: u32 = 100;
/// How often the store is looked at for a job that another process may have.
const POLLING: Duration = Duration::from_secs(3);

/// By job, for those that have readers.
#[derive(Clone, Default)]
pub(super) struct Feeds(Arc<Mutex<HashMap<String, broadcast::Sender<Notice>>>>);

impl Feeds {
    pub fn has_readers(&self, id: &str) -> bool {
        lock(&self.0).contains_key(id)
    }

    pub fn publish(&self, id: &str, notice: Notice) {
        lock(&self.0).get(id).map(|feed| feed.send(notice));
    }
}

struct Reader {
    local: Local,
    id: String,
    live: broadcast::Receiver<Notice>,
    /// The number of the last event that it gave.
    after: u64,
    stored: VecDeque<(u64, String)>,
    is_behind: bool,
}

pub(super) fn follow(local: Local, id: &str, after: u64) -> Feed {
    let live =
        lock(&local.0.feeds.0).entry(id.to_owned()).or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe();
    let reader = Reader { local, id: id.to_owned(), live, after, stored: VecDeque::new(), is_behind: true };
    futures::stream::unfold(reader, async |mut reader| Some((reader.next().await?, reader))).boxed()
}

impl Reader {
    async fn next(&mut self) -> Option<Notice> {
        loop {
            if let Some((number, event)) = self.stored.pop_front() {
                self.after = number;
                let Ok(event) = parse_stored(&event) else { continue };
                return Some(Notice { number: Some(number), event: Arc::new(event) });
            }
            if self.is_behind {
                let (id, after) = (self.id.clone(), self.after);
                self.stored = self.local.read(move |records| records.events(&id, after, PAGE)).await.ok()?.into();
                self.is_behind = self.stored.len() == PAGE as usize;
                continue;
            }
            match tokio::time::timeout(POLLING, self.live.recv()).await {
                Ok(Ok(Notice { number: Some(number), .. })) if number <= self.after => {}
                Ok(Ok(notice)) if notice.number.is_none_or(|number| number == self.after + 1) => {
                    self.after = notice.number.unwrap_or(self.after);
                    return Some(notice);
                }
                Ok(_) => self.is_behind = true,
                Err(_) => self.is_behind = self.local.handle_of(&self.id).is_none(),
            }
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut feeds = lock(&self.local.0.feeds.0);
        // Its own receiver is let go under the lock, so that two readers who leave at once do not each count the other.
        self.live = broadcast::channel(1).1;
        if feeds.get(&self.id).is_some_and(|feed| feed.receiver_count() == 0) {
            feeds.remove(&self.id);
        }
    }
}
