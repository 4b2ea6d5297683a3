//! The settings of an agent, a task or the crew, one by one.

use crewcore::load::{Description, Node, Section, Shape};

use super::data::Variables;
use super::members::{REQUIRED, Settings};
use super::{Describer, Entries, entry, list, map};
use crate::crew_base::{call_method, marked};
use crate::value::{Item, Kind, Value, last_part};

/// Settings that are on unless they are turned off.
const ON_BY_DEFAULT: [&str; 6] =
    ["cache", "create_directory", "memory", "parallel_tool_calls", "respect_context_window", "use_system_prompt"];
const CALLBACKS: [&str; 5] =
    ["callback", "step_callback", "task_callback", "before_kickoff_callbacks", "after_kickoff_callbacks"];

impl Describer<'_, '_> {
    pub(super) fn entries(&mut self, settings: Settings) -> Entries {
        let mut entries = Entries::new();
        for (key, item) in &settings {
            for (key, node) in self.setting(&key.to_lowercase(), item) {
                match (entries.iter_mut().find(|(own, _)| *own == key), node.shape) {
                    (Some((_, Node { shape: Shape::List(items), .. })), Shape::List(more)) => items.extend(more),
                    (Some((_, earlier)), shape) => earlier.shape = shape,
                    (None, shape) => entries.push((key, Node { place: node.place, shape })),
                }
            }
        }
        entries
    }

    fn setting(&mut self, key: &str, item: &Item) -> Entries {
        let section = self.owner.as_ref().map(|(section, _)| *section);
        let is_a_task = section == Some(Section::Tasks);
        let key = if is_a_task { Description::canonical(key) } else { key };
        let is_unset = matches!(item.value, Value::None)
            || self.python.object_of(item).is_some_and(|object| {
                matches!(object.kind, Kind::List) && object.items.is_empty() && object.doubt.is_none()
            });
        let is_off =
            item.scalar().is_some_and(|flag| flag.typed == Some(false.into())) && !ON_BY_DEFAULT.contains(&key);
        let node = match key {
            "context" if is_a_task => Some(self.context(item)),
            _ if REQUIRED.contains(&key) => self.plain(key, item),
            "agents" | "tasks" if section.is_none() => None,
            _ if is_unset || is_off => None,
            "tools" => return self.tools(item),
            "mcps" => Some(self.servers(item)),
            "agent" | "manager_agent" => self.agent(item),
            "llm" | "manager_llm" | "planning_llm" => self.model(key, item),
            "output_json" if is_a_task => self.schema(item),
            "knowledge_sources" | "knowledge" | "knowledge_config" | "embedder" | "memory" | "input_files" | "a2a" => {
                self.knowledge(key, item)
            }
            "output_file" => self.plain(key, item).map(relative),
            "guardrails" if is_a_task => Some(self.guardrails(item)),
            "condition" if item.string().is_none() => {
                self.code(Some(key), "the `condition`", item, "the task always runs")
            }
            _ if CALLBACKS.contains(&key) => self.code(None, &format!("the `{key}`"), item, "it is not called"),
            "process" if let Value::External(name) = &item.value => Some(Node::of_text(last_part(name), &item.place)),
            // Whatever its value, it is warned of.
            _ if Section::ignores(section, key) => Some(Node::of_text("", &item.place)),
            _ => self.plain(key, item),
        };
        node.map(|node| entry(key, node)).into_iter().collect()
    }

    fn plain(&mut self, key: &str, item: &Item) -> Option<Node> {
        let node = self.data(item, Variables::Filled);
        node.map_err(|why| self.unread(Some(key), &format!("`{key}`"), &why, "it is left out")).ok()
    }

    fn code(&mut self, key: Option<&str>, subject: &str, item: &Item, consequence: &str) -> Option<Node> {
        let name = self.label(item).map_or_else(String::new, |name| format!(", `{name}`,"));
        self.hole(
            key,
            &item.place,
            format!("{subject} of {}{name} is Python code, so {consequence}", self.owner_label()),
        );
        None
    }

    /// The name of a function or a class, or of the class of an object.
    pub(super) fn label(&self, value: &Value) -> Option<String> {
        let id = match value {
            Value::External(name) => return Some(last_part(name).to_owned()),
            Value::Object(id) | Value::Method(id, _) => *id,
            _ => return None,
        };
        match &self.python.object(id).kind {
            Kind::Function(function) => Some(function.definition.name.to_string()),
            Kind::Class(class) => Some(class.name.clone()),
            Kind::Instance(class) => self.label(&Value::Object(*class)),
            Kind::Call(name) => self.label(&Value::External(name.clone())),
            _ => None,
        }
    }

