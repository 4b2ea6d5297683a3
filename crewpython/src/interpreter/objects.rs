//! Attributes, and the contents of lists and dicts.

use std::path::Path;
use std::rc::Rc;

use crewcore::base::problem::{Located, Place};
use ruff_python_ast::Expr;

use super::{Arguments, Interpreter, WHOLE_ENVIRONMENT};
use crate::value::{Doubt, Frame, Id, Item, Kind, Object, Value, last_part};

/// Python's own limit on a class's ancestors is memory, and real ones have a handful.
const MAX_ANCESTORS: usize = 64;

/// The attributes of CrewAI's classes that change what a crew does here.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "agent", "agents", "allow_delegation", "async_execution", "backstory", "callback", "condition", "context",
    "description", "expected_output", "goal", "guardrail", "guardrails", "human_input", "llm", "manager_agent",
    "manager_llm", "markdown", "max_execution_time", "max_iter", "max_rpm", "mcps", "output_file", "output_json",
    "output_pydantic", "planning", "process", "role", "step_callback", "task_callback", "tasks", "tools",
];

impl Interpreter<'_> {
    /// Notes a change to `target`, which is unknown, if it is named like a setting.
    pub(super) fn note_untraced_change(&mut self, target: &Expr, frame: &Frame) {
        let Some(name) = target.as_attribute_expr().map(|attribute| attribute.attr.as_str()) else { return };
        if SETTINGS.contains(&name) {
            self.untraced_changes.push(Located { value: name.to_owned(), place: frame.source.place_of(target) });
        }
    }

    pub fn attribute(&mut self, owner: &Value, name: &str, place: &Place) -> Value {
        let found = match owner {
            Value::External(module) => {
                self.afford_text(module.len()).then(|| Value::External(format!("{module}.{name}").into()))
            }
            Value::Unknown(_) => Some(owner.clone()),
            Value::Scalar(path) if name == "parent" => {
                Path::new(&path.text).parent().map(|parent| Value::text(parent.to_string_lossy()))
            }
            Value::Object(id) => self.attribute_of_object(*id, name, place),
            _ => None,
        };
        found.unwrap_or_else(|| Value::unknown(format!("`{name}` cannot be known without running it"), place))
    }

    fn attribute_of_object(&mut self, id: Id, name: &str, place: &Place) -> Option<Value> {
        let object = self.object(id);
        let own = object.fields.get(name).map(|item| item.value.clone());
        let class = match object.kind {
            Kind::Module => return own.or_else(|| self.submodule(id, name)),
            Kind::Call(_) => return own.or_else(|| self.unstated_argument(id, name, place)),
            Kind::Instance(_) if own.is_some() => return own,
            // What another library's class makes of its attributes is not known.
            Kind::Instance(class) if self.is_plain(class) => class,
            Kind::Class(_) => id,
            _ => return None,
        };
        let value =
            self.ancestry(class).into_iter().find_map(|class| self.object(class).fields.get(name))?.value.clone();
        let Some(function) = value.id().filter(|id| matches!(self.object(*id).kind, Kind::Function(_))) else {
            return Some(value);
        };
        let is_marked = |decorator| self.object(function).is_marked(decorator);
        Some(if is_marked("property") || is_marked("cached_property") {
            self.call(&Value::Method(function, id), Arguments::default(), place)?
        } else if is_marked("classmethod") {
            Value::Method(function, class)
        } else if is_marked("staticmethod") || id == class {
            value
        } else {
            Value::Method(function, id)
        })
    }

    /// What a constructor takes from its `config`, or else by default.
    fn unstated_argument(&mut self, id: Id, name: &str, place: &Place) -> Option<Value> {
        let object = self.object(id);
        if let Some(config) = object.fields.get("config") {
            let config = self.object_of(config).filter(|config| config.doubt.is_none())?;
            if let Some(item) = config.fields.get(name) {
                return Some(item.value.clone());
            }
        }
        // An agent's tools start as an empty list, to which a project may add.
        (name == "tools" && object.made_by_crewai() == Some("Agent") && self.doubt_about(id).is_none()).then(|| {
            let tools = self.list(Vec::new(), place);
            self.set(id, name, tools.clone().at(place));
            tools
        })
    }

    /// The class, and then those of its ancestors that are the project's.
    pub fn ancestry(&self, class: Id) -> Vec<Id> {
        let mut classes = vec![class];
        let mut next = 0;
        while next < classes.len().min(MAX_ANCESTORS) {
            let bases = self.object(classes[next]).items.iter().filter_map(|base| base.id());
            classes.extend(bases.filter(|base| matches!(self.object(*base).kind, Kind::Class(_))));
            next += 1;
        }
        classes
    }

    /// The names of its ancestors that are not the project's.
    pub fn external_bases(&self, class: Id) -> Vec<&str> {
        let bases = self.ancestry(class).into_iter().flat_map(|class| &self.object(class).items);
        let name = |base| match (base, self.object_of(base).map(|object| &object.kind)) {
            (Value::External(name), _) | (_, Some(Kind::Generic(name))) => Some(last_part(name)),
            (_, Some(Kind::Class(_))) => None,
            _ => Some(""),
        };
        bases.map(|base| &base.value).filter_map(name).collect()
    }

    /// Whether all that a class does is in the project.
    pub(super) fn is_plain(&self, class: Id) -> bool {
        let object = self.object(class);
        object.is_marked("CrewBase")
            || (object.doubt.is_none()
                && object.decorators.is_empty()
                && self.external_bases(class).iter().all(|base| ["object", "ABC"].contains(base)))
    }

    pub(super) fn subscript(&mut self, container: &Value, key: &Item) -> Option<Value> {
        if let Value::External(name) = container {
            if &**name == "os.environ" {
                return Some(self.required_variable(key.string()?));
            }
            let items = self.items_of(key).unwrap_or_else(|| vec![key.clone()]);
            return Some(Value::Object(
                self.add(Object { items, ..Object::new(Kind::Generic(name.clone()), &key.place) }),
            ));
        }
        let object = self.object_of(container)?;
        match (&object.kind, &object.doubt) {
            (_, Some(why)) => Some(Value::Unknown(why.clone())),
            (Kind::Dict(_), _) => {
                let name = &key.scalar()?.text;
                let missing = || Value::unknown(format!("there is no entry `{name}`"), &key.place);
                Some(object.fields.get(name).map_or_else(missing, |item| item.value.clone()))
            }
            (Kind::List, _) => {
                let length = i64::try_from(self.known_length(container)?).ok()?;
                let index = key.integer().map(|index| if index < 0 { index + length } else { index })?;
                Some(object.items.get(usize::try_from(index).ok()?)?.value.clone())
            }
            _ => None,
        }
    }

    /// An unknown item of a list may stand for any number of items, or for none.
    pub(super) fn known_length(&self, container: &Value) -> Option<usize> {
        let object = self.object_of(container).filter(|object| object.doubt.is_none())?;
        let is_known = !object.items.iter().any(|item| matches!(item.value, Value::Unknown(_)));
        (is_known && matches!(object.kind, Kind::List | Kind::Dict(_)))
            .then(|| object.items.len() + object.fields.len())
    }

    /// What a loop over `iterable` would give.
    pub fn items_of(&mut self, iterable: &Value) -> Option<Vec<Item>> {
        let length = self.known_length(iterable)?;
        self.afford(length).then_some(())?;
        let object = self.object_of(iterable)?;
        let keys = object.fields.iter().map(|(key, item)| Value::text(key).at(&item.place));
        Some(object.items.iter().cloned().chain(keys).collect())
    }

    fn doubt_in(&self, item: &Item) -> Doubt {
        match (&item.value, self.object_of(item).and_then(|object| object.doubt.as_ref())) {
            (Value::Unknown(why), _) | (_, Some(why)) => why.clone(),
            (Value::External(name), _) if &**name == "os.environ" => {
                Rc::new(Located { value: WHOLE_ENVIRONMENT.to_owned(), place: item.place.clone() })
            }
            _ => Rc::new(Located {
                value: "what this holds cannot be known without running it".to_owned(),
                place: item.place.clone(),
            }),
        }
    }

    pub(super) fn extend(&mut self, list: Id, more: &Item) {
        let known = self.object_of(more).filter(|more| matches!(more.kind, Kind::List) && more.doubt.is_none());
        let items = known.map(|more| more.items.clone()).or_else(|| self.items_of(more));
        let items = items.unwrap_or_else(|| vec![Value::Unknown(self.doubt_in(more)).at(&more.place)]);
        if self.afford(items.len()) {
            items.into_iter().for_each(|item| self.push(list, item));
        }
    }

    pub(super) fn update(&mut self, dict: Id, more: &Item) {
        let known = self.object_of(more).filter(|more| matches!(more.kind, Kind::Dict(_)) && more.doubt.is_none());
        match known.map(|more| more.fields.clone()).filter(|fields| self.afford(fields.len())) {
            Some(fields) => fields.into_iter().for_each(|(key, item)| self.set(dict, &key, item)),
            None => self.spoil(&Value::Object(dict), &self.doubt_in(more)),
        }
    }

    /// A method of a list or a dict.
    pub(super) fn call_on_container(
        &mut self,
        id: Id,
        method: &str,
        arguments: &Arguments,
        place: &Place,
    ) -> Option<Value> {
        let object = self.object(id);
        match (&object.kind, method, arguments.positional.as_slice()) {
            (Kind::List, "append" | "add", [item]) => self.push(id, item.clone()),
            (Kind::List, "extend", [more]) => self.extend(id, more),
            (Kind::Dict(_), "update", others) => {
                others.iter().for_each(|more| self.update(id, more));
                arguments.named.iter().for_each(|(key, item)| self.set(id, key, item.clone()));
            }
            (Kind::List | Kind::Dict(_), "copy", []) => return Some(Value::Object(self.add(object.clone()))),
            (Kind::Dict(_), "get", [key, default @ ..]) if object.doubt.is_none() => {
                let found = object.fields.get(&key.scalar()?.text).or(default.first());
                return Some(found.map_or(Value::None, |item| item.value.clone()));
            }
            (Kind::Dict(_), "keys" | "values" | "items", []) if object.doubt.is_none() => {
                let fields = object.fields.clone();
                let entry = |(key, item): (String, Item)| match method {
                    "keys" => Value::text(key).at(place),
                    "values" => item,
                    _ => self.list(vec![Value::text(key).at(place), item], place).at(place),
                };
                let items = fields.into_iter().map(entry).collect();
                return Some(self.list(items, place));
            }
            _ => return None,
        }
        Some(Value::None)
    }
}
