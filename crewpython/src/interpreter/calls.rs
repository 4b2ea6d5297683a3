//! Calls: the project's functions are followed, and what another library constructs is only noted.

use crewcore::base::problem::Place;
use indexmap::IndexMap;
use ruff_python_ast::{Expr, ExprCall};

use super::Interpreter;
use super::statements::Flow;
use crate::value::{Doubt, Frame, Function, Id, Item, Kind, Object, Value, last_part, of_crewai};

/// Decorators after which a function is called once, as CrewAI's are.
const MEMOIZING: [&str; 9] =
    ["agent", "task", "crew", "llm", "tool", "callback", "cache", "lru_cache", "cached_property"];
/// Others that leave what a function returns as it is.
const TRANSPARENT: [&str; 6] =
    ["staticmethod", "classmethod", "property", "override", "before_kickoff", "after_kickoff"];
/// Functions and methods that change none of their arguments.
#[rustfmt::skip]
const READERS: &[&str] = &[
    "all", "any", "count", "debug", "dumps", "enumerate", "error", "exception", "format", "get", "hasattr", "index", "info",
    "isinstance", "join", "len", "log", "pprint", "print", "repr", "reversed", "sorted", "str", "type", "warning", "zip",
];

const LIST_CHANGERS: [&str; 8] = ["append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"];

#[derive(Default)]
pub(crate) struct Arguments {
    pub positional: Vec<Item>,
    pub named: IndexMap<String, Item>,
    /// Set if there may be more.
    pub doubt: Option<Doubt>,
}

impl Arguments {
    pub fn of(only: Item) -> Self {
        Self { positional: vec![only], ..Self::default() }
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.named.values()).map(|item| &item.value)
    }
}

