//! What CrewAI's `@CrewBase` and `@crew` do: load the YAML, call the marked methods in order, and make the crew.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use crewcore::base::problem::Place;
use crewcore::load::{Node, Part, Shape, SourceFile, parse_as_crewai, read_text, shown};
use indexmap::IndexMap;

use crate::interpreter::{Arguments, Interpreter};
use crate::value::{Id, Item, Kind, Object, Scalar, Value};

/// An instance of the project's class, after its `@crew` method.
pub(crate) struct Constructed {
    pub class: Id,
    pub instance: Id,
    /// What that method returned.
    pub crew: Item,
    /// What each `@agent` and each `@task` method returned, by its name.
    pub agents: IndexMap<String, Item>,
    pub tasks: IndexMap<String, Item>,
    /// The entries of the two YAML files.
    pub agents_config: Value,
    pub tasks_config: Value,
}

impl Constructed {
    /// A project that has nothing but this class.
    pub fn around(class: Id, place: &Place) -> Self {
        Self {
            class,
            instance: class,
            crew: Value::None.at(place),
            agents: IndexMap::new(),
            tasks: IndexMap::new(),
            agents_config: Value::None,
            tasks_config: Value::None,
        }
    }
}

pub(crate) fn construct(python: &mut Interpreter<'_>, file: &Path, known: &[SourceFile]) -> Option<Constructed> {
    let module = python.module(file);
    let classes = python.object(module).fields.values().filter_map(|item| item.id());
    let classes: Vec<_> = classes.filter(|id| python.object(*id).is_marked("CrewBase")).collect();
    let is_own = |id: &Id| matches!(&python.object(*id).kind, Kind::Class(class) if class.frame.scope == module);
    let class = classes.iter().copied().find(is_own).or(classes.first().copied())?;
    let place = python.object(class).place.clone();
    if let Some(other) = classes.iter().copied().filter(is_own).nth(1) {
        let problem = python
            .object(other)
            .place
            .warning("this is a second crew, and only the first in the file runs", "move the one to run to the top");
        python.problems.push(problem);
    }

    let instance = python.instantiate(class, Arguments::default(), &place);
    let agents_config = load_config(python, class, Part::Agents, known);
    let tasks_config = load_config(python, class, Part::Tasks, known);
    python.set(instance, "agents_config", agents_config.clone().at(&place));
    python.set(instance, "tasks_config", tasks_config.clone().at(&place));
    let tasks = call_marked(python, class, instance, "task");
    let agents = call_marked(python, class, instance, "agent");
    let mut crew = Object::new(Kind::Call("crewai.Crew".into()), &place);
    let cast = in_order_of_appearance(python, &agents, &tasks, &place);
    for (name, members) in [("agents", cast), ("tasks", tasks.values().cloned().collect())] {
        let list = python.list(members, &place).at(&place);
        python.set(instance, name, list.clone());
        crew.fields.insert(name.to_owned(), list);
    }
    let crew = match crew_method(python, class) {
        Some(method) => call_method(python, method, instance),
        None => {
            let fault = "this class has no @crew method, so its @task methods run in order";
            python.problems.push(place.warning(fault, "mark the method that returns its `Crew` with @crew"));
            Value::Object(python.add(crew)).at(&place)
        }
    };
    Some(Constructed { class, instance, crew, agents, tasks, agents_config, tasks_config })
}

/// CrewAI's `self.agents`: those of the tasks and then the others, with one agent for each role.
fn in_order_of_appearance(
    python: &mut Interpreter<'_>,
    agents: &IndexMap<String, Item>,
    tasks: &IndexMap<String, Item>,
    place: &Place,
) -> Vec<Item> {
    let mut of_tasks = Vec::new();
    for task in tasks.values() {
        let agent = python.attribute(task, "agent", place);
        // In the YAML, it is the name of a method.
        let named = agent.string().and_then(|name| agents.get(name.trim())).cloned();
        of_tasks
            .extend(named.unwrap_or_else(|| agent.at(&task.place)).id().map(|id| Value::Object(id).at(&task.place)));
    }
    let mut roles = BTreeSet::new();
    let mut objects = BTreeSet::new();
    let is_new = |agent: &Item| match python.attribute(agent, "role", place).string() {
        Some(role) => roles.insert(role.to_owned()),
        None => agent.id().is_none_or(|id| objects.insert(id)),
    };
    of_tasks.into_iter().chain(agents.values().cloned()).filter(is_new).collect()
}

