//! A reply's text on its way to the listeners, without its thinking or any secret.
//!
//! Thinking with no opening tag cannot be told from an answer until it closes. So the start of each reply is held back
//! for a moment, a model that is known to think so is heard only after its closing tag, and text that was shown and
//! then turns out to be thinking is withdrawn.

use std::sync::Mutex;
use std::time::Duration;

use crewcore::base::thinking::ThinkingFilter;
use crewcore::lock;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use tokio::sync::Notify;

const HELD_BACK_FOR: Duration = Duration::from_millis(300);

pub(super) struct Narration<'a> {
    report: &'a Report,
    scope: Scope<'a>,
    has_begun: Notify,
    state: Mutex<State>,
}

struct State {
    filter: ThinkingFilter,
    /// The first pieces, until the moment has passed.
    held: Option<Vec<String>>,
    /// An end that may be the start of a secret.
    unsafe_end: String,
    shown: String,
}

impl<'a> Narration<'a> {
    pub fn new(report: &'a Report, scope: Scope<'a>, may_think_unmarked: bool) -> Self {
        let filter = if may_think_unmarked { ThinkingFilter::within_thinking() } else { ThinkingFilter::default() };
        let state = State { filter, held: Some(Vec::new()), unsafe_end: String::new(), shown: String::new() };
        Self { report, scope, has_begun: Notify::new(), state: Mutex::new(state) }
    }

    pub fn hear(&self, piece: &str) {
        let mut state = lock(&self.state);
        let spoken = state.filter.push(piece);
        match &mut state.held {
            _ if spoken.is_empty() => {}
            Some(held) => {
                held.push(spoken);
                self.has_begun.notify_one();
            }
            None => self.show(&mut state, &spoken),
        }
    }

    /// Waits for `reply`, and meanwhile lets go of its start when the moment has passed.
    pub async fn alongside<T>(&self, reply: impl Future<Output = T>) -> T {
        let releasing = async {
            self.has_begun.notified().await;
            tokio::time::sleep(HELD_BACK_FOR).await;
            self.release(&mut lock(&self.state));
            std::future::pending().await
        };
        tokio::select! {
            biased;
            reply = reply => reply,
            never = releasing => never,
        }
    }

    /// Shows what is left of the reply, whose whole text is now known.
    pub fn conclude(&self, text: &str) {
        let mut state = lock(&self.state);
        self.release(&mut state);
        let rest = text.trim_start().strip_prefix(&state.shown).unwrap_or_else(|| {
            self.report.text_withdrawn(self.scope.task);
            text
        });
        self.report.text(self.scope.task, self.scope.role, rest.to_owned());
    }

    fn release(&self, state: &mut State) {
        if !state.filter.is_in_doubt() {
            state.held.take().into_iter().flatten().for_each(|piece| self.show(state, &piece));
        }
    }

    fn show(&self, state: &mut State, piece: &str) {
        state.unsafe_end.push_str(piece);
        let safe = self.report.secrets.release(&mut state.unsafe_end);
        state.shown.push_str(&safe);
        self.report.text(self.scope.task, self.scope.role, safe);
    }
}
