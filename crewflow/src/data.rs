//! The values that a flow's expressions see. They are shared, so a visit takes its snapshot without copying any.

use std::sync::{Arc, OnceLock};

use cel::common::value::Val;
use crewcore::base::json::{MAX_DEPTH, is_too_deep};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::expression::convert;
use crate::limits::MAX_VALUE_BYTES;

/// A value, with its form for CEL once an expression has needed that.
pub struct Datum {
    pub json: Arc<Value>,
    pub bytes: usize,
    cel: OnceLock<Box<dyn Val>>,
}

impl Datum {
    pub fn new(json: Value) -> Arc<Self> {
        Self::shared(Arc::new(json))
    }

    pub fn shared(json: Arc<Value>) -> Arc<Self> {
        Arc::new(Self { bytes: size_of(&json), json, cel: OnceLock::new() })
    }

    pub fn within_limits(json: Value, what: &str) -> Result<Arc<Self>, String> {
        Ok(Arc::new(Self { bytes: Self::measure(&json, what)?, json: Arc::new(json), cel: OnceLock::new() }))
    }

    /// Its size. It refuses what could not be stored and read again, which `what` names for the message.
    pub fn measure(json: &Value, what: &str) -> Result<usize, String> {
        if is_too_deep(json) {
            return Err(format!("{what} nests more than {MAX_DEPTH} levels deep\n  fix: flatten it"));
        }
        let bytes = size_of(json);
        check_size(bytes, what).map(|()| bytes)
    }

    pub fn cel(&self) -> &dyn Val {
        &**self.cel.get_or_init(|| convert::to_cel(&self.json))
    }
}

pub fn check_size(bytes: usize, what: &str) -> Result<(), String> {
    match bytes > MAX_VALUE_BYTES {
        true => Err(format!(
            "{what} is larger than the limit of {} MiB\n  fix: pass large data by reference, such as a file's name",
            MAX_VALUE_BYTES >> 20
        )),
        false => Ok(()),
    }
}

/// About its length as JSON.
pub fn size_of(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 3,
        Value::Array(items) => items.iter().map(size_of).sum::<usize>() + 3,
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() + 3 + size_of(field)).sum::<usize>() + 3,
        _ => 6,
    }
}

/// Values by name. A change copies the table only while a snapshot of it is in use.
#[derive(Clone, Default)]
pub struct Table(Arc<Entries>);

#[derive(Default)]
struct Entries {
    by_name: IndexMap<String, Arc<Datum>>,
    bytes: usize,
    cel: OnceLock<Box<dyn Val>>,
}

impl Clone for Entries {
    fn clone(&self) -> Self {
        Self { by_name: self.by_name.clone(), bytes: self.bytes, cel: OnceLock::new() }
    }
}

impl Table {
    pub fn get(&self, name: &str) -> Option<&Arc<Datum>> {
        self.0.by_name.get(name)
    }

    pub fn insert(&mut self, name: &str, value: Arc<Datum>) {
        let entries = Arc::make_mut(&mut self.0);
        entries.cel.take();
        entries.bytes += value.bytes;
        if let Some(old) = entries.by_name.insert(name.to_owned(), value) {
            entries.bytes -= old.bytes;
        }
    }

    pub fn extend(&mut self, fields: Map<String, Value>) {
        fields.into_iter().for_each(|(name, value)| self.insert(&name, Datum::new(value)));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Arc<Datum>)> {
        self.0.by_name.iter()
    }

    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    pub fn to_json(&self) -> Map<String, Value> {
        self.iter().map(|(name, value)| (name.clone(), Value::clone(&value.json))).collect()
    }

    pub fn shared(&self) -> IndexMap<String, Arc<Value>> {
        self.iter().map(|(name, value)| (name.clone(), value.json.clone())).collect()
    }

    pub fn cel(&self) -> &dyn Val {
        &**self.0.cel.get_or_init(|| self.to_cel())
    }

    pub fn to_cel(&self) -> Box<dyn Val> {
        convert::map_to_cel(self.iter().map(|(name, value)| (name, &*value.json)))
    }
}

/// All that an expression can see.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub state: Table,
    /// Each method's latest output.
    pub outputs: Table,
    pub item: Option<Arc<Datum>>,
    /// The outputs that only this visit sees yet: those of an item's steps so far, or for `set` its own.
    pub steps: Table,
    /// When the run began, in RFC 3339.
    pub now: Option<Arc<Datum>>,
}

impl Snapshot {
    /// A step hides a method of the same name.
    pub fn output(&self, name: &str) -> Option<&Arc<Datum>> {
        self.steps.get(name).or_else(|| self.outputs.get(name))
    }

    pub fn all_outputs(&self) -> Table {
        let mut all = self.outputs.clone();
        self.steps.iter().for_each(|(name, output)| all.insert(name, output.clone()));
        all
    }
}
