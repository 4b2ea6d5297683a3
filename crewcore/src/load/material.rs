use super::fields::Fields;
use super::node::Node;
use super::values::{FromNode, scalar};
use crate::base::problem::Problem;
use crate::spec::{PromptSpec, ResourceSpec};

impl FromNode for ResourceSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if node.text().is_some() {
            let (server, uri) = scalar(key, node, problems, "SERVER#URI, such as docs#file:///notes.md", split)?;
            return Some(Self { server, uri });
        }
        let mut fields = Fields::of("a resource", key, node, problems)?;
        let resource = Self { server: word(&mut fields, "server"), uri: word(&mut fields, "uri") };
        fields.finish(&[]);
        Some(resource)
    }
}

impl FromNode for PromptSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if node.text().is_some() {
            let (server, name) =
                scalar(key, node, problems, "SERVER#NAME, or put your own text in `description`", split)?;
            return Some(Self { server, name, ..Self::default() });
        }
        let mut fields = Fields::of("a prompt", key, node, problems)?;
        let server = word(&mut fields, "server");
        let name = word(&mut fields, "name");
        let prompt = Self { server, name, arguments: fields.or_default("arguments") };
        fields.finish(&[]);
        Some(prompt)
    }
}

fn split(text: &str) -> Option<(String, String)> {
    text.split_once('#').map(|(server, rest)| (server.trim().to_owned(), rest.trim().to_owned()))
}

fn word(fields: &mut Fields<'_>, key: &'static str) -> String {
    fields.required(key).trim().to_owned()
}
