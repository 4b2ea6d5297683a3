//! Whether a worker's crew is the one that a run was started with.

use std::collections::BTreeMap;

use crewcore::base::text::digest;
use crewcore::plan::{Source, Wiring};
use crewcore::spec::CrewSpec;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub crew: String,
    /// A digest of each part that steers the loop. Models, limits and servers' settings are each worker's own.
    pub fingerprint: BTreeMap<String, String>,
}

impl Identity {
    pub fn of(spec: &CrewSpec, wiring: &Wiring) -> Self {
        let agents = spec.agents.iter().map(|(name, agent)| (format!("the agent `{name}`"), json!(agent)));
        let tasks = spec.tasks.iter().map(|(name, task)| {
            let mut part = json!(task);
            // A function may be named by its line in a file.
            let is_code = [
                task.guardrails.iter().any(|rule| rule.value.value.is_some()),
                task.condition.as_ref().is_some_and(|condition| condition.value.value.is_some()),
            ];
            for (key, _) in ["guardrails", "condition"].into_iter().zip(is_code).filter(|(_, is_code)| *is_code) {
                part[key] = json!(part[key].as_array().map_or(1, Vec::len));
            }
            (format!("the task `{name}`"), part)
        });
        // The workflow itself decides whether to ask about a call and whether to repeat it, so workers must agree on both.
        let source = |source: &Source| match source.server() {
            Some(server) if !server.safe_to_repeat.is_empty() || !server.require_approval.is_empty() => {
                json!([source.name, server.safe_to_repeat, server.require_approval])
            }
            _ => json!(source.name),
        };
        let sources: Vec<_> = wiring.sources.iter().map(source).collect();
        let names = [Vec::from_iter(spec.agents.keys()), Vec::from_iter(spec.tasks.keys())];
        let whole = [
            ("its servers and tools", json!(sources)),
            ("the order of its agents and tasks", json!(names)),
            ("its process", json!([spec.process, spec.manager_agent, spec.planning, spec.max_concurrency, spec.cache])),
        ];
        let parts = agents.chain(tasks).chain(whole.map(|(name, part)| (name.to_owned(), part)));
        Self {
            crew: spec.name().to_owned(),
            fingerprint: parts.map(|(name, part)| (name, digest(&essence(part).to_string()))).collect(),
        }
    }

    /// Why a worker with this crew refuses a run of `wanted`.
    pub fn objection(&self, wanted: &Self) -> Option<String> {
        const FIX: &str = "give the workers and the run the same project, or use another task queue";
        if self.crew != wanted.crew {
            return Some(format!(
                "the worker has the crew `{}`, and the run is of `{}`\n  fix: {FIX}",
                self.crew, wanted.crew
            ));
        }
        let differs = |part: &&String| self.fingerprint.get(*part) != wanted.fingerprint.get(*part);
        let parts: std::collections::BTreeSet<_> =
            self.fingerprint.keys().chain(wanted.fingerprint.keys()).filter(differs).map(String::as_str).collect();
        let parts = Vec::from_iter(parts).join(", ");
        (!parts.is_empty())
            .then(|| format!("the worker's crew `{}` differs from the run's in {parts}\n  fix: {FIX}", self.crew))
    }
}

/// Without what is unset, so that a release that adds a setting leaves fingerprints as they were.
fn essence(part: Value) -> Value {
    let Value::Object(mut fields) = part else { return part };
    let is_own =
        |key: &str| ["llm", "mcps", "tools", "verbose", "max_rpm", "max_tokens", "use_system_prompt"].contains(&key);
    let is_unset = |key: &str, value: &Value| {
        let empty_means_something =
            ["context", "cache", "respect_context_window", "parallel_tool_calls"].contains(&key);
        value.is_null() || ((*value == false || *value == json!([])) && !empty_means_something)
    };
    fields.retain(|key, value| !is_own(key) && !is_unset(key, value));
    fields.sort_keys();
    fields.into()
}
