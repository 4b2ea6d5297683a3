//! Telling the events that a resume gives again from those that are new.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::base::text::digest;
use crate::values::event::Event;

/// The events that a resume gives again for what it reads back.
#[rustfmt::skip]
const REPEATED: [&str; 16] = [
    "run_started", "planned", "task_started", "compacted", "model_replied", "tool_started", "tool_finished",
    "source_noted", "answer_drafted", "answer_sent_back", "question_answered", "task_finished", "file_written",
    "warning", "method_started", "method_finished",
];

/// The events that were given before, and may come again.
#[derive(Clone, Default)]
pub struct RepeatedEvents {
    /// Whether every kind comes again, as from an execution on Temporal that is still open.
    are_all_repeated: bool,
    counts: HashMap<String, usize>,
}

impl RepeatedEvents {
    pub fn new(are_all_repeated: bool) -> Self {
        Self { are_all_repeated, counts: HashMap::new() }
    }

    /// `event` is JSON, since an earlier release may have written it.
    pub fn note(&mut self, event: &Value, run_id: &str) {
        if let Some(identity) = self.identity(event, run_id) {
            *self.counts.entry(identity).or_default() += 1;
        }
    }

    /// Whether `event` repeats one that was noted. Each stands for one repeat.
    pub fn take(&mut self, event: &Event) -> bool {
        if self.counts.is_empty() {
            return false;
        }
        match self.identity(&json!(event), event.run_id()).and_then(|identity| self.counts.get_mut(&identity)) {
            Some(count @ 1..) => {
                *count -= 1;
                true
            }
            _ => false,
        }
    }

    /// What tells an event from the others of its run, without its times. `None` for one that is never given again.
    fn identity(&self, event: &Value, run_id: &str) -> Option<String> {
        let kind = event["type"].as_str()?;
        let is_repeated = match kind {
            "run_finished" => event["output"]["status"] == "completed",
            _ => self.are_all_repeated || REPEATED.contains(&kind),
        };
        #[rustfmt::skip]
        let fields = [
            "/task", "/id", "/message", "/text", "/output/name", "/source/url", "/decision/question_id", "/method", "/visit",
        ];
        let fields = fields.map(|field| event.pointer(field));
        is_repeated.then(|| digest(&json!([run_id, kind, fields]).to_string()))
    }
}
