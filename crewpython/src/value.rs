//! What an expression can come to.

use std::rc::Rc;

use crewcore::base::problem::{Located, Place};
use indexmap::IndexMap;
use ruff_python_ast::{Expr, StmtFunctionDef};
use serde_json::Value as Json;

use crate::source::Source;

/// An index into the interpreter's objects. Those that were made later have higher ones.
pub(crate) type Id = usize;

/// A value, and where it was written.
pub(crate) type Item = Located<Value>;

/// Why something cannot be known, and where.
pub(crate) type Doubt = Rc<Located<String>>;

#[derive(Clone)]
pub(crate) enum Value {
    None,
    Scalar(Rc<Scalar>),
    /// A dotted name from outside the project, such as `crewai.Agent` or `len`.
    External(Rc<str>),
    Object(Id),
    /// A function of the project's, and the instance or class that it was taken from.
    Method(Id, Id),
    Unknown(Doubt),
}

/// A string, a number or a truth value.
#[derive(Clone, Default)]
pub(crate) struct Scalar {
    /// As Python would print it.
    pub text: String,
    /// Unset for a string.
    pub typed: Option<Json>,
    /// How a setting says it, with `${VARIABLE}` for each part that is from the environment.
    pub template: Option<String>,
}

/// Anything that has an identity, or can be changed.
#[derive(Clone)]
pub(crate) struct Object {
    pub kind: Kind,
    pub place: Place,
    /// A list's items, a call's positional arguments, a class's bases or a generic type's parameters.
    pub items: Vec<Item>,
    /// A dict's entries, a call's keyword arguments, a scope's variables or an object's attributes.
    pub fields: IndexMap<String, Item>,
    /// The decorators of a function or a class.
    pub decorators: Vec<Rc<str>>,
    /// The names that a scope declares `global`, and those that it declares `nonlocal`.
    pub globals: Vec<String>,
    pub nonlocals: Vec<String>,
    /// Set once it may have been changed in a way that cannot be known.
    pub doubt: Option<Doubt>,
}

#[derive(Clone)]
pub(crate) enum Kind {
    /// Also a tuple or a set.
    List,
    /// With its key, if it is an entry of a YAML file.
    Dict(Option<String>),
    Module,
    /// A function's variables, within those of this scope.
    Scope(Id),
    Function(Rc<Function>),
    Class(Rc<Class>),
    Instance(Id),
    /// What an external name returned, such as `Agent(…)`.
    Call(Rc<str>),
    /// A type such as `list[str]`.
    Generic(Rc<str>),
}

/// Where code is: its file, and the scope whose variables it sees.
#[derive(Clone)]
pub(crate) struct Frame {
    pub source: Rc<Source>,
    pub scope: Id,
}

pub(crate) struct Function {
    pub definition: StmtFunctionDef,
    pub frame: Frame,
}

pub(crate) struct Class {
    pub name: String,
    pub docstring: Option<String>,
    /// They are evaluated only when a schema is wanted, by when the classes that they name exist.
    pub annotations: Vec<(String, Expr)>,
    pub frame: Frame,
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Scalar(Rc::new(Scalar { text: text.into(), ..Scalar::default() }))
    }

    pub fn flag(is_true: bool) -> Self {
        let text = if is_true { "True" } else { "False" }.to_owned();
        Self::Scalar(Rc::new(Scalar { text, typed: Some(is_true.into()), template: None }))
    }

    pub fn number(number: impl Into<Json>) -> Self {
        let number = number.into();
        Self::Scalar(Rc::new(Scalar { text: number.to_string(), typed: Some(number), template: None }))
    }

    pub fn unknown(reason: impl Into<String>, place: &Place) -> Self {
        Self::Unknown(Rc::new(Located { value: reason.into(), place: place.clone() }))
    }

    pub fn at(self, place: &Place) -> Item {
        Located { value: self, place: place.clone() }
    }

    pub fn scalar(&self) -> Option<&Scalar> {
        if let Self::Scalar(scalar) = self { Some(scalar) } else { None }
    }

    pub fn string(&self) -> Option<&str> {
        self.scalar().filter(|scalar| scalar.typed.is_none()).map(|scalar| scalar.text.as_str())
    }

    pub fn integer(&self) -> Option<i64> {
        self.scalar()?.typed.as_ref()?.as_i64()
    }

    pub fn id(&self) -> Option<Id> {
        if let Self::Object(id) = self { Some(*id) } else { None }
    }
}

impl Scalar {
    /// As the value of a setting in which `${VARIABLE}` is expanded.
    pub fn as_setting(&self) -> String {
        self.template.clone().unwrap_or_else(|| self.text.replace("${", "$${"))
    }

    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Self> + Clone) -> Value {
        let has_template = parts.clone().into_iter().any(|part| part.template.is_some());
        let template = has_template.then(|| parts.clone().into_iter().map(Self::as_setting).collect());
        let text = parts.into_iter().map(|part| part.text.as_str()).collect();
        Value::Scalar(Rc::new(Self { text, typed: None, template }))
    }
}

impl Object {
    pub fn new(kind: Kind, place: &Place) -> Self {
        Self {
            kind,
            place: place.clone(),
            items: Vec::new(),
            fields: IndexMap::new(),
            decorators: Vec::new(),
            globals: Vec::new(),
            nonlocals: Vec::new(),
            doubt: None,
        }
    }

    /// Whether one of its decorators is called `name`, in whatever module.
    pub fn is_marked(&self, name: &str) -> bool {
        self.decorators.iter().any(|decorator| last_part(decorator) == name)
    }

    /// The class or function of CrewAI's that returned it.
    pub fn made_by_crewai(&self) -> Option<&str> {
        if let Kind::Call(name) = &self.kind { of_crewai(name) } else { None }
    }
}

pub(crate) fn last_part(dotted: &str) -> &str {
    dotted.rsplit('.').next().unwrap_or_default()
}

/// The last part of a name that is from one of CrewAI's packages. One that came by `import *` has no other part.
pub(crate) fn of_crewai(dotted: &str) -> Option<&str> {
    (dotted.starts_with("crewai") || !dotted.contains('.')).then(|| last_part(dotted))
}
