//! `${VAR}` and `${VAR:-default}` in model and server settings.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// A part of a setting.
#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Literal(&'a str),
    Variable { name: &'a str, default: Option<&'a str> },
}

/// Splits a setting into literal text and variables. `$${` is a literal `${`.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        let Some((inside, tail)) = after.split_once('}') else { break };
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        if let Some(before) = before.strip_suffix('$') {
            pieces.extend([Piece::Literal(before), Piece::Literal("${")]);
            rest = after;
        } else {
            // Editors write `${env:NAME}` for the same thing.
            let name = name.strip_prefix("env:").unwrap_or(name);
            pieces.extend([Piece::Literal(before), Piece::Variable { name, default }]);
            rest = tail;
        }
    }
    pieces.push(Piece::Literal(rest));
    pieces.retain(|piece| *piece != Piece::Literal(""));
    pieces
}

/// The setting that stands for `text` itself.
pub fn literal(text: &str) -> String {
    // A `${` that nothing closes is text already.
    let (closed, rest) = text.split_at(text.rfind('}').unwrap_or_default());
    closed.replace("${", "$${") + rest
}

/// The process's environment, laid over a project's `.env`. The process's own is never changed.
#[derive(Clone, Default)]
pub struct Environment {
    dotenv: Arc<BTreeMap<String, String>>,
    /// Those of one run, which are laid over both.
    own: Arc<BTreeMap<String, String>>,
}

impl Environment {
    pub fn with_dotenv(dotenv: BTreeMap<String, String>) -> Self {
        Self { dotenv: Arc::new(dotenv), own: Arc::default() }
    }

    pub fn overlaid(&self, own: BTreeMap<String, String>) -> Self {
        Self { dotenv: self.dotenv.clone(), own: Arc::new(own) }
    }

    /// With the `.env` of `outer` beneath its own.
    pub fn within(&self, outer: &Self) -> Self {
        Self::with_dotenv(BTreeMap::clone(&outer.dotenv).into_iter().chain(BTreeMap::clone(&self.dotenv)).collect())
    }

    /// The value of a variable, which may be empty.
    pub fn raw(&self, name: &str) -> Option<String> {
        self.own.get(name).cloned().or_else(|| std::env::var(name).ok()).or_else(|| self.dotenv.get(name).cloned())
    }

    /// The value of a variable, unless it is blank.
    pub fn get(&self, name: &str) -> Option<String> {
        self.raw(name).filter(|value| !value.trim().is_empty())
    }

    /// The first of `names` that is set, with its value.
    pub fn first<'a>(&self, names: &[&'a str]) -> Option<(&'a str, String)> {
        names.iter().find_map(|name| Some((*name, self.get(name)?)))
    }

    /// The variables of `.env` to which the real environment gives other values.
    pub fn overridden(&self) -> impl Iterator<Item = &str> {
        self.dotenv.iter().filter(|(name, value)| self.raw(name).as_ref() != Some(value)).map(|(name, _)| name.as_str())
    }

    /// Every variable of the project's `.env`, with the value that is in force.
    pub fn dotenv(&self) -> impl Iterator<Item = (&str, String)> {
        self.dotenv.keys().filter_map(|name| Some((name.as_str(), self.raw(name)?)))
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.dotenv.keys()).finish()
    }
}
