//! A request's body. Most of it repeats the request before, so the parts that do are kept as they were written.

use std::collections::BTreeMap;

use bytes::Bytes;
use crewcore::base::json;
use crewcore::values::tools::ToolDefinition;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::adjustment::{Adjustment, Adjustments};
use crate::draft::Draft;
use crate::wire::{Transcript, Wire};

#[derive(Default)]
pub(crate) struct BodyWriter {
    /// What was kept holds only for these.
    adjustments: Adjustments,
    declared: Option<(Vec<ToolDefinition>, Box<RawValue>)>,
    transcript: Transcript,
}

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    fields: &'a Map<String, Value>,
    #[serde(flatten)]
    conversation: BTreeMap<&'static str, &'a [Box<RawValue>]>,
    #[serde(flatten)]
    tools: BTreeMap<&'static str, &'a RawValue>,
}

impl BodyWriter {
    /// The body, and the names of its fields.
    pub fn write<W: Wire>(&mut self, draft: &Draft<'_>) -> (Bytes, Vec<String>) {
        if self.adjustments != draft.adjustments {
            *self = Self { adjustments: draft.adjustments.clone(), ..Self::default() };
        }
        self.declare::<W>(draft.tools());
        let mut tools = self.declared.as_ref().map(|(_, written)| &**written);
        let mut fields = if let Value::Object(fields) = W::fields(draft) { fields } else { Map::new() };
        for adjustment in &draft.adjustments {
            if let Adjustment::Without(field) = adjustment {
                fields.shift_remove(*field);
            }
        }
        let extra = &draft.settings.extra_body;
        if extra.contains_key(W::TOOLS) && tools.take().is_some() {
            fields.insert(W::TOOLS.to_owned(), W::declare(draft.tools()));
        }
        merge(&mut fields, extra);
        let body = Body {
            fields: &fields,
            conversation: W::conversation(draft, &mut self.transcript).into_iter().collect(),
            tools: tools.map(|tools| (W::TOOLS, tools)).into_iter().collect(),
        };
        let mut written = Vec::with_capacity(draft.request.messages.iter().map(|it| it.text().len() + 256).sum());
        let _ = serde_json::to_writer(&mut written, &body);
        (json::bytes_with_plain_integers(written).into(), fields.keys().cloned().collect())
    }

    fn declare<W: Wire>(&mut self, tools: &[ToolDefinition]) {
        if self.declared.as_ref().map_or(&[][..], |(known, _)| known) != tools {
            let written = to_raw_value(&W::declare(tools)).ok().filter(|_| !tools.is_empty());
            self.declared = written.map(|written| (tools.to_vec(), written));
        }
    }

    pub fn end_conversation(&mut self) {
        self.transcript = Transcript::default();
    }
}

/// As a JSON merge patch, except that a list of tools is added to ours.
fn merge(fields: &mut Map<String, Value>, extra: &Map<String, Value>) {
    for (name, value) in extra {
        match (fields.get_mut(name), value) {
            (_, Value::Null) => drop(fields.shift_remove(name)),
            (Some(Value::Object(ours)), Value::Object(theirs)) => merge(ours, theirs),
            (Some(Value::Array(ours)), Value::Array(theirs)) if name == "tools" => ours.extend_from_slice(theirs),
            _ => drop(fields.insert(name.clone(), value.clone())),
        }
    }
}
