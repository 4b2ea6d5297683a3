//! What a crew's author put into a model request, apart from our own wording. It is what a replay compares.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::json;

use crate::base::text::digest;
use crate::spec::{AgentSpec, TaskSpec};
use crate::values::model::ModelRequest;
use crate::values::output::TaskOutput;

/// Recordings hold these labels, so they never change.
pub mod label {
    pub const ROLE: &str = "Your role";
    pub const GOAL: &str = "Your goal";
    pub const BACKSTORY: &str = "Your background";
    pub const TOOLS: &str = "Your tools";
    pub const COWORKERS: &str = "Your coworkers";
    pub const CONTEXT: &str = "Context";
    pub const DESCRIPTION: &str = "Your task";
    pub const EXPECTED_OUTPUT: &str = "Expected output";
    pub const SCHEMA: &str = "Schema";
    pub const FORMAT: &str = "Format";
    pub const LABELS: &str = "Labels";
    pub const RULE: &str = "The rule";
    pub const GUARDRAIL: &str = "The guardrail says";
    /// It is followed by a digest of what the hook was given, which may hold our wording.
    pub const HOOK: &str = "Hook on ";
}

/// What is new since the conversation's last request, by label.
#[derive(Debug, Default)]
pub struct Authored {
    parts: BTreeMap<String, Arc<AuthoredText>>,
    /// Whether a hook changed the request itself.
    pub is_rewritten: bool,
}

/// The items of a `for_each` share one context, which is long, so it is written out and digested once.
#[derive(Debug)]
pub struct AuthoredText {
    text: String,
    digest: OnceLock<String>,
}

impl AuthoredText {
    pub(crate) fn of_context<'a>(context: impl Iterator<Item = &'a TaskOutput>) -> Self {
        let answers = context.flat_map(TaskOutput::answers);
        let answers = answers.map(|output| format!("<result task=\"{}\">\n{}\n</result>", output.name, output.raw));
        Self { text: answers.collect::<Vec<_>>().join("\n\n"), digest: OnceLock::new() }
    }
}

impl Authored {
    pub fn parts(&self) -> impl Iterator<Item = (&String, &String)> {
        self.parts.iter().map(|(label, part)| (label, &part.text))
    }

    pub(crate) fn add(&mut self, label: &str, text: impl Into<String>) {
        self.parts.insert(label.to_owned(), Arc::new(AuthoredText { text: text.into(), digest: OnceLock::new() }));
    }

    pub(crate) fn add_persona(&mut self, agent: &AgentSpec) {
        self.add(label::ROLE, agent.role.as_str());
        self.add(label::GOAL, agent.goal.as_str());
        self.add(label::BACKSTORY, agent.backstory.as_str());
    }

    pub(crate) fn add_task(&mut self, task: &TaskSpec, context: Arc<AuthoredText>) {
        let schema = task.output_schema().map(|output| output.schema.to_string());
        self.parts.insert(label::CONTEXT.to_owned(), context);
        self.add(label::DESCRIPTION, task.description.as_str());
        self.add(label::EXPECTED_OUTPUT, task.expected_output.as_str());
        self.add(label::FORMAT, if task.markdown && schema.is_none() { "Markdown" } else { "" });
        self.add(label::SCHEMA, schema.unwrap_or_default());
    }

    pub(crate) fn add_hook(&mut self, before: &str, after: &str) {
        self.add(&format!("{}{}", label::HOOK, digest(before)), digest(after));
    }

    pub(crate) fn add_request_hook(&mut self, before: &ModelRequest, after: &ModelRequest) {
        let digest_of = |request| digest(&json!(request).to_string());
        self.is_rewritten = before != after;
        let before = digest_of(before);
        let after = if self.is_rewritten { digest_of(after) } else { before.clone() };
        self.add(&format!("{}{before}", label::HOOK), after);
    }

    /// The parts as they are stored. Those that are long, and stand elsewhere in a run, become digests.
    pub fn stored(&self) -> BTreeMap<String, String> {
        let stored = |(label, part): (&String, &Arc<AuthoredText>)| match label.as_str() {
            label::CONTEXT | label::TOOLS => (label.clone(), part.digest.get_or_init(|| digest(&part.text)).clone()),
            _ => (label.clone(), part.text.clone()),
        };
        self.parts.iter().filter(|(_, part)| !part.text.is_empty()).map(stored).collect()
    }
}
