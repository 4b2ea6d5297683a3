//! From the agents, tasks and crew that a project constructs to the shape of crew.yaml.

mod data;
mod knowledge;
mod members;
mod schema;
mod settings;
mod tools;

use crewcore::base::problem::{Located, Place};
use crewcore::load::{Description, Hole, Node, Section, Shape};

use crate::crew_base::{Constructed, marked};
use crate::interpreter::Interpreter;
use crate::value::{Doubt, Id, Value};
use members::Member;

type Entries = Vec<(Located<String>, Node)>;
/// The agent or task in hand, or else the crew.
type Owner = Option<(Section, String)>;

struct Describer<'a, 'b> {
    python: &'a mut Interpreter<'b>,
    project: &'a Constructed,
    agents: Vec<Member>,
    tasks: Vec<Member>,
    owner: Owner,
    holes: Vec<Hole>,
}

pub(crate) fn describe(python: &mut Interpreter<'_>, project: &Constructed) -> Description {
    let place = python.object(project.class).place.clone();
    let mut describer =
        Describer { python, project, agents: Vec::new(), tasks: Vec::new(), owner: None, holes: Vec::new() };
    let crew = describer.crew_settings();
    describer.enlist_all(&crew);
    let mut entries = describer.entries(crew);
    for decorator in ["before_kickoff", "after_kickoff"] {
        for (name, method) in marked(describer.python, project.class, decorator) {
            let place = describer.python.object(method).place.clone();
            describer.hole(
                None,
                &place,
                format!("the @{decorator} method `{name}` is Python code, so it does not run"),
            );
        }
    }
    for Located { value: setting, place } in std::mem::take(&mut describer.python.untraced_changes) {
        let fault = format!(
            "this line changes `{setting}` of something that cannot be known without running it, so the change is not made"
        );
        describer.hole(None, &place, fault);
    }
    // A task may bring an agent that the crew does not list.
    let tasks = describer.section(Section::Tasks);
    let agents = describer.section(Section::Agents);
    entries.extend([entry("agents", map(agents, &place)), entry("tasks", map(tasks, &place))]);

    let keyed = |section, members: &[Member]| -> Vec<_> {
        members.iter().filter_map(|member| Some((section, member.config_key.clone()?, member.name.clone()))).collect()
    };
    let config_keys = [keyed(Section::Agents, &describer.agents), keyed(Section::Tasks, &describer.tasks)].concat();
    Description { crew: map(entries, &place), config_keys, holes: describer.holes }
}

/// The schema of a Pydantic class that belongs to no crew, and a hole for each part of it that is code.
pub(crate) fn describe_class(python: &mut Interpreter<'_>, class: Id) -> Option<(serde_json::Value, Vec<Hole>)> {
    let project = &Constructed::around(class, &python.object(class).place);
    let mut describer =
        Describer { python, project, agents: Vec::new(), tasks: Vec::new(), owner: None, holes: Vec::new() };
    Some((describer.whole_schema(class)?, describer.holes))
}

impl Describer<'_, '_> {
    fn section(&mut self, section: Section) -> Entries {
        let mut described = Vec::new();
        while let Some(member) = self.members(section).get(described.len()).cloned() {
            self.owner = Some((section, member.name.clone()));
            let settings = self.settings_of(&member);
            let entries = self.entries(settings);
            described.push((Located { value: member.name, place: member.place.clone() }, map(entries, &member.place)));
        }
        described
    }

    fn owner_label(&self) -> String {
        match &self.owner {
            Some((Section::Agents, name)) => format!("the agent `{name}`"),
            Some((Section::Tasks, name)) => format!("the task `{name}`"),
            None => "the crew".to_owned(),
        }
    }

    /// `key` is the setting of crew.yaml that would fill it.
    fn hole(&mut self, key: Option<&str>, place: &Place, fault: String) {
        self.holes.push(Hole { owner: self.owner.clone(), key: key.map(str::to_owned), place: place.clone(), fault });
    }

    /// A hole for `subject`, which is of the agent or task in hand.
    fn unread(&mut self, key: Option<&str>, subject: &str, why: &Doubt, consequence: &str) {
        let fault = format!("{subject} of {} is not read, because {}; {consequence}", self.owner_label(), why.value);
        self.hole(key, &why.place, fault);
    }

    /// Why a value is of no use: its own reason, or else that it is not `wanted`.
    fn doubt(&self, item: &Located<Value>, wanted: &str) -> Doubt {
        match (&item.value, self.python.object_of(item).and_then(|object| object.doubt.as_ref())) {
            (Value::Unknown(why), _) | (_, Some(why)) => why.clone(),
            _ => Located { value: format!("it is no plain {wanted}"), place: item.place.clone() }.into(),
        }
    }
}

fn entry(key: &str, node: Node) -> (Located<String>, Node) {
    (Located { value: key.to_owned(), place: node.place.clone() }, node)
}

fn map(entries: Entries, place: &Place) -> Node {
    Node { place: place.clone(), shape: Shape::Map(entries) }
}

fn list(items: Vec<Node>, place: &Place) -> Node {
    Node { place: place.clone(), shape: Shape::List(items) }
}
