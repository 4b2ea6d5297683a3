//! Whether a worker's crew is the one that a run was started with.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::base::text::digest;
use crewcore::plan::{Source, Wiring};
use crewcore::spec::{CrewSpec, KnowledgeSpec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub crew: String,
    /// A digest of each part that steers the loop. Models, limits and servers' settings are each worker's own.
    pub fingerprint: BTreeMap<String, String>,
    /// A run that the first release began has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    guards: Option<Guards>,
}

/// Digests that a worker is held to beside the fingerprint. They are apart from it because histories store the
/// fingerprint, so what it covers cannot change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Guards {
    /// The guardrails in words, of each task that also has one in code.
    rules: BTreeMap<String, String>,
    /// The sources, with what is safe to repeat.
    sources: String,
    /// Each entry of a server's `require_approval`. A worker may have more than the run, and never fewer.
    approvals: BTreeSet<String>,
}

impl Guards {
    fn of(spec: &CrewSpec, wiring: &Wiring) -> Self {
        let mut rules = BTreeMap::new();
        for (name, task) in &spec.tasks {
            let in_words: Vec<_> =
                task.guardrails.iter().map(|rule| rule.value.value.is_none().then_some(&rule.name)).collect();
            if in_words.contains(&None) {
                rules.insert(task_part(name), digest(&json!(in_words).to_string()));
            }
        }
        let mut sources = Vec::new();
        let mut approvals = BTreeSet::new();
        for (index, source) in wiring.sources.iter().enumerate() {
            sources.push(json!([source.name, source.server().map(|server| &server.safe_to_repeat)]));
            let guards = source.server().into_iter().flat_map(|server| &server.require_approval);
            approvals.extend(guards.map(|guard| digest(&format!("{index} {guard}"))));
            let rules = source.server().into_iter().flat_map(|server| &server.approval_rules);
            approvals.extend(rules.map(|rule| digest(&format!("{index} {} when {}", rule.tool, rule.when))));
        }
        Self { rules, sources: digest(&json!(sources).to_string()), approvals }
    }
}

const SOURCES_PART: &str = "its servers and tools";

fn task_part(name: &str) -> String {
    format!("the task `{name}`")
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
            (task_part(name), part)
        });
        let source = |source: &Source| match source.server() {
            Some(server) if !server.safe_to_repeat.is_empty() || !server.require_approval.is_empty() => {
                json!([source.name, server.safe_to_repeat, server.require_approval])
            }
            _ => json!(source.name),
        };
        let sources: Vec<_> = wiring.sources.iter().map(source).collect();
        let names = [Vec::from_iter(spec.agents.keys()), Vec::from_iter(spec.tasks.keys())];
        let whole = [
            (SOURCES_PART, json!(sources)),
            ("the order of its agents and tasks", json!(names)),
            ("its process", json!([spec.process, spec.manager_agent, spec.planning, spec.max_concurrency, spec.cache])),
        ];
        let knowledge = spec.agents.keys().filter_map(|name| {
            Some((format!("the knowledge, memory and skills of `{name}`"), spec.knowledge_of(name).steering()?))
        });
        let parts = agents.chain(tasks).chain(knowledge).chain(whole.map(|(name, part)| (name.to_owned(), part)));
        Self {
            crew: spec.name().to_owned(),
            guards: Some(Guards::of(spec, wiring)),
            fingerprint: parts.map(|(name, part)| (name, digest(&without_unset(part).to_string()))).collect(),
        }
    }

    /// With more that steers the loop, as a flow's methods and crews do.
    pub fn with_parts(mut self, parts: impl Iterator<Item = (String, Value)>) -> Self {
        self.fingerprint.extend(parts.map(|(name, part)| (name, digest(&part.to_string()))));
        self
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
        let mut parts: BTreeSet<_> =
            self.fingerprint.keys().chain(wanted.fingerprint.keys()).filter(differs).map(String::as_str).collect();
        if let Some((ours, theirs)) = self.guards.as_ref().zip(wanted.guards.as_ref()) {
            if ours.sources == theirs.sources && ours.approvals.is_superset(&theirs.approvals) {
                parts.remove(SOURCES_PART);
            } else {
                parts.insert(SOURCES_PART);
            }
            let changed_rules = theirs.rules.iter().filter(|(task, rules)| ours.rules.get(*task) != Some(rules));
            parts.extend(changed_rules.map(|(task, _)| task.as_str()));
        }
        let parts = Vec::from_iter(parts).join(", ");
        (!parts.is_empty())
            .then(|| format!("the worker's crew `{}` differs from the run's in {parts}\n  fix: {FIX}", self.crew))
    }
}

/// Without what is unset, so that a release that adds a setting leaves fingerprints as they were.
fn without_unset(part: Value) -> Value {
    let Value::Object(mut fields) = part else { return part };
    let is_own = |key: &str| {
        ["llm", "mcps", "tools", "verbose", "max_rpm", "max_tokens", "use_system_prompt"].contains(&key)
            || KnowledgeSpec::KEYS.contains(&key)
    };
    let is_unset = |key: &str, value: &Value| {
        let empty_means_something =
            ["context", "cache", "respect_context_window", "parallel_tool_calls"].contains(&key);
        value.is_null() || ((*value == false || *value == json!([])) && !empty_means_something)
    };
    fields.retain(|key, value| !is_own(key) && !is_unset(key, value));
    fields.sort_keys();
    fields.into()
}
