//! Which agents and tasks the crew has, what each is called, and what each was given.

use crewcore::base::problem::Place;
use crewcore::base::text::free_name;
use crewcore::load::{Description, Section};
use indexmap::IndexMap;

use super::Describer;
use super::data::Variables;
use crate::value::{Id, Item, Kind, Object, Value};

pub(super) type Settings = IndexMap<String, Item>;

/// The texts without which there is no agent, or no task.
pub(super) const REQUIRED: [&str; 5] = ["role", "goal", "backstory", "description", "expected_output"];

/// An agent or a task.
#[derive(Clone)]
pub(super) struct Member {
    pub name: String,
    pub place: Place,
    /// The call that made it, or else its entry in the YAML.
    id: Id,
    pub config_key: Option<String>,
}

fn is_made_for(section: Section, object: &Object) -> bool {
    let classes: &[_] = if section == Section::Agents { &["Agent"] } else { &["Task", "ConditionalTask"] };
    object.made_by_crewai().is_some_and(|class| classes.contains(&class))
}

impl Describer<'_, '_> {
    pub(super) fn members(&self, section: Section) -> &[Member] {
        if section == Section::Agents { &self.agents } else { &self.tasks }
    }

    fn methods(&self, section: Section) -> &IndexMap<String, Item> {
        if section == Section::Agents { &self.project.agents } else { &self.project.tasks }
    }

    fn entry_in_yaml(&self, section: Section, key: &str) -> Option<Id> {
        let config = if section == Section::Agents { &self.project.agents_config } else { &self.project.tasks_config };
        self.python.object_of(config)?.fields.get(key)?.id()
    }

    pub(super) fn crew_settings(&mut self) -> Settings {
        let crew = &self.project.crew;
        if let Some(id) = crew.id().filter(|id| self.python.object(*id).made_by_crewai() == Some("Crew")) {
            return self.given(id, None);
        }
        self.unread(None, "the `Crew(…)`", &self.doubt(crew, "`Crew`"), "the @task methods run in order");
        Settings::new()
    }

    pub(super) fn enlist_all(&mut self, crew: &Settings) {
        for (section, decorator) in [(Section::Agents, "@agent"), (Section::Tasks, "@task")] {
            let key = section.key();
            let listed = crew.get(key).filter(|listed| !matches!(listed.value, Value::None));
            let known = listed
                .and_then(|listed| self.python.object_of(listed))
                .filter(|list| matches!(list.kind, Kind::List) && list.doubt.is_none());
            let items = known.map(|list| list.items.clone());
            if let (Some(listed), None) = (listed, &items) {
                let overlay_key = (section == Section::Tasks).then_some("task_order");
                self.unread(
                    overlay_key,
                    &format!("`{key}`"),
                    &self.doubt(listed, "list"),
                    &format!("the {decorator} methods stand in"),
                );
            }
            for item in items.unwrap_or_else(|| self.methods(section).values().cloned().collect()) {
                self.enlist(section, &item);
            }
        }
    }

    /// The call, or the entry of the YAML, that `item` stands for. In the YAML, text is the name of a method.
    fn resolve(&self, section: Section, item: &Item) -> Option<Id> {
        let name = item.string().map(str::trim);
        let returned = name.and_then(|name| self.methods(section).get(name)).unwrap_or(item);
        let made = returned.id().filter(|id| is_made_for(section, self.python.object(*id)));
        let name = name.or_else(|| self.method_of(section, item));
        let with_that_entry =
            |key| self.members(section).iter().find(|member| member.config_key.as_deref() == Some(key));
        made.or_else(|| Some(with_that_entry(name?)?.id)).or_else(|| self.entry_in_yaml(section, name?))
    }

    /// The name of the marked method that returned `item`.
    fn method_of(&self, section: Section, item: &Item) -> Option<&str> {
        let is_the_same = |returned: &Item| match (&returned.value, &item.value) {
            (Value::Unknown(returned), Value::Unknown(why)) => std::rc::Rc::ptr_eq(returned, why),
            (returned, value) => returned.id().is_some_and(|id| Some(id) == value.id()),
        };
        self.methods(section).iter().find(|(_, returned)| is_the_same(returned)).map(|(name, _)| name.as_str())
    }

    /// The name of a member that the crew has already.
    pub(super) fn name_of(&self, section: Section, item: &Item) -> Option<String> {
        let id = self.resolve(section, item)?;
        self.members(section).iter().find(|member| member.id == id).map(|member| member.name.clone())
    }

