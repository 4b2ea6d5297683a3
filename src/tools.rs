use std::ops::Deref;

use crewcore::base::text::{nearest, quoted};
use crewcore::spec::NameLists;

use crate::{Error, Result, Tool};

/// A list of tools that can be searched by name. It derefs to a slice, and [`Agent::tools`](crate::Agent::tools)
/// takes it.
#[derive(Debug, Clone, Default)]
pub struct Tools(pub(crate) Vec<Tool>);

impl Tools {
    /// The tools' names, in order.
    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(Tool::name).collect()
    }

    /// The tool called `name`.
    pub fn named(&self, name: &str) -> Result<&Tool> {
        self.0.iter().find(|tool| tool.name() == name).ok_or_else(|| self.unknown(name))
    }

    /// The tools with these names or globs. One that matches nothing is an error.
    pub fn only(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        match names.iter().find(|name| !self.0.iter().any(|tool| NameLists::matches(name, tool.name()))) {
            Some(name) => Err(self.unknown(name)),
            None => {
                Ok(Self(self.0.iter().filter(|tool| NameLists::any_matches(&names, tool.name())).cloned().collect()))
            }
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let fix = match nearest(name, self.names(), 5).as_slice() {
            [] => "there are no tools at all".to_owned(),
            nearest => format!("the nearest are {}", quoted(nearest)),
        };
        Error::UnknownTool { name: name.to_owned(), fix }
    }
}

impl Deref for Tools {
    type Target = [Tool];

    fn deref(&self) -> &[Tool] {
        &self.0
    }
}

impl IntoIterator for Tools {
    type Item = Tool;
    type IntoIter = std::vec::IntoIter<Tool>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Tools {
    type Item = &'a Tool;
    type IntoIter = std::slice::Iter<'a, Tool>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
