use super::fields::Fields;
use super::node::{Node, Shape};
use super::values::{FromNode, scalar};
use crate::base::problem::Problem;
use crate::base::text::suggest;
use crate::spec::{Builtin, Code, FetchSpec, FilesSpec, ToolSpec};

/// A name, `{fetch: {options}}`, or `{name: fetch, options}`.
impl FromNode for ToolSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let Shape::Map(entries) = &node.shape else {
            return scalar(key, node, problems, "a tool's name", |name| Some(Code::unbound(name).into()));
        };
        if let Some(class) = node.get("tool_type").and_then(Node::text) {
            return Some(Code::unbound(format!("tool_type:{class}")).into());
        }
        let named = entries.iter().find(|(key, _)| key.value == "name").and_then(|(_, name)| name.text());
        let (name, options) = match (named, entries.as_slice()) {
            (Some(name), _) => (name.trim(), node),
            (None, [(name, options)]) => (name.as_str(), options),
            (None, _) => {
                let fix = "indent the options under the tool's name, as in `- fetch: { allow_private: true }`";
                problems.push(node.place.error("an entry of `tools` must name one tool", fix));
                return None;
            }
        };
        let Some(builtin) = Builtin::named(name) else {
            let fix = suggest(name, Builtin::NAMES, "write only the name");
            problems
                .push(node.place.error(format!("`{name}` is not a built-in tool, and only those take options"), fix));
            return None;
        };
        let mut fields = Fields::of("this tool", name, options, problems)?;
        if named.is_some() {
            fields.node("name");
        }
        let builtin = match builtin {
            Builtin::Fetch(_) => Builtin::Fetch(FetchSpec {
                allow_private: fields.or_default("allow_private"),
                ignore_robots_txt: fields.or_default("ignore_robots_txt"),
                user_agent: fields.optional("user_agent"),
                timeout: fields.optional("timeout"),
                max_length: fields.optional("max_length"),
            }),
            Builtin::Files(_) => {
                Builtin::Files(FilesSpec { dir: fields.optional("dir"), write: fields.or_default("write") })
            }
        };
        fields.finish(&[]);
        Some(builtin.into())
    }
}