    pub(super) fn is_a_member(&self, section: Section, item: &Item) -> bool {
        self.resolve(section, item).is_some()
    }

    /// Adds a member, and returns its name. An agent is added only once, but a task may run twice.
    pub(super) fn enlist(&mut self, section: Section, item: &Item) -> Option<String> {
        if let Some(name) = self.name_of(section, item).filter(|_| section == Section::Agents) {
            return Some(name);
        }
        let kind = if section == Section::Agents { "agent" } else { "task" };
        let Some(id) = self.resolve(section, item) else {
            let subject = self
                .method_of(section, item)
                .map_or_else(|| format!("one {kind}"), |name| format!("the {kind} `{name}`"));
            self.unread(None, &subject, &self.doubt(item, kind), "it is left out");
            return None;
        };
        let object = self.python.object(id);
        let is_from_yaml = matches!(object.kind, Kind::Dict(_));
        let config = if is_from_yaml {
            Some(object)
        } else {
            object.fields.get("config").and_then(|config| self.python.object_of(config))
        };
        let config_key = config.and_then(|config| if let Kind::Dict(key) = &config.kind { key.clone() } else { None });
        let setting = |key| object.fields.get(key).or_else(|| config?.fields.get(key))?.string();
        let method = self.method_of(section, &Value::Object(id).at(&item.place)).map(str::to_owned);
        let stem = match section {
            Section::Tasks => setting("name").map(|name| name.trim().to_owned()).or(method),
            Section::Agents => method,
        };
        let stem = stem.or(config_key.clone()).unwrap_or_else(|| match setting("role") {
            Some(role) => role
                .to_lowercase()
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .take(6)
                .collect::<Vec<_>>()
                .join("_"),
            None => format!("{kind}_{}", self.members(section).len() + 1),
        });
        let name = free_name(&stem, |name| self.members(section).iter().all(|member| member.name != name));
        let member = Member { name: name.clone(), place: object.place.clone(), id, config_key };
        if is_from_yaml && item.string().is_none() {
            self.unread(
                None,
                &format!("the {kind} `{name}`"),
                &self.doubt(item, kind),
                "its entry in the YAML stands in",
            );
        }
        // Each member is compared with every other.
        self.python.afford(self.members(section).len() / 10).then_some(())?;
        if section == Section::Agents {
            self.agents.push(member)
        } else {
            self.tasks.push(member)
        }
        Some(name)
    }

    pub(super) fn settings_of(&mut self, member: &Member) -> Settings {
        let section = self.owner.as_ref().map(|(section, _)| *section);
        let mut settings = self.given(member.id, section.and_then(|section| self.entry_in_yaml(section, &member.name)));
        // It is the member's name already.
        settings.retain(|key, _| key != "name");
        settings
    }

    /// The arguments of a call, laid over its `config`. That is `fallback` if it cannot be known.
    fn given(&mut self, id: Id, fallback: Option<Id>) -> Settings {
        let Object { mut fields, doubt, kind, .. } = self.python.object(id).clone();
        if let Some(why) = doubt {
            self.unread(None, "some setting", &why, "the rest hold");
        }
        if matches!(kind, Kind::Dict(_)) {
            return fields;
        }
        let mut settings = Settings::new();
        if let Some(config) = fields.shift_remove("config").filter(|config| !matches!(config.value, Value::None)) {
            let dict = config.id().filter(|id| matches!(self.python.object(*id).kind, Kind::Dict(_)));
            if dict.is_none_or(|id| self.python.object(id).doubt.is_some()) {
                let consequence =
                    if dict.or(fallback).is_some() { "its entry in the YAML stands in" } else { "it is left out" };
                self.unread(None, "`config`", &self.doubt(&config, "dict"), consequence);
            }
            settings = dict.or(fallback).map(|id| self.python.object(id).fields.clone()).unwrap_or_default();
        }
        for (key, item) in fields {
            let written = settings.keys().find(|written| written.eq_ignore_ascii_case(&key)).cloned();
            let doubt = match &item.value {
                Value::Unknown(why) => Some(why.clone()),
                _ if REQUIRED.contains(&key.as_str()) => self.data(&item, Variables::Filled).err(),
                _ => None,
            };
            match (written, doubt) {
                (Some(_), Some(why)) => {
                    self.unread(Some(Description::canonical(&key)), &format!("`{key}`"), &why, "the YAML's stands in")
                }
                (Some(_), None) if matches!(item.value, Value::None) => {}
                (written, _) => drop(settings.insert(written.unwrap_or(key), item)),
            }
        }
        settings
    }
}
