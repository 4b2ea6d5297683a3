//! A crew that a CrewAI project's Python describes, and how crew.yaml is laid over it.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::fields::entries;
use super::files::{Part, SourceFile};
use super::layers::lay;
use super::node::{Node, Shape};
use super::{agent, crew, task};
use crate::base::problem::{Located, Place, Problem};

/// What the parser or the bridge found.
#[derive(Clone)]
pub struct Description {
    /// In the shape of crew.yaml.
    pub crew: Node,
    /// For each agent and task that has an entry in the YAML: that entry's key, and its own name.
    pub config_keys: Vec<(Section, String, String)>,
    pub holes: Vec<Hole>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Section {
    Agents,
    Tasks,
}

/// Something of the crew that is code, or that cannot be known without running the project.
#[derive(Debug, Clone)]
pub struct Hole {
    /// The agent or task that it is of, or else it is the crew's.
    pub owner: Option<(Section, String)>,
    /// The key of crew.yaml that would fill it, if one would.
    pub key: Option<String>,
    pub place: Place,
    /// What is lost, and why.
    pub fault: String,
}

impl Section {
    pub fn key(self) -> &'static str {
        match self {
            Self::Agents => "agents",
            Self::Tasks => "tasks",
        }
    }

    /// Whether `key` is a setting of CrewAI's that does nothing here, on a member of `section` or else on the crew.
    pub fn ignores(section: Option<Self>, key: &str) -> bool {
        match section {
            Some(Self::Agents) => agent::UNSUPPORTED.contains(&key),
            Some(Self::Tasks) => task::UNSUPPORTED.contains(&key),
            None => crew::UNSUPPORTED.contains(&key),
        }
    }
}

impl Description {
    /// Of a setting that has several names, the one that a description uses.
    pub fn canonical(key: &str) -> &str {
        match key {
            "output_pydantic" | "response_model" => "output_json",
            "guardrail" => "guardrails",
            "max_retries" => "guardrail_max_retries",
            same => same,
        }
    }

    /// The whole crew, and the holes that are left in it.
    pub(super) fn under_overlay(
        mut self,
        files: Vec<(&SourceFile, Node)>,
        problems: &mut Vec<Problem>,
    ) -> (Node, Vec<Hole>) {
        let file = |part| files.iter().find(|(file, _)| file.part == part).map(|(_, node)| node);
        let empty = Node { place: Place::default(), shape: Shape::Null };
        let overlay = file(Part::Crew).filter(|node| entries("crew.yaml", node, problems).is_some()).unwrap_or(&empty);

        // An overlay that was written for the YAML alone knows tasks and agents by their keys there.
        let mut mentioned = BTreeSet::new();
        gather_names(overlay, &mut mentioned);
        for (section, yaml) in [(Section::Tasks, file(Part::Tasks)), (Section::Agents, file(Part::Agents))] {
            self.rename(section, &mentioned);
            self.adopt(section, yaml.unwrap_or(&empty), &mentioned);
            self.crew
                .get("tasks")
                .into_iter()
                .for_each(|tasks| gather_missing_agents(tasks, &self.crew, &mut mentioned));
        }
        for section in [Section::Agents, Section::Tasks] {
            for (name, settings) in overlay.get(section.key()).map_or(&[][..], Node::entries) {
                self.give_way(Some((section, name.value.clone())), settings);
            }
        }
        self.give_way(None, overlay);
        lay(&mut self.crew, overlay.clone(), 3);
        (self.crew, self.holes)
    }

    fn has(&self, section: Section, name: &str) -> bool {
        self.crew.get(section.key()).is_some_and(|members| members.get(name).is_some())
    }

    /// Gives a member its key in the YAML for a name, if only that is `mentioned`.
    fn rename(&mut self, section: Section, mentioned: &BTreeSet<String>) {
        for (_, key, name) in self.config_keys.clone().into_iter().filter(|(own, ..)| *own == section) {
            if !mentioned.contains(&key) || mentioned.contains(&name) || self.has(section, &key) {
                continue;
            }
            let members = self.crew.get_mut(section.key()).and_then(Node::entries_mut).into_iter().flatten();
            members.filter(|(own, _)| own.value == name).for_each(|(own, _)| own.value = key.clone());
            let owners = self.holes.iter_mut().filter_map(|hole| hole.owner.as_mut());
            owners.filter(|owner| owner.0 == section && owner.1 == name).for_each(|owner| owner.1 = key.clone());
            if let Some(manager) = self.crew.get_mut("manager_agent").filter(|_| section == Section::Agents) {
                replace_text(manager, &name, &key);
            }
            let reference = if section == Section::Agents { "agent" } else { "context" };
            let tasks = self.crew.get_mut("tasks").and_then(Node::entries_mut).into_iter().flatten();
            tasks.filter_map(|(_, task)| task.get_mut(reference)).for_each(|node| replace_text(node, &name, &key));
        }
    }

    /// Adds the `mentioned` entries of the YAML that the Python makes nothing of.
    fn adopt(&mut self, section: Section, yaml: &Node, mentioned: &BTreeSet<String>) {
        let is_wanted =
            |(name, _): &&(Located<String>, Node)| mentioned.contains(&name.value) && !self.has(section, name);
        let adopted: Vec<_> = yaml.entries().iter().filter(is_wanted).cloned().collect();
        if let Some(members) = self.crew.get_mut(section.key()).and_then(Node::entries_mut) {
            members.extend(adopted);
        }
    }

    /// Removes what the overlay's `settings` replace, under whichever name, and the holes that they fill.
    fn give_way(&mut self, owner: Option<(Section, String)>, settings: &Node) {
        let keys: Vec<_> = settings.entries().iter().map(|(key, _)| key.to_lowercase()).collect();
        let is_replaced = |key: &str| keys.iter().any(|own| Self::canonical(own) == Self::canonical(key));
        self.holes.retain(|hole| hole.owner != owner || !hole.key.as_deref().is_some_and(is_replaced));
        if let Some((section, name)) = owner
            && let Some(described) =
                self.crew.get_mut(section.key()).and_then(|members| members.get_mut(&name)?.entries_mut())
        {
            described.retain(|(key, _)| !is_replaced(key));
        }
    }
}

/// The words by which `node` may refer to a task or an agent.
fn gather_names(node: &Node, names: &mut BTreeSet<String>) {
    const REFERENCES: [&str; 7] =
        ["task_order", "manager_agent", "agent", "review", "context", "for_each", "condition"];
    for (key, value) in node.entries() {
        if ["agents", "tasks", "roles"].contains(&key.as_str()) {
            names.extend(value.entries().iter().map(|(name, _)| name.value.clone()));
        }
        if REFERENCES.contains(&key.as_str()) {
            let words = value
                .items()
                .iter()
                .filter_map(Node::text)
                .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)));
            names.extend(words.map(str::to_owned));
        }
        gather_names(value, names);
    }
}

fn gather_missing_agents(tasks: &Node, crew: &Node, names: &mut BTreeSet<String>) {
    let named = tasks.entries().iter().filter_map(|(_, task)| task.get("agent")?.text()).map(str::trim);
    let is_missing = |name: &&str| crew.get("agents").is_none_or(|agents| agents.get(name).is_none());
    names.extend(named.filter(is_missing).map(str::to_owned));
}

fn replace_text(node: &mut Node, old: &str, new: &str) {
    match &mut node.shape {
        Shape::Scalar { text, .. } if text == old => new.clone_into(text),
        Shape::List(items) => items.iter_mut().for_each(|item| replace_text(item, old, new)),
        _ => {}
    }
}
