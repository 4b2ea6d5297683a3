//! Where `for_each` finds its list.

use lazy_regex::regex_replace_all;
use serde_json::{Map, Value, json};

use crate::base::embedded_json::json_in;
use crate::base::json::to_text;
use crate::base::text::unfenced;
use crate::values::output::TaskOutput;

const MAX_ITEMS: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub struct ListSource {
    /// The earlier task, or `None` for the inputs.
    pub task: Option<usize>,
    path: Vec<String>,
}

impl ListSource {
    /// `TASK`, `TASK.FIELD…` or `inputs.NAME…`, where the task is one of `earlier`.
    pub(super) fn parse(text: &str, earlier: &[&str]) -> Option<Self> {
        let after = |name: &str| if text == name { Some("") } else { text.strip_prefix(name)?.strip_prefix('.') };
        let of_task = earlier.iter().enumerate().find_map(|(index, name)| Some((Some(index), after(name)?)));
        let (task, path) = of_task.or_else(|| Some((None, text.strip_prefix("inputs.")?)))?;
        Some(Self { task, path: path.split_terminator('.').map(str::to_owned).collect() })
    }

    pub fn input_name(&self) -> Option<&str> {
        self.path.first().filter(|_| self.task.is_none()).map(String::as_str)
    }

    /// The answer that the list is in, without the list. `None` if nothing else is left.
    pub(crate) fn without_list(&self, output: &TaskOutput) -> Option<TaskOutput> {
        let (spelling, mut whole) = json_in(&output.raw).ok()?;
        let rest = match self.path.split_last() {
            Some((key, parents)) => {
                let parent = parents.iter().try_fold(&mut whole, |value, key| value.get_mut(key))?;
                parent.as_object_mut()?.shift_remove(key);
                if whole == json!({}) { String::new() } else { to_text(&whole) }
            }
            None => String::new(),
        };
        let raw = output.raw.replacen(spelling, &rest, 1);
        let has_content = unfenced(&raw).contains(char::is_alphanumeric);
        has_content.then(|| TaskOutput { name: output.name.clone(), raw, ..TaskOutput::default() })
    }

    /// The items in `output`, or in `inputs` if the list is not a task's.
    pub fn items(&self, output: Option<&TaskOutput>, inputs: &Map<String, Value>) -> Result<Vec<Value>, String> {
        let whole = output.map_or_else(|| Some(inputs.clone().into()), TaskOutput::structured);
        let whole = whole.ok_or("that answer is not JSON; give its task `output_json`")?;
        let found = self
            .path
            .iter()
            .try_fold(&whole, |value, key| value.get(key).ok_or_else(|| format!("there is no `{key}` in it")))?;
        // From a command line, a list comes as text.
        let parsed = |text: &str| crate::base::json::parse(text).ok().filter(Value::is_array);
        let separated = |text: &str| (self.task.is_none() && !text.trim_start().starts_with('[')).then(|| split(text));
        match found.as_str().and_then(|text| parsed(text).or_else(|| separated(text))).unwrap_or_else(|| found.clone())
        {
            Value::Array(items) if items.len() > MAX_ITEMS => {
                Err(format!("it has more than the limit of {MAX_ITEMS} items"))
            }
            Value::Array(items) => Ok(items),
            _ => Err("it is not a JSON list".to_owned()),
        }
    }
}

/// Commas and line breaks separate items. URLs may hold commas, and end at a space or at the next URL.
fn split(text: &str) -> Value {
    let text = regex_replace_all!(r"[,，\s]+(https?://)", text.trim(), |_, scheme| format!("\n{scheme}"));
    let has_urls = ["http://", "https://"].iter().any(|scheme| text.starts_with(scheme));
    let is_separator = |c: char| c == '\n' || (matches!(c, ',' | '，') && !has_urls);
    text.split(is_separator).map(str::trim).filter(|item| !item.is_empty()).collect()
}
