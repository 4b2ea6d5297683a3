//! Reading a map key by key, so that no key is ever silently ignored.

use super::node::{Node, Shape};
use super::replacements;
use super::values::{FromNode, flag};
use crate::base::problem::{Located, Place, Problem, ProblemKind, with_kind};
use crate::base::text::{likely, suggest};
use crate::base::typos::is_misspelling;

/// The keys whose misspelling would switch a guard off.
#[rustfmt::skip]
const GUARDS: &[&str] = &[
    "allowed_tool_names", "blocked_tool_names", "cite_sources", "disabled", "disabledTools", "guardrail", "guardrails",
    "human_input", "on_reject", "read_only", "require_approval", "require_tool_use", "review", "roles", "secrets",
    "tool_filter", "when",
];

pub struct Fields<'a> {
    /// What the map describes, for messages: "an agent".
    what: &'static str,
    place: &'a Place,
    entries: &'a [(Located<String>, Node)],
    known: Vec<&'static str>,
    pub problems: &'a mut Vec<Problem>,
}

impl<'a> Fields<'a> {
    pub fn of(what: &'static str, key: &str, node: &'a Node, problems: &'a mut Vec<Problem>) -> Option<Self> {
        let entries = entries(key, node, problems)?;
        Some(Self { what, place: &node.place, entries, known: Vec::new(), problems })
    }

    /// The node under `key`, even if it is empty.
    pub fn node(&mut self, key: &'static str) -> Option<&'a Node> {
        if !self.known.contains(&key) {
            self.known.push(key);
        }
        self.entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, node)| node)
    }

    /// The value under `key`. An empty one counts as absent.
    pub fn optional<T: FromNode>(&mut self, key: &'static str) -> Option<T> {
        let node = self.node(key).filter(|node| !matches!(node.shape, Shape::Null))?;
        if replacements::is_python(key, node, self.problems) { None } else { T::from_node(key, node, self.problems) }
    }

    pub fn or_default<T: FromNode + Default>(&mut self, key: &'static str) -> T {
        self.optional(key).unwrap_or_default()
    }

    /// The value under `key` or under its other spelling.
    pub fn either<T: FromNode>(&mut self, key: &'static str, alias: &'static str) -> Option<T> {
        self.one_of(&[key, alias])
    }

    pub fn one_of<T: FromNode>(&mut self, spellings: &[&'static str]) -> Option<T> {
        let given: Vec<_> = spellings.iter().filter_map(|key| Some((key, self.optional(key)?))).collect();
        if let [(key, _), (alias, _), ..] = given.as_slice() {
            let fault = format!("`{key}` and `{alias}` are two names for one setting");
            self.problems.push(with_kind(self.place.error(fault, format!("remove `{alias}`")), ProblemKind::StrayKey));
        }
        given.into_iter().next().map(|(_, value)| value)
    }

    /// Names or globs, where true stands for all and false for none.
    pub fn names_or_all(&mut self, key: &'static str) -> Vec<String> {
        let names: Vec<String> = self.or_default(key);
        match if let [only] = names.as_slice() { flag(only) } else { None } {
            Some(is_all) => Vec::from_iter(is_all.then(|| "*".to_owned())),
            None => names,
        }
    }

    /// Text that must be there, though it may be empty.
    pub fn required(&mut self, key: &'static str) -> Located<String> {
        if self.node(key).is_none() {
            self.problems.push(self.place.error(format!("{} needs `{key}`", self.what), format!("add `{key}: …`")));
        }
        self.or_default(key)
    }

    /// Warns that `key`, if present, is known but not (or not fully) acted on.
    pub fn warn_of(&mut self, key: &'static str, effect: &str, fix: &str) {
        self.known.push(key);
        if let Some((name, _)) = self.entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
            self.problems.push(name.place.warning(format!("`{key}` {effect}"), fix));
        }
    }

    /// Of keys that are repeated, in whatever case, only the first is read.
    fn unread(&self) -> Vec<&'a Located<String>> {
        let names = || self.entries.iter().map(|(name, _)| name);
        let read: Vec<_> =
            self.known.iter().filter_map(|key| names().find(|name| name.eq_ignore_ascii_case(key))).collect();
        names().filter(|name| !read.iter().any(|read| std::ptr::eq(*read, *name))).collect()
    }

    /// For another program's file, whose other keys are that program's business unless they misspell a guard.
    pub fn warn_of_the_rest(self) {
        for name in self.unread() {
            let fault = format!("`{}` has no effect here", name.value);
            let meant_guard = GUARDS.iter().find(|guard| self.known.contains(guard) && is_misspelling(name, guard));
            self.problems.push(match meant_guard {
                Some(guard) => name.place.error(fault, format!("did you mean `{guard}`?")),
                None => name.place.warning(fault, "leave it if another program reads this file"),
            });
        }
    }

    /// Warns of each key that was not asked for.
    pub fn finish_leniently(self) {
        for name in self.unread() {
            let fix = suggest(name, self.known.iter().copied(), "remove it");
            self.problems.push(name.place.warning(format!("`{}` has no effect on {}", name.value, self.what), fix));
        }
    }

    /// Reports the keys that were not asked for: a warning for those in `unsupported`, else an error.
    pub fn finish(mut self, unsupported: &[&'static str]) {
        let supported = self.known.len();
        for key in unsupported {
            let code = self.node(key).filter(|_| key.contains("callback")).map(Node::items).unwrap_or_default();
            if code.is_empty() || !code.iter().all(|item| replacements::is_python(key, item, self.problems)) {
                self.warn_of(key, "is not supported and has no effect", replacements::of_key(key));
            }
        }
        for name in self.unread() {
            let (fault, fix) = match likely(name, self.known.iter().copied()) {
                Some(key) if key.eq_ignore_ascii_case(name) => {
                    (format!("`{key}` is set twice"), "remove one".to_owned())
                }
                likely => {
                    let choices = &self.known[..if likely.is_some() { self.known.len() } else { supported }];
                    let fix = suggest(name, choices.iter().copied(), "remove it");
                    (format!("`{}` is not a key of {}", name.value, self.what), fix)
                }
            };
            let problem = name.place.error(fault, fix);
            let is_a_guard = GUARDS.iter().any(|guard| self.known.contains(guard) && is_misspelling(name, guard));
            self.problems.push(if is_a_guard { problem } else { with_kind(problem, ProblemKind::StrayKey) });
        }
    }
}

/// The entries of a map. An empty value is an empty map.
pub fn entries<'a>(key: &str, node: &'a Node, problems: &mut Vec<Problem>) -> Option<&'a [(Located<String>, Node)]> {
    match &node.shape {
        Shape::Map(entries) => Some(entries),
        Shape::Null => Some(&[]),
        _ => {
            let fault = format!("`{key}` must be a map, but is {}", node.kind());
            problems.push(node.place.error(fault, "write indented `name: value` lines, without dashes"));
            None
        }
    }
}
