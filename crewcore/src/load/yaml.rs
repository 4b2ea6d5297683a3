//! YAML text to a [`Node`] tree, within limits.

use std::fmt;

use indexmap::IndexMap;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Budget, DuplicateKeyPolicy, NonFiniteFloatPolicy, Options, Spanned, UserMessageFormatter};

use super::node::{Node, Shape};
use crate::base::problem::{Located, Place, Problem, as_warning, with_fix};

struct Bounds {
    depth: usize,
    /// This and the text are counted after aliases are expanded.
    nodes: usize,
    text_bytes: usize,
}

const OF_SETTINGS: Bounds = Bounds { depth: 32, nodes: 200_000, text_bytes: 16 << 20 };
const OF_DOCUMENTS: Bounds = Bounds { depth: 64, nodes: 5_000_000, text_bytes: 128 << 20 };

/// A file of a crew's settings.
pub fn parse(name: &str, text: &str) -> Result<Node, Problem> {
    parse_within(name, text, &OF_SETTINGS, DuplicateKeyPolicy::Error)
}

/// One of CrewAI's files, in which the last of two equal keys holds, as it does there. That is a warning.
pub fn parse_as_crewai(name: &str, text: &str, warnings: &mut Vec<Problem>) -> Result<Node, Problem> {
    parse(name, text).or_else(|problem| {
        let mut node = parse_within(name, text, &OF_SETTINGS, DuplicateKeyPolicy::LastWins)?;
        keep_last_of_equal_keys(&mut node);
        warnings.push(as_warning(with_fix(problem, "remove one of the two; the last holds, as in CrewAI".to_owned())));
        Ok(node)
    })
}

fn keep_last_of_equal_keys(node: &mut Node) {
    match &mut node.shape {
        Shape::List(items) => items.iter_mut().for_each(keep_last_of_equal_keys),
        Shape::Map(entries) => {
            let by_key: IndexMap<_, _> = entries.drain(..).map(|entry| (entry.0.value.clone(), entry)).collect();
            entries.extend(by_key.into_values());
            entries.iter_mut().for_each(|(_, value)| keep_last_of_equal_keys(value));
        }
        _ => {}
    }
}

/// A document that another program wrote, such as an API's description, in JSON or YAML.
pub fn parse_document(name: &str, text: &str) -> Result<Value, Problem> {
    serde_json::from_str(text)
        .or_else(|_| Ok(parse_within(name, text, &OF_DOCUMENTS, DuplicateKeyPolicy::Error)?.to_schema()))
}

fn parse_within(name: &str, text: &str, bounds: &Bounds, duplicates: DuplicateKeyPolicy) -> Result<Node, Problem> {
    let file = Place::file(name);
    let text = text.trim_start_matches('\u{FEFF}');
    match serde_saphyr::from_str_with_options::<Option<Spanned<Raw>>>(text, options(bounds, duplicates)) {
        Ok(Some(raw)) => Ok(locate(raw, &file, text)),
        Ok(None) => Ok(Node { place: file, shape: Shape::Null }),
        Err(error) => Err(explain(&error, &file, text, bounds)),
    }
}

fn options(bounds: &Bounds, duplicates: DuplicateKeyPolicy) -> Options {
    let mut budget = Budget::default();
    budget.max_depth = bounds.depth;
    budget.max_nodes = bounds.nodes;
    budget.max_total_scalar_bytes = bounds.text_bytes;
    budget.max_events = budget.max_events.max(3 * bounds.nodes);
    // One anchor used by every agent is ordinary; the node count bounds expansion instead.
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = 2 * bounds.nodes;
    options.duplicate_keys = duplicates;
    options.strict_booleans = true;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    // A snippet could show a secret.
    options.with_snippet = false;
    options
}

fn explain(error: &serde_saphyr::Error, file: &Place, text: &str, bounds: &Bounds) -> Problem {
    let line = error.location().map_or(0, |location| location.line());
    let place = file.at_line(line);
    if error.budget_breach().is_some() || error.original_error().budget_breach().is_some() {
        let limits =
            format!("{} levels, {} values and {} MiB of text", bounds.depth, bounds.nodes, bounds.text_bytes >> 20);
        let fault = format!("the YAML is past the limit of {limits}, counted with aliases expanded");
        return place.error(fault, "nest less, or use fewer aliases");
    }
    let reason = error.original_error().render_with_formatter(&UserMessageFormatter);
    let reason = reason.split(" at line ").next().unwrap_or_default();
    let source = text.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default();
    let fix = if source.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if source.starts_with('\u{A0}') || text.contains(":\u{A0}") {
        "use ordinary spaces, not non-breaking ones"
    } else if source.starts_with("```") {
        "remove the ``` lines around it"
    } else if source.contains(": {") || source.contains("${") {
        "if the value is text with braces in it, quote it"
    } else if source.matches(": ").count() > 1 {
        "if the value is text with a colon in it, quote it"
    } else {
        "check the indentation, the quotes and the keys here"
    };
    place.error(format!("this is not valid YAML: {reason}"), fix)
}

fn locate(raw: Spanned<Raw>, file: &Place, source: &str) -> Node {
    let span = raw.defined.span();
    let range = span.byte_offset().zip(span.byte_len()).map(|(at, length)| at as usize..(at + length) as usize);
    let written = range.and_then(|range| source.get(range)).filter(|text| !text.is_empty());
    let shape = match raw.value {
        Raw::Null => Shape::Null,
        Raw::Text(text) => {
            let typed = written.filter(|written| *written == text).and_then(boolean_word).map(Value::from);
            Shape::Scalar { text: text.replace("\r\n", "\n"), typed }
        }
        Raw::Typed(value) => {
            Shape::Scalar { text: written.map_or_else(|| value.to_string(), str::to_owned), typed: Some(value) }
        }
        Raw::List(items) => Shape::List(items.into_iter().map(|item| locate(item, file, source)).collect()),
        Raw::Map(entries) => {
            let entry = |(key, value): (Spanned<Raw>, _)| {
                let key = locate(key, file, source);
                let name = key.text().unwrap_or("null").to_owned();
                (Located { value: name, place: key.place }, locate(value, file, source))
            };
            Shape::Map(entries.into_iter().map(entry).collect())
        }
    };
    Node { place: file.at_line(raw.defined.line()), shape }
}

/// The words that CrewAI reads as booleans when they have no quotes.
pub(super) fn boolean_word(word: &str) -> Option<bool> {
    match word {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

enum Raw {
    Null,
    Text(String),
    Typed(Value),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Raw, E> {
        Ok(Raw::Typed(value.into()))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Raw, E> {
        Ok(Raw::Typed(value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Raw, E> {
        Ok(Raw::Typed(value.into()))
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Raw, E> {
        Ok(Raw::Typed((value as f64).into()))
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Raw, E> {
        Ok(Raw::Typed((value as f64).into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Raw, E> {
        Ok(Raw::Typed(value.into()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}