/// The method called `crew`, or else the first with that decorator.
fn crew_method(python: &mut Interpreter<'_>, class: Id) -> Option<Id> {
    let methods = marked(python, class, "crew");
    let chosen =
        inherited(python, class, "crew").and_then(|method| method.id()).or(methods.values().next().copied())?;
    for (name, other) in methods.iter().filter(|(_, method)| **method != chosen) {
        let fault = format!("`{name}` is a second @crew method, and does not run");
        python.problems.push(python.object(*other).place.warning(fault, "to run it instead, name it `crew`"));
    }
    Some(chosen)
}

fn inherited(python: &Interpreter<'_>, class: Id, name: &str) -> Option<Value> {
    python.ancestry(class).into_iter().find_map(|class| Some(python.object(class).fields.get(name)?.value.clone()))
}

/// The class's own methods that have this decorator, in the order in which they are written.
pub(crate) fn marked(python: &Interpreter<'_>, class: Id, decorator: &str) -> IndexMap<String, Id> {
    let members = python.object(class).fields.iter().filter_map(|(name, item)| Some((name.clone(), item.id()?)));
    members.filter(|(_, id)| python.object(*id).is_marked(decorator)).collect()
}

pub(crate) fn call_method(python: &mut Interpreter<'_>, method: Id, instance: Id) -> Item {
    let place = python.object(method).place.clone();
    let value = python.call(&Value::Method(method, instance), Arguments::default(), &place);
    value
        .unwrap_or_else(|| Value::unknown("what this method returns cannot be known without running it", &place))
        .at(&place)
}

fn call_marked(python: &mut Interpreter<'_>, class: Id, instance: Id, decorator: &str) -> IndexMap<String, Item> {
    marked(python, class, decorator)
        .into_iter()
        .map(|(name, method)| (name, call_method(python, method, instance)))
        .collect()
}

/// The file that the class names, from its own folder. If that is missing, it is the one that crewkit found, if any.
fn load_config(python: &mut Interpreter<'_>, class: Id, part: Part, known: &[SourceFile]) -> Value {
    let stem = if part == Part::Agents { "agents" } else { "tasks" };
    let object = python.object(class);
    let place = object.place.clone();
    let Kind::Class(definition) = &object.kind else { return Value::None };
    let named = inherited(python, class, &format!("{stem}_config"));
    let folder = definition.frame.source.path.parent().unwrap_or(Path::new(""));
    let path = match &named {
        Some(unknown @ Value::Unknown(_)) => return unknown.clone(),
        Some(dict @ Value::Object(_)) => return dict.clone(),
        Some(Value::Scalar(path)) => folder.join(&path.text),
        _ => folder.join(format!("config/{stem}.yaml")),
    };
    let name = shown(&path);
    let found = known.iter().find(|file| file.part == part && (file.name == name || !path.is_file()));
    if let Some(file) = found.filter(|_| !path.is_file()) {
        let fault = format!("there is no {name}, so {} is read instead", file.name);
        python.problems.push(place.warning(fault, format!("set `{stem}_config` to its path from this file's folder")));
    }
    let node = match found {
        Some(file) => parse_as_crewai(&file.name, &file.text, &mut python.problems),
        None if path.is_file() => read_text(&path).and_then(|text| parse_as_crewai(&name, &text, &mut python.problems)),
        None => Ok(Node { place: place.clone(), shape: Shape::Null }),
    };
    let node = node.map_err(|problem| python.problems.push(problem)).ok().filter(|node| !node.entries().is_empty());
    value_of(python, &node.unwrap_or(Node { place, shape: Shape::Map(Vec::new()) }), None)
}

fn value_of(python: &mut Interpreter<'_>, node: &Node, key: Option<&str>) -> Value {
    match &node.shape {
        Shape::Null => Value::None,
        // A `${VARIABLE}` in the YAML means what it means in any crew's.
        Shape::Scalar { text, typed } => {
            Value::Scalar(Rc::new(Scalar { text: text.clone(), typed: typed.clone(), template: Some(text.clone()) }))
        }
        Shape::List(nodes) => {
            let items = nodes.iter().map(|node| value_of(python, node, None).at(&node.place)).collect();
            python.list(items, &node.place)
        }
        Shape::Map(entries) => {
            let fields = entries
                .iter()
                .map(|(key, node)| (key.value.clone(), value_of(python, node, Some(key)).at(&key.place)))
                .collect();
            Value::Object(python.add(Object { fields, ..Object::new(Kind::Dict(key.map(str::to_owned)), &node.place) }))
        }
    }
}
