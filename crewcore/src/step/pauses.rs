//! The time that does not count against a limit, because a person was being waited for.

use std::collections::BTreeMap;
use std::time::Duration;

use super::path::StepPath;

/// A question stops the limits of the whole run, and in a flow those of its own visit. Other branches keep theirs.
///
/// Times are readings of any one clock.
#[derive(Default)]
pub struct Pauses(BTreeMap<StepPath, Pause>);

#[derive(Default)]
struct Pause {
    open_questions: usize,
    since: Duration,
    before: Duration,
}

impl Pauses {
    pub fn begin(&mut self, question: &StepPath, now: Duration) {
        for branch in stopped_by(question) {
            let pause = self.0.entry(branch).or_default();
            if pause.open_questions == 0 {
                pause.since = now;
            }
            pause.open_questions += 1;
        }
    }

    pub fn end(&mut self, question: &StepPath, now: Duration) {
        for branch in stopped_by(question) {
            let pause = self.0.entry(branch).or_default();
            pause.open_questions = pause.open_questions.saturating_sub(1);
            if pause.open_questions == 0 {
                pause.before += now.saturating_sub(pause.since);
            }
        }
    }

    /// For how long in all the limit at this path has been stopped.
    pub fn total(&self, limit: &StepPath, now: Duration) -> Duration {
        match self.0.get(&visit_of(limit).unwrap_or_default()) {
            Some(pause) if pause.open_questions > 0 => pause.before + now.saturating_sub(pause.since),
            Some(pause) => pause.before,
            None => Duration::ZERO,
        }
    }
}

fn visit_of(path: &StepPath) -> Option<StepPath> {
    path.visit().map(|(method, number)| StepPath::of_visit(method, number))
}

fn stopped_by(question: &StepPath) -> impl Iterator<Item = StepPath> {
    visit_of(question).into_iter().chain([StepPath::root()])
}
