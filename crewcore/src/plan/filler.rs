//! Filling inputs into the texts of agents and tasks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Map, Value};

use super::{output_path, template};
use crate::base::problem::{Located, Place, Problem};
use crate::spec::{AgentSpec, TaskSpec};

pub(super) struct Filler<'a> {
    inputs: &'a Map<String, Value>,
    /// What `{item}` stands for, within a `for_each`.
    pub item: Option<&'a Value>,
    /// Each input that has no value, with its first use.
    pub missing: BTreeMap<String, Place>,
    fills_plain_names_only: bool,
}

impl<'a> Filler<'a> {
    pub fn new(inputs: &'a Map<String, Value>, fills_plain_names_only: bool) -> Self {
        Self { inputs, item: None, missing: BTreeMap::new(), fills_plain_names_only }
    }

    pub fn need(&mut self, name: &str, place: &Place) {
        if !self.inputs.contains_key(name) {
            self.missing.entry(name.to_owned()).or_insert_with(|| place.clone());
        }
    }

    fn fill(&mut self, text: &Located<String>) -> Located<String> {
        Located { value: self.fill_with(text.trim(), &text.place, |value| value), place: text.place.clone() }
    }

    fn fill_with(&mut self, text: &str, place: &Place, escape: fn(String) -> String) -> String {
        let lookup = |name: &str| self.item.filter(|_| name == "item").or_else(|| self.inputs.get(name));
        let (value, missing) = match self.fills_plain_names_only {
            true => template::fill_escaped(text, lookup, escape),
            false => template::fill_any_name(text, lookup, escape),
        };
        missing.into_iter().for_each(|name| self.need(name, place));
        value
    }

    pub fn agent(&mut self, agent: &AgentSpec) -> AgentSpec {
        let role = self.fill(&agent.role);
        let goal = self.fill(&agent.goal);
        let backstory = self.fill(&agent.backstory);
        AgentSpec { role, goal, backstory, mcps: Vec::new(), ..agent.clone() }
    }

    pub fn task(&mut self, task: &TaskSpec) -> TaskSpec {
        let description = self.fill(&task.description);
        let expected_output = self.fill(&task.expected_output);
        let mut task = TaskSpec { description, expected_output, ..task.clone() };
        for Located { value: resource, place } in &mut task.resources {
            let is_one_input = resource.uri.starts_with('{') && resource.uri.find('}') == Some(resource.uri.len() - 1);
            let escape: fn(String) -> String = if is_one_input { |uri| uri } else { template::uri_component };
            resource.uri = self.fill_with(&resource.uri, place, escape);
        }
        for Located { value: file, place } in &mut task.input_files {
            file.path = self.fill_with(&file.path, place, |value| value);
        }
        if let Some(Located { value: prompt, place }) = &mut task.prompt {
            prompt.arguments.values_mut().for_each(|text| *text = self.fill_with(text, place, |value| value));
        }
        if let Some(Located { value: focus, place }) = &mut task.focus {
            focus.on = self.fill_with(&focus.on, place, |value| value);
        }
        // CrewAI leaves a guardrail's braces alone, so one that names no input is no fault.
        let missing = self.missing.clone();
        for Located { value: rule, place } in task.guardrails.iter_mut().filter(|rule| rule.value.value.is_none()) {
            rule.name = self.fill_with(&rule.name, place, |value| value);
        }
        self.missing = missing;
        task
    }

    pub fn output_file(&mut self, task: &TaskSpec) -> Result<Option<PathBuf>, Problem> {
        task.output_file.as_ref().map(|template| output_path::checked(template, &self.fill(template))).transpose()
    }
}
