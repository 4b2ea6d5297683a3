//! Reading a flow's file into a [`FlowSpec`], with every fault reported and none fatal to the rest.

mod action;
mod classes;
mod conversational;
mod find;
mod method;
mod state;
mod team;

use crewcore::base::problem::{Located, Place, Problem};
use crewcore::load::{Fields, Node, Shape, declare, entries, parse_node};
use crewcore::spec::CrewSpec;

pub use action::tool_reference;
pub use classes::SchemaOfClass;
pub use find::{FlowFile, find, names_a_flow};
pub(crate) use {state::TYPES as STATE_TYPES, team::TASK_KEYS};

use crate::expression::Template;
use crate::spec::FlowSpec;

pub const FORMAT: &str = "crewai.flow/v1";

/// The keys that mean what they mean for a crew.
#[rustfmt::skip]
pub const SHARED_KEYS: [&str; 16] = [
    "name", "description", "llm", "mcp_servers", "mcp_config", "tools", "limits", "max_concurrency", "secrets",
    "not_secret", "knowledge_sources", "knowledge_config", "embedder", "memory", "skills", "stubs",
];

/// The keys of `config` that are not acted on, each with what to use instead.
pub const IDLE_SETTINGS: [(&str, &str); 6] = [
    ("tracing", "follow the events of the run, or export its spans"),
    ("stream", "follow the events of the run"),
    ("memory", "set `memory` at the top of the file, which the flow's agents then share"),
    ("input_provider", "answer at the terminal or with `crew resume`, or give the flow a `Person` in Rust"),
    ("suppress_flow_events", "remove it"),
    ("defer_trace_finalization", "remove it"),
];

/// Reads a flow, and the settings that all its crews share. The problems still need [`crate::check`]'s.
pub fn parse(mut file: Node, schema_of: SchemaOfClass<'_>, problems: &mut Vec<Problem>) -> (CrewSpec, FlowSpec) {
    classes::replace_with_schemas(&mut file, schema_of);
    let mut flow = FlowSpec { place: file.place.clone(), ..FlowSpec::default() };
    let Some(mut fields) = Fields::of("a flow", "flow.yaml", &file, problems) else {
        return (CrewSpec::default(), flow);
    };
    fields.required("name");
    let settings = parse_node(&picked(&mut fields, &SHARED_KEYS, &file.place), fields.problems);
    if let Some(format) = fields.optional::<Located<String>>("schema").filter(|format| format.trim() != FORMAT) {
        let fault = format!("`schema` cannot be `{}`", format.value);
        fields.problems.push(format.place.error(fault, format!("write {FORMAT}")));
    }
    if let Some(state) = given(&mut fields, "state") {
        flow.state = state::read(state, schema_of, fields.problems);
    }
    if let Some(config) = given(&mut fields, "config") {
        read_config(config, &mut flow, fields.problems);
    }
    flow.persist = persistence(&mut fields).or(flow.persist);
    flow.output = given(&mut fields, "output").map(|output| Template::of_node(output, fields.problems));
    if given(&mut fields, "conversational").is_some_and(is_switched_on) {
        flow.conversational = fields.optional("conversational");
    }
    let methods = fields.node("methods").and_then(|methods| entries("methods", methods, fields.problems));
    for (name, node) in methods.unwrap_or_default() {
        let value = method::read(name, node, &mut flow.persist, fields.problems);
        let method = Located { value, place: name.place.clone() };
        declare("method", name.value.clone(), method, &mut flow.methods, fields.problems);
    }
    fields.finish(&[]);
    (settings, flow)
}

fn read_config(node: &Node, flow: &mut FlowSpec, problems: &mut Vec<Problem>) {
    let Some(mut fields) = Fields::of("`config`", "config", node, problems) else { return };
    flow.max_method_calls = fields.optional("max_method_calls");
    flow.persist = given(&mut fields, "checkpoint").filter(|node| is_switched_on(node)).map(|node| node.place.clone());
    warn_of_those_set(&mut fields, &IDLE_SETTINGS);
    fields.finish(&[]);
}

/// Where `persist` asks for a journal, if it does.
fn persistence(fields: &mut Fields<'_>) -> Option<Place> {
    let node = given(fields, "persist")?;
    if node.text().is_some() {
        return fields.or_default::<bool>("persist").then(|| node.place.clone());
    }
    let mut fields = Fields::of("`persist`", "persist", node, fields.problems)?;
    let is_enabled = fields.or_default::<bool>("enabled");
    let idle =
        [("verbose", "follow the events of the run"), ("persistence", "remove it: runs are kept in the journal")];
    warn_of_those_set(&mut fields, &idle);
    fields.finish(&[]);
    is_enabled.then(|| node.place.clone())
}

fn warn_of_those_set(fields: &mut Fields<'_>, keys: &[(&'static str, &str)]) {
    for (key, fix) in keys {
        if given(fields, key).is_some_and(is_switched_on) {
            fields.warn_of(key, "is not supported and has no effect", fix);
        }
    }
}

fn is_switched_on(node: &Node) -> bool {
    node.get("enabled").unwrap_or(node).text().and_then(crewcore::load::flag) != Some(false)
}

/// The node under `key`, unless it is empty.
fn given<'a>(fields: &mut Fields<'a>, key: &'static str) -> Option<&'a Node> {
    fields.node(key).filter(|node| !matches!(node.shape, Shape::Null))
}

/// As [`given`], for a key that `what` cannot do without.
fn needed<'a>(fields: &mut Fields<'a>, key: &'static str, what: &str, place: &Place) -> Option<&'a Node> {
    let node = given(fields, key);
    if node.is_none() {
        fields.problems.push(place.error(format!("{what} needs `{key}`"), format!("add `{key}: …`")));
    }
    node
}

/// A map of only these keys.
fn picked(fields: &mut Fields<'_>, keys: &[&'static str], place: &Place) -> Node {
    let entries = keys.iter().filter_map(|key| Some(entry(key, given(fields, key)?.clone())));
    Node { place: place.clone(), shape: Shape::Map(entries.collect()) }
}

fn entry(key: &str, node: Node) -> (Located<String>, Node) {
    (Located { value: key.to_owned(), place: node.place.clone() }, node)
}