impl Interpreter<'_> {
    pub(super) fn call_expression(&mut self, call: &ExprCall, frame: &Frame) -> Value {
        let place = &frame.source.place_of(call);
        let (owner, name) = match &*call.func {
            Expr::Attribute(method) => (Some(self.evaluate(&method.value, frame)), method.attr.as_str()),
            other => (None, other.as_name_expr().map_or("", |name| name.id.as_str())),
        };
        let callee = match &owner {
            Some(owner) => self.attribute(owner, name, place),
            None => self.evaluate(&call.func, frame),
        };
        let arguments = self.arguments(call, frame);
        let mut touched: Vec<_> = arguments.values().cloned().collect();
        let known = match (&owner, &callee) {
            (Some(Value::Scalar(text)), _) => self.call_on_text(text, name, &arguments, place),
            (Some(Value::Object(id)), Value::Unknown(_)) => self.call_on_container(*id, name, &arguments, place),
            _ => self.call(&callee, arguments, place),
        };
        known.unwrap_or_else(|| {
            let why = self.doubt_of(call, frame);
            if let (Some(Value::Unknown(_)), Expr::Attribute(method)) = (&owner, &*call.func)
                && LIST_CHANGERS.contains(&name)
            {
                self.note_untraced_change(&method.value, frame);
            }
            touched.extend(owner.clone());
            touched.iter().filter(|_| !READERS.contains(&name)).for_each(|value| self.spoil(value, &why));
            Value::Unknown(why)
        })
    }

    fn arguments(&mut self, call: &ExprCall, frame: &Frame) -> Arguments {
        let mut arguments = Arguments::default();
        for argument in &call.arguments.args {
            let item = self.item(argument.as_starred_expr().map_or(argument, |starred| &starred.value), frame);
            match argument.is_starred_expr().then(|| self.items_of(&item)) {
                None => arguments.positional.push(item),
                Some(Some(items)) => arguments.positional.extend(items),
                Some(None) => arguments.doubt = Some(self.doubt_of(argument, frame)),
            }
        }
        for keyword in &call.arguments.keywords {
            let item = self.item(&keyword.value, frame);
            let dict = self.object_of(&item).filter(|dict| matches!(dict.kind, Kind::Dict(_)) && dict.doubt.is_none());
            match (&keyword.arg, dict) {
                (Some(name), _) => drop(arguments.named.insert(name.to_string(), item)),
                (None, Some(dict)) => arguments.named.extend(dict.fields.clone()),
                (None, None) => arguments.doubt = Some(self.doubt_of(keyword, frame)),
            }
        }
        self.afford(arguments.named.len());
        arguments
    }

    /// `None` if what it does is not known.
    pub fn call(&mut self, callee: &Value, mut arguments: Arguments, place: &Place) -> Option<Value> {
        let id = match callee {
            Value::External(name) => return self.call_external(name, arguments, place),
            Value::Object(id) => *id,
            Value::Method(function, receiver) => {
                arguments.positional.insert(0, Value::Object(*receiver).at(place));
                *function
            }
            _ => return None,
        };
        match self.object(id).kind.clone() {
            Kind::Function(function) => self.call_function(id, &function, arguments),
            Kind::Class(_) => Some(Value::Object(self.instantiate(id, arguments, place))),
            _ => None,
        }
    }

    fn call_external(&mut self, name: &std::rc::Rc<str>, arguments: Arguments, place: &Place) -> Option<Value> {
        if let Some(value) = self.call_library(name, &arguments, place) {
            return Some(value);
        }
        self.warn_of_hook(name, place);
        let is_a_constructor = last_part(name).starts_with(char::is_uppercase);
        let is_noted =
            name.starts_with("pydantic") || matches!(of_crewai(name), Some("create_static_tool_filter" | "tool"));
        if !is_a_constructor && !is_noted {
            return None;
        }
        // Pydantic copies the lists and dicts that it is given, so a later change to one does not reach it.
        let mut copied =
            |item: Item| match self.object_of(&item).filter(|object| matches!(object.kind, Kind::List | Kind::Dict(_)))
            {
                Some(object) => Value::Object(self.add(object.clone())).at(&item.place),
                None => item,
            };
        let fields = arguments.named.into_iter().map(|(name, item)| (name, copied(item))).collect();
        let made = Object {
            items: arguments.positional,
            fields,
            doubt: arguments.doubt,
            ..Object::new(Kind::Call(name.clone()), place)
        };
        Some(Value::Object(self.add(made)))
    }

    pub fn instantiate(&mut self, class: Id, arguments: Arguments, place: &Place) -> Id {
        let instance = self.add(Object::new(Kind::Instance(class), place));
        if self.object(class).is_marked("CrewBase") {
            self.set(instance, "get_mcp_tools", Value::External("crewai.get_mcp_tools".into()).at(place));
        }
        let initializer = self.attribute(&Value::Object(instance), "__init__", place);
        self.call(&initializer, arguments, place);
        instance
    }

    fn call_function(&mut self, id: Id, function: &Function, arguments: Arguments) -> Option<Value> {
        let object = self.object(id);
        let decorators = || object.decorators.iter().map(|decorator| last_part(decorator));
        let is_memoized = decorators().any(|name| MEMOIZING.contains(&name))
            && arguments.values().count() <= 1
            && !arguments.values().any(|value| value.id().is_none());
        let is_followed = decorators().all(|name| MEMOIZING.contains(&name) || TRANSPARENT.contains(&name));
        if let Some(why) = object.doubt.as_ref().or(arguments.doubt.as_ref()) {
            return Some(Value::Unknown(why.clone()));
        }
        if !is_followed || function.definition.is_async || self.calls.contains(&id) {
            return None;
        }
        if let Some(value) = self.memos.get(&id).filter(|_| is_memoized) {
            return Some(value.clone());
        }
        let place = object.place.clone();
        let frame =
            Frame { scope: self.add(Object::new(Kind::Scope(function.frame.scope), &place)), ..function.frame.clone() };
        self.bind(function, arguments, &frame, &place);
        self.calls.push(id);
        let flow = self.block(&function.definition.body, &frame);
        self.calls.pop();
        let value = match flow {
            Flow::Return(value) => value,
            Flow::MayReturn(why) => Value::Unknown(why),
            Flow::Raise => return None,
            _ => Value::None,
        };
        if is_memoized {
            self.memos.insert(id, value.clone());
        }
        Some(value)
    }

    fn bind(&mut self, function: &Function, mut arguments: Arguments, frame: &Frame, place: &Place) {
        let parameters = &function.definition.parameters;
        let mut positional = arguments.positional.into_iter();
        let by_position = parameters.posonlyargs.len() + parameters.args.len();
        for (index, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let name = parameter.name().as_str();
            let given = (index < by_position)
                .then(|| positional.next())
                .flatten()
                .or_else(|| arguments.named.shift_remove(name));
            let item = given.or_else(|| Some(self.item(parameter.default()?, &function.frame)));
            let missing = || Value::unknown(format!("the argument `{name}` is not given"), place).at(place);
            self.set(frame.scope, name, item.unwrap_or_else(missing));
        }
        if let Some(rest) = &parameters.vararg {
            let list = self.list(positional.collect(), place);
            self.set(frame.scope, &rest.name, list.at(place));
        }
        if let Some(rest) = &parameters.kwarg {
            let dict = self.add(Object { fields: arguments.named, ..Object::new(Kind::Dict(None), place) });
            self.set(frame.scope, &rest.name, Value::Object(dict).at(place));
        }
    }
}
