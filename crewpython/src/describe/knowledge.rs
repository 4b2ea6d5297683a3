//! CrewAI's classes for knowledge, memory, files and remote agents, as the maps that its JSONC has for them.

use crewcore::load::Node;

use super::data::Variables;
use super::{Describer, entry, list, map};
use crate::value::{Doubt, Item, Kind, Value};

#[rustfmt::skip]
const CLASSES: [&str; 19] = [
    "StringKnowledgeSource", "TextFileKnowledgeSource", "PDFKnowledgeSource", "CSVKnowledgeSource", "ExcelKnowledgeSource",
    "JSONKnowledgeSource", "CrewDoclingSource", "Knowledge", "KnowledgeConfig", "Memory", "File", "ImageFile", "PDFFile",
    "TextFile", "FilePath", "A2AConfig", "A2AClientConfig", "BearerTokenAuth", "APIKeyAuth",
];
/// A list may hold itself.
const MAX_DEPTH: usize = 8;

impl Describer<'_, '_> {
    pub(super) fn knowledge(&mut self, key: &str, item: &Item) -> Option<Node> {
        let subject = format!("`{key}`");
        if key != "knowledge_sources" {
            let node = self.settings_in(key, item, MAX_DEPTH);
            return node.map_err(|why| self.unread(Some(key), &subject, &why, "it is left out")).ok();
        }
        let mut sources = Vec::new();
        for source in self.items(item) {
            match self.settings_in(key, &source, MAX_DEPTH) {
                Ok(node) => sources.push(node),
                Err(why) => self.unread(Some(key), &format!("one of the {subject}"), &why, "it is left out"),
            }
        }
        Some(list(sources, &item.place))
    }

    fn settings_in(&mut self, key: &str, item: &Item, depth: usize) -> Result<Node, Doubt> {
        let object = self.python.object_of(item).filter(|object| object.doubt.is_none() && depth > 0).cloned();
        let Some(object) = object.filter(|_| self.python.afford(1)) else { return self.data(item, Variables::Filled) };
        let is_a_class =
            object.made_by_crewai().is_some_and(|class| CLASSES.contains(&class)) && object.items.is_empty();
        match object.kind {
            _ if ["embedder", "storage", "endpoint", "token", "api_key"].contains(&key) => {
                self.data(item, Variables::Kept)
            }
            Kind::List => {
                let items = object.items.iter().map(|item| self.settings_in(key, item, depth - 1));
                Ok(list(items.collect::<Result<_, _>>()?, &item.place))
            }
            Kind::Dict(_) | Kind::Call(_) if is_a_class || matches!(object.kind, Kind::Dict(_)) => {
                let mut entries = Vec::new();
                for (name, field) in object.fields.iter().filter(|(_, field)| !matches!(field.value, Value::None)) {
                    // Memory asks no model here, so whichever it is given is only warned of.
                    let node = match name.as_str() {
                        "llm" => Node::of_text("", &field.place),
                        "storage" if field.string().is_some() => self.data(field, Variables::Kept)?,
                        _ => self.settings_in(name, field, depth - 1)?,
                    };
                    entries.push(entry(name, node));
                }
                Ok(map(entries, &item.place))
            }
            _ => self.data(item, Variables::Filled),
        }
    }
}
