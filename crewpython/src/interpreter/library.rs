//! The functions of Python's library whose results can be known.

use std::path::{Path, PathBuf};

use crewcore::base::problem::Place;

use super::strings::{cleandoc, dedent};
use super::{Arguments, Interpreter};
use crate::value::{Item, Kind, Object, Scalar, Value, last_part};

const MAX_RANGE: usize = 1000;

impl Interpreter<'_> {
    pub(super) fn call_library(&mut self, name: &str, arguments: &Arguments, place: &Place) -> Option<Value> {
        let positional = arguments.positional.as_slice();
        let text = || positional.first()?.string();
        self.afford_text(positional.iter().filter_map(|item| item.string()).map(str::len).sum()).then_some(())?;
        if last_part(name) == "load_dotenv" {
            self.check_dotenv(arguments, place);
            return None;
        }
        let known_keywords: &[_] = match name {
            "os.getenv" | "os.environ.get" | "getenv" => &["default"],
            "enumerate" => &["start"],
            _ => &[],
        };
        let takes_any = ["dict", "os.environ.update"].contains(&name);
        (takes_any || arguments.named.keys().all(|keyword| known_keywords.contains(&keyword.as_str()))).then_some(())?;
        Some(match (name, positional) {
            ("os.environ.copy", []) => {
                self.call_library("dict", &Arguments::of(Value::External("os.environ".into()).at(place)), place)?
            }
            ("os.environ.update", _) => {
                let changes = self.call_library("dict", arguments, place)?;
                let changes = self.object_of(&changes).filter(|changes| changes.doubt.is_none())?.fields.clone();
                changes.into_iter().for_each(|(name, item)| self.set_variable(&name, item));
                Value::None
            }
            ("os.getenv" | "os.environ.get" | "getenv", [_, default @ ..]) => match self.get_variable(text()?) {
                Value::None => {
                    default.first().or(arguments.named.get("default")).map_or(Value::None, |item| item.value.clone())
                }
                value => value,
            },
            ("os.environ.setdefault", [_, value]) => {
                if matches!(self.get_variable(text()?), Value::None) {
                    self.set_variable(text()?, value.clone());
                }
                self.get_variable(text()?)
            }
            ("textwrap.dedent" | "dedent", [_]) => self.rewrite(positional[0].scalar()?, dedent),
            ("inspect.cleandoc", [_]) => self.rewrite(positional[0].scalar()?, cleandoc),
            ("pathlib.Path" | "os.path.join", [_, ..]) => {
                let parts = positional.iter().map(|part| part.string());
                Value::text(parts.collect::<Option<PathBuf>>()?.to_string_lossy())
            }
            ("os.path.dirname", [_]) => Value::text(Path::new(text()?).parent()?.to_string_lossy()),
            ("os.path.abspath" | "os.path.realpath", [path]) if Path::new(text()?).is_absolute() => path.value.clone(),
            ("str", [value]) => Scalar::joined([value.scalar()?]),
            ("int", [value]) => Value::number(value.scalar()?.text.trim().parse::<i64>().ok()?),
            ("float", [value]) => {
                Value::number(serde_json::Number::from_f64(value.scalar()?.text.trim().parse().ok()?)?)
            }
            ("bool", [value]) => Value::flag(self.truth(value)?),
            ("len", [value]) => Value::number(self.known_length(value)?),
            ("typing.cast", [_, value]) => value.value.clone(),
            ("list" | "tuple", [] | [_]) => {
                let list = self.add(Object::new(Kind::List, place));
                positional.iter().for_each(|items| self.extend(list, items));
                Value::Object(list)
            }
            ("dict", [] | [_]) if arguments.doubt.is_none() => {
                let dict = self.add(Object::new(Kind::Dict(None), place));
                self.call_on_container(dict, "update", arguments, place);
                Value::Object(dict)
            }
            ("range", [_] | [_, _]) => self.range(positional, place)?,
            ("enumerate", [items, start @ ..]) => {
                let start = start.first().or(arguments.named.get("start")).map_or(Some(0), |start| start.integer())?;
                let items = self.items_of(items)?;
                let numbers = (start..i64::MAX).take(items.len()).map(|number| Value::number(number).at(place));
                self.zip(&[numbers.collect(), items], place)
            }
            ("zip", lists) => {
                let lists: Option<Vec<_>> = lists.iter().map(|list| self.items_of(list)).collect();
                self.zip(&lists?, place)
            }
            ("getattr", [owner, name, ..]) => self.attribute(owner, name.string()?, place),
            ("crewai.get_mcp_tools", names) => {
                let tools = Object {
                    items: names.to_vec(),
                    doubt: arguments.doubt.clone(),
                    ..Object::new(Kind::Call(name.into()), place)
                };
                let tools = Value::Object(self.add(tools));
                self.list(vec![tools.at(place)], place)
            }
            _ => return None,
        })
    }

    fn zip(&mut self, lists: &[Vec<Item>], place: &Place) -> Value {
        let length = lists.iter().map(Vec::len).min().unwrap_or(0);
        let tuple = |index: usize| self.list(lists.iter().map(|list| list[index].clone()).collect(), place).at(place);
        let tuples = (0..length).map(tuple).collect();
        self.list(tuples, place)
    }

    fn range(&mut self, bounds: &[Item], place: &Place) -> Option<Value> {
        let (end, start) = bounds.split_last()?;
        let numbers = start.first().map_or(Some(0), |start| start.integer())?..end.integer()?;
        // A long one is a computation, and no list of agents or tasks.
        (numbers.size_hint().0 <= MAX_RANGE).then_some(())?;
        Some(self.list(numbers.map(|number| Value::number(number).at(place)).collect(), place))
    }
}
