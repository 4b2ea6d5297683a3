//! Follows Python as far as its values can be known. It writes nothing, and calls nothing outside the project.
//!
//! A branch or a loop that cannot be decided is followed *in doubt*: whatever it would change becomes unknown.

mod calls;
mod environment;
mod expressions;
mod imports;
mod library;
mod objects;
mod statements;
mod strings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crewcore::base::problem::{Located, Place, Problem};
use crewcore::base::vars::Environment;

pub(crate) use calls::Arguments;
pub(crate) use environment::WHOLE_ENVIRONMENT;
pub(crate) use strings::cleandoc;

use crate::value::{Doubt, Id, Item, Kind, Object, Value};

/// Steps of work, where making an item or 100 bytes of text is one too. Real projects take a few thousand.
const MAX_STEPS: usize = 2_000_000;
const BYTES_PER_STEP: usize = 100;
/// Expressions and statements within one another, through all calls and imports.
const MAX_DEPTH: usize = 2000;

pub(crate) struct Interpreter<'a> {
    objects: Vec<Object>,
    /// The folders in which an absolute import is looked for.
    roots: Vec<PathBuf>,
    modules: BTreeMap<PathBuf, Id>,
    environment: &'a Environment,
    /// What the project has put into `os.environ`.
    variables: BTreeMap<String, Value>,
    /// Why the code in hand may not run, and the first object that it made itself.
    doubt: Option<(Doubt, Id)>,
    /// The functions that have been entered and not left.
    calls: Vec<Id>,
    /// What each memoized function returned.
    memos: BTreeMap<Id, Value>,
    /// How many `try` blocks the code in hand is in.
    tries: usize,
    depth: usize,
    steps: usize,
    /// The settings that were changed on something unknown, which may be an agent, a task or the crew.
    pub untraced_changes: Vec<Located<String>>,
    pub problems: Vec<Problem>,
}

impl<'a> Interpreter<'a> {
    pub fn new(dir: &Path, file: &Path, environment: &'a Environment) -> Self {
        Self {
            objects: Vec::new(),
            roots: imports::roots(dir, file),
            modules: BTreeMap::new(),
            environment,
            variables: BTreeMap::new(),
            doubt: None,
            calls: Vec::new(),
            memos: BTreeMap::new(),
            tries: 0,
            depth: 0,
            steps: 0,
            untraced_changes: Vec::new(),
            problems: Vec::new(),
        }
    }

    pub fn object(&self, id: Id) -> &Object {
        &self.objects[id]
    }

    pub fn object_of(&self, value: &Value) -> Option<&Object> {
        Some(self.object(value.id()?))
    }

    pub fn add(&mut self, object: Object) -> Id {
        self.steps += object.items.len() + object.fields.len();
        self.objects.push(object);
        self.objects.len() - 1
    }

    pub fn list(&mut self, items: Vec<Item>, place: &Place) -> Value {
        Value::Object(self.add(Object { items, ..Object::new(Kind::List, place) }))
    }

    /// Whether the work so far has been too much for any of it to be trusted.
    pub fn has_given_up(&self) -> bool {
        self.steps > MAX_STEPS
    }

    /// Counts work that is about to be done. False if it is past the limit.
    pub fn afford(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_add(steps).min(2 * MAX_STEPS);
        !self.has_given_up()
    }

    fn afford_text(&mut self, bytes: usize) -> bool {
        self.afford(bytes / BYTES_PER_STEP)
    }

    /// Takes one step, one level further in. `None` past the limits.
    pub fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if !self.afford(if self.depth < MAX_DEPTH { 1 } else { usize::MAX }) {
            return None;
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        Some(outcome)
    }

    fn in_doubt<T>(&mut self, why: &Doubt, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.doubt.replace((why.clone(), self.objects.len()));
        let outcome = work(self);
        self.doubt = outer;
        outcome
    }

    /// Why a change that the code in hand makes to this object may not happen.
    fn doubt_about(&self, id: Id) -> Option<Doubt> {
        self.doubt.as_ref().filter(|(_, first)| id < *first).map(|(why, _)| Rc::clone(why))
    }

    /// Sets a variable, an attribute or a dict's entry.
    pub fn set(&mut self, id: Id, name: &str, item: Item) {
        let item = self.doubt_about(id).map_or(item.clone(), |why| Value::Unknown(why).at(&item.place));
        self.objects[id].fields.insert(name.to_owned(), item);
    }

    fn push(&mut self, id: Id, item: Item) {
        let item = self.doubt_about(id).map_or(item.clone(), |why| Value::Unknown(why).at(&item.place));
        self.objects[id].items.push(item);
    }

    /// Notes that `value` may have been changed in any way.
    fn spoil(&mut self, value: &Value, why: &Doubt) {
        if let Some(id) =
            value.id().filter(|id| matches!(self.objects[*id].kind, Kind::List | Kind::Dict(_) | Kind::Call(_)))
        {
            self.objects[id].doubt.get_or_insert_with(|| why.clone());
        }
    }
}
