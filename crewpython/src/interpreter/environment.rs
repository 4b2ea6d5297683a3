//! `os.environ`. A value from it keeps its variable's name, so that a key is never copied into the crew.

use std::rc::Rc;

use crewcore::base::problem::Place;

use super::{Arguments, Interpreter};
use crate::value::{Item, Scalar, Value};

/// Parts of the names by which CrewAI would choose a model, or reach one.
const OF_MODELS: [&str; 4] = ["MODEL", "API_BASE", "BASE_URL", "API_KEY"];

/// Why a dict that was made from `os.environ` is not known.
pub(crate) const WHOLE_ENVIRONMENT: &str = "it holds the whole environment";

fn from_variable(name: &str, text: String) -> Value {
    Value::Scalar(Rc::new(Scalar { text, typed: None, template: Some(format!("${{{name}}}")) }))
}

impl Interpreter<'_> {
    pub fn get_variable(&self, name: &str) -> Value {
        let of_process = || self.environment.raw(name).map_or(Value::None, |text| from_variable(name, text));
        self.variables.get(name).cloned().unwrap_or_else(of_process)
    }

    /// One that is not set is still named, so that whatever uses it can say so.
    pub(super) fn required_variable(&self, name: &str) -> Value {
        match self.get_variable(name) {
            Value::None => from_variable(name, String::new()),
            value => value,
        }
    }

    /// Warns of a `load_dotenv` that would give other values than crewkit's own reading of `.env`.
    pub(super) fn check_dotenv(&mut self, arguments: &Arguments, place: &Place) {
        let path = arguments.positional.first().or(arguments.named.get("dotenv_path")).and_then(|path| path.string());
        if let Some(path) = path.filter(|path| !std::path::Path::new(path).ends_with(".env")) {
            let fault = format!("{path} is not read; crewkit's models and built-in tools see only the project's .env");
            self.problems.push(place.warning(fault, "move its variables there"));
        }
        if arguments.named.get("override").is_some_and(|flag| self.truth(flag) == Some(true)) {
            let overridden = self.environment.overridden().map(|name| {
                let fault =
                    format!("`override=True` has no effect, so {name} is the environment's and not that of .env");
                place.warning(fault, format!("unset {name} in the environment"))
            });
            self.problems.extend(overridden);
        }
    }

    pub(super) fn set_variable(&mut self, name: &str, item: Item) {
        let is_as_it_was = matches!(item.value, Value::None)
            || item.scalar().is_some_and(|new| {
                self.environment.raw(name).as_ref() == Some(&new.text) || new.template == Some(format!("${{{name}}}"))
            });
        if !is_as_it_was && OF_MODELS.iter().any(|part| name.contains(part)) {
            let fault = format!("{name} is set in Python, where crewkit's models and built-in tools do not see it");
            self.problems.push(item.place.warning(fault, "set it in .env"));
        }
        let value = self.doubt.as_ref().map_or(item.value, |(why, _)| Value::Unknown(why.clone()));
        self.variables.insert(name.to_owned(), value);
    }
}
