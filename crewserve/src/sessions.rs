//! A session: a transcript, and what its turns hand on. Each turn is a job, and they come one at a time.
//!
//! A turn is added by whoever next reads the session and finds that its job has completed. So no crash can come
//! between the two, and any server can do it.

use crewcore::values::chat::{Chat, ChatMessage, Summary};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Inputs, Job, JobStatus, Jobs, Order, Reason, Refusal, Result};

/// Users keep their sessions, so a new version needs a migration.
const VERSION: u32 = 1;
/// Past it, the oldest messages that a summary stands for are let go.
const KEPT_BYTES: usize = 1 << 20;
/// A turn whose job is still not there after this long was never started.
const STARTING_TIME: SignedDuration = SignedDuration::from_secs(30);

/// Stores and histories hold this: only add to it, with defaults.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    version: u32,
    pub messages: Vec<ChatMessage>,
    /// How many came before those, and were let go.
    dropped: usize,
    summary: Option<Summary>,
    /// The inputs of earlier turns, or a flow's state.
    pub inputs: Inputs,
    /// The input that its messages fill.
    message_input: Option<String>,
    /// The latest, unless it has been added. One that failed stays, since it may be resumed.
    turn: Option<Turn>,
    /// Whether that turn is under way or paused.
    #[serde(skip)]
    is_busy: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Turn {
    job: String,
    began: Timestamp,
}

impl Session {
    /// The id of the job that must end before the next turn.
    pub fn open_turn(&self) -> Option<&str> {
        self.turn.as_ref().filter(|_| self.is_busy).map(|turn| turn.job.as_str())
    }

    /// How many of its messages the summary stands for.
    fn summed_up(&self) -> usize {
        let count = self.summary.as_ref().map_or(0, |summary| summary.messages);
        count.saturating_sub(self.dropped).min(self.messages.len())
    }

    fn add(&mut self, Job { ticket, inputs, output, .. }: Job, transient_fields: &[String]) {
        let said = ticket.message.clone().unwrap_or_else(|| crewcore::base::json::to_text(&json!(inputs)));
        self.messages.extend([ChatMessage::user(said), ChatMessage::assistant(output.raw)]);
        self.summary = output.chat_summary.or(self.summary.take());
        self.inputs = output.state.unwrap_or(inputs);
        self.inputs.retain(|name, _| !transient_fields.contains(name) && Some(name) != self.message_input.as_ref());
        self.turn = None;

        let mut bytes: usize = self.messages.iter().map(|message| message.content.len()).sum();
        let mut count = 0;
        while bytes > KEPT_BYTES && count < self.summed_up() {
            bytes -= self.messages[count].content.len();
            count += 1;
        }
        self.messages.drain(..count);
        self.dropped += count;
    }
}

impl Jobs {
    pub async fn new_session(&self) -> Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        self.save(&id, 0, &Session::default()).await.map(|_| id)
    }

    pub async fn session(&self, id: &str) -> Result<Session> {
        Ok(self.load(id).await?.ok_or_else(|| Refusal::unknown("session", id))?.1)
    }

    /// It cancels any open turn. The runs of its turns stay until they are pruned.
    pub async fn delete_session(&self, id: &str) -> Result<()> {
        if let Some(job) = self.session(id).await?.open_turn() {
            let _ = self.cancel(job).await;
        }
        self.backend.delete_session(id).await
    }

    /// The session and its version, with its latest turn if that has completed.
    async fn load(&self, id: &str) -> Result<Option<(u64, Session)>> {
        loop {
            let Some((version, stored)) = self.backend.load_session(id).await? else { return Ok(None) };
            let session = Session::deserialize(&stored).ok().filter(|session| session.version <= VERSION);
            let unreadable = "the session is damaged, or of a later version\n  fix: upgrade crewkit, or start another";
            let mut session = session.ok_or_else(|| Refusal::unavailable(unreadable))?;
            let Some(turn) = &session.turn else { return Ok(Some((version, session))) };
            session.is_busy = match self.get(&turn.job).await {
                Ok(job) if job.status == JobStatus::Completed => {
                    session.add(job, &self.profile.transient_fields);
                    self.save(id, version, &session).await?;
                    continue;
                }
                Ok(job) => !job.status.has_ended(),
                Err(refusal) if refusal.reason == Reason::NotFound => {
                    Timestamp::now().duration_since(turn.began) < STARTING_TIME
                }
                Err(refusal) => return Err(refusal),
            };
            return Ok(Some((version, session)));
        }
    }

    async fn save(&self, id: &str, version: u64, session: &Session) -> Result<bool> {
        let mut stored = json!(Session { version: VERSION, ..session.clone() });
        self.profile.secrets.scrub_json(&mut stored);
        self.backend.replace_session(id, version, stored).await
    }

    /// Makes `job` the session's turn, and returns its inputs.
    pub(crate) async fn begin_turn(&self, id: &str, job: &str, order: &Order) -> Result<Inputs> {
        loop {
            let new = || (0, Session { messages: order.chat.messages.clone(), ..Session::default() });
            let (version, mut session) = self.load(id).await?.unwrap_or_else(new);
            if let Some(open) = session.open_turn().filter(|open| *open != job) {
                let fault = format!("the session takes one turn at a time, and the run {open} has not ended");
                return Err(Reason::Conflict.because(fault));
            }
            let mut inputs: Inputs = session.inputs.clone().into_iter().chain(order.inputs.clone()).collect();
            if let Some(message) = &order.message {
                let name = session.message_input.take().map_or_else(|| self.profile.message_input(&inputs), Ok)?;
                inputs.insert(session.message_input.insert(name).clone(), message.as_str().into());
            }
            self.profile.check(&inputs)?;
            let messages = session.messages[session.summed_up()..].to_vec();
            Chat { summary: session.summary.clone(), messages, ..order.chat.clone() }.put_in(&mut inputs);
            session.turn = Some(Turn { job: job.to_owned(), began: Timestamp::now() });
            if self.save(id, version, &session).await? {
                return Ok(inputs);
            }
        }
    }

    /// For a turn whose job was refused.
    pub(crate) async fn abandon_turn(&self, id: &str, job: &str) -> Result<()> {
        if let Some((version, session)) = self.load(id).await?.filter(|(_, session)| session.open_turn() == Some(job)) {
            self.save(id, version, &Session { turn: None, ..session }).await?;
        }
        Ok(())
    }
}