    /// The items of a list. Anything else stands for a list of one.
    pub(super) fn items(&self, item: &Item) -> Vec<Item> {
        match self.python.object_of(item).filter(|object| matches!(object.kind, Kind::List)) {
            Some(object) => object
                .items
                .iter()
                .cloned()
                .chain(object.doubt.clone().map(|why| Value::Unknown(why).at(&item.place)))
                .collect(),
            None => Vec::from_iter((!matches!(item.value, Value::None)).then(|| item.clone())),
        }
    }

    /// What the method with this decorator returns, if `item` is its name, as it is in the YAML.
    pub(super) fn through_method(&mut self, decorator: &str, item: &Item) -> Item {
        let method =
            item.string().and_then(|name| marked(self.python, self.project.class, decorator).get(name.trim()).copied());
        method.map_or_else(|| item.clone(), |method| call_method(self.python, method, self.project.instance))
    }

    fn agent(&mut self, item: &Item) -> Option<Node> {
        let name = match item.string().filter(|_| !self.is_a_member(Section::Agents, item)) {
            // It may be one that crew.yaml declares.
            Some(name) => name.to_owned(),
            None => self.enlist(Section::Agents, item)?,
        };
        Some(Node::of_text(name, &item.place))
    }

    fn context(&mut self, item: &Item) -> Node {
        let mut names = Vec::new();
        for earlier in self.items(item) {
            match self.name_of(Section::Tasks, &earlier) {
                Some(name) => names.push(Node::of_text(name, &earlier.place)),
                None if self.is_a_member(Section::Tasks, &earlier) => {
                    let fault =
                        format!("the `context` of {} names a task that the crew does not run", self.owner_label());
                    self.python
                        .problems
                        .push(earlier.place.warning(fault, "add it to the crew's tasks, or remove it here"));
                }
                None => match earlier.string() {
                    Some(name) => names.push(Node::of_text(name, &earlier.place)),
                    None => self.unread(
                        Some("context"),
                        "some of the `context`",
                        &self.doubt(&earlier, "task"),
                        "that is left out",
                    ),
                },
            }
        }
        list(names, &item.place)
    }

    fn guardrails(&mut self, item: &Item) -> Node {
        let mut rules = Vec::new();
        for rule in self.items(item) {
            let made = self.python.object_of(&rule).filter(|object| object.made_by_crewai() == Some("LLMGuardrail"));
            let words = made.and_then(|made| made.fields.get("description")).unwrap_or(&rule).clone();
            let node = self.data(&words, Variables::Kept).ok().filter(|node| node.text().is_none());
            let node = node.or_else(|| self.data(&words, Variables::Filled).ok());
            rules.extend(
                node.or_else(|| self.code(Some("guardrails"), "a guardrail", &rule, "the answer is not checked by it")),
            );
        }
        list(rules, &item.place)
    }

    fn model(&mut self, key: &str, item: &Item) -> Option<Node> {
        let item = self.through_method("llm", item);
        let Some(made) = self.python.object_of(&item).filter(|object| object.made_by_crewai() == Some("LLM")).cloned()
        else {
            let node = self.data(&item, Variables::Kept);
            return node.map_err(|why| self.unread(Some(key), "the model", &why, "the default stands in")).ok();
        };
        let given = made.items.first().map(|model| ("model".to_owned(), model.clone())).into_iter().chain(made.fields);
        let mut entries = Vec::new();
        for (name, item) in given.filter(|(_, item)| !matches!(item.value, Value::None)) {
            match self.data(&item, Variables::Kept) {
                Ok(node) => entries.push(entry(&name, node)),
                Err(why) if name == "model" => self.unread(Some(key), "the model", &why, "the default stands in"),
                Err(why) => self.unread(Some(key), &format!("`{name}` of the model"), &why, "it is left out"),
            }
        }
        made.doubt.inspect(|why| self.unread(Some(key), "some setting of the model", why, "the rest hold"));
        entries.iter().any(|(name, _)| name.value == "model").then(|| map(entries, &made.place))
    }
}

/// CrewAI takes the slash off the start of a path that has no placeholder.
fn relative(path: Node) -> Node {
    match path.text().filter(|text| !text.contains('{')).and_then(|text| text.strip_prefix('/')) {
        Some(relative) => Node::of_text(relative, &path.place),
        None => path,
    }
}
