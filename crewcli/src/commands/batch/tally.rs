//! What the runs of a batch have come to.

use std::collections::BTreeMap;

use crewcore::base::text::{digest, excerpt};
use crewkit::{CrewOutput, Question, Status, Usage};

use crate::screen::{self, counted};

/// How many questions are listed.
const MAX_LISTED: usize = 50;
/// How often one message is shown, so that a fault of every row does not fill the screen.
const MAX_REPEATS: usize = 3;
/// How many different messages are counted.
const MAX_COUNTED: usize = 1000;

#[derive(Default)]
pub struct Tally {
    pub total: usize,
    pub failed: usize,
    /// Those that wait for a person.
    pub waiting: usize,
    /// Those that went as far as `--until` said.
    pub stopped: usize,
    pub cancelled: usize,
    usage: Usage,
    /// The first questions, each with the id of its run.
    pub questions: Vec<(String, Question)>,
    /// By the digests of the messages.
    repeats: BTreeMap<String, usize>,
}

impl Tally {
    pub fn add(&mut self, output: &CrewOutput) {
        self.total += 1;
        self.usage += output.usage;
        match output.status {
            Status::Completed => {}
            Status::Failed => self.failed += 1,
            Status::Paused if output.questions.is_empty() => self.stopped += 1,
            Status::Paused => self.waiting += 1,
            _ => self.cancelled += 1,
        }
        let questions = output.questions.iter().map(|question| (output.run_id.clone(), question.clone()));
        self.questions.extend(questions.take(MAX_LISTED - self.questions.len()));
    }

    /// The line to show for a warning or an error of the latest run, unless it has been shown often enough.
    pub fn trouble(&mut self, message: &str) -> Option<String> {
        let key = digest(message);
        let mut count = 1;
        if self.repeats.len() < MAX_COUNTED || self.repeats.contains_key(&key) {
            count = *self.repeats.entry(key).and_modify(|count| *count += 1).or_insert(1);
        }
        let more = if count == MAX_REPEATS { "\n  (this is not shown for later runs)" } else { "" };
        (count <= MAX_REPEATS).then(|| format!("run {}: {message}{more}", self.total))
    }

    pub fn summary(&self, has_stopped: bool) -> String {
        let runs = counted(self.total, "run");
        let kinds = [
            (self.failed, "failed"),
            (self.waiting, "waiting for a person"),
            (self.stopped, "stopped by --until"),
            (self.cancelled, "cancelled"),
        ];
        let parts: Vec<_> =
            kinds.iter().filter(|kind| kind.0 > 0).map(|(count, kind)| format!("{count} {kind}")).collect();
        let counts = match kinds.iter().map(|(count, _)| count).sum() {
            0 if has_stopped => format!("{runs} before it stopped"),
            0 => format!("{runs}, all complete"),
            unfinished => format!("{runs}, of which {unfinished} did not complete: {}", parts.join(", ")),
        };
        format!("{counts}\n{}", screen::used(&self.usage))
    }

    pub fn list_of_questions(&self) -> String {
        let rest = if self.waiting > MAX_LISTED { "\n  and more: see `crew runs --status paused`" } else { "" };
        format!("Waiting for a person:\n{}{rest}", listed(&self.questions))
    }
}

/// One line for each question.
pub fn listed(questions: &[(String, Question)]) -> String {
    let line = |(run_id, question): &(String, Question)| format!("  {run_id}  {}", excerpt(&question.to_string(), 300));
    screen::defused(&Vec::from_iter(questions.iter().map(line)).join("\n")).into_owned()
}
