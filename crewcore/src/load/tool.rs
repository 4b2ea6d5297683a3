use super::fields::Fields;
use super::node::{Node, Shape};
use super::values::{FromNode, scalar};
use crate::base::problem::Problem;
use crate::base::text::suggest;
use crate::spec::{
    Builtin, Code, DirectoryReadSpec, FetchSpec, FileReadSpec, FileWriterSpec, FilesSpec, ScrapeSpec, SearchType,
    SerperSpec, ToolSpec,
};

/// A name, `{fetch: {options}}`, or `{name: fetch, options}`.
impl FromNode for ToolSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let Shape::Map(entries) = &node.shape else {
            return scalar(key, node, problems, "a tool's name", |name| Some(Code::unbound(name).into()));
        };
        // CrewAI's JSONC names a class as `tool_type`.
        let class = node.get("tool_type").and_then(Node::text);
        let class_name = class.and_then(|class| class.rsplit(['.', ':']).next());
        if let Some(class) = class.filter(|_| class_name.and_then(Builtin::named).is_none()) {
            return Some(Code::unbound(format!("tool_type:{class}")).into());
        }
        let named = class_name.or(node.get("name").and_then(Node::text));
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
            let fix = suggest(
                name,
                Builtin::NAMES,
                "write only the name, and declare a tool of your own under the crew's `tools`",
            );
            problems
                .push(node.place.error(format!("`{name}` is not a built-in tool, and only those take options"), fix));
            return None;
        };
        let mut fields = Fields::of("this tool", name, options, problems)?;
        if named.is_some() {
            fields.node(if class.is_some() { "tool_type" } else { "name" });
        }
        let builtin = with_options(builtin, &mut fields);
        // CrewAI's classes take more than is built in here, and the first release let all of that pass.
        match builtin.crewai_name() {
            Some(_) => fields.finish_leniently(),
            None => fields.finish(&[]),
        }
        Some(builtin.into())
    }
}

fn with_options(builtin: Builtin, fields: &mut Fields<'_>) -> Builtin {
    let filled = |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    match builtin {
        Builtin::Fetch(_) => Builtin::Fetch(fetch_options(fields)),
        Builtin::Files(_) => {
            Builtin::Files(FilesSpec { dir: fields.optional("dir"), write: fields.or_default("write") })
        }
        Builtin::Serper(_) => Builtin::Serper(SerperSpec {
            n_results: fields.optional("n_results"),
            search_type: fields.or_default("search_type"),
            country: filled(fields.optional("country")),
            location: filled(fields.optional("location")),
            locale: filled(fields.optional("locale")),
            base_url: fields.optional("base_url"),
        }),
        Builtin::Scrape(_) => Builtin::Scrape(ScrapeSpec {
            website_url: filled(fields.optional("website_url")),
            fetch: fetch_options(fields),
        }),
        Builtin::FileRead(_) => Builtin::FileRead(FileReadSpec {
            file_path: filled(fields.optional("file_path")),
            base_dir: filled(fields.optional("base_dir")),
        }),
        Builtin::FileWriter(_) => Builtin::FileWriter(FileWriterSpec { base_dir: filled(fields.optional("base_dir")) }),
        Builtin::DirectoryRead(_) => {
            Builtin::DirectoryRead(DirectoryReadSpec { directory: filled(fields.optional("directory")) })
        }
    }
}

fn fetch_options(fields: &mut Fields<'_>) -> FetchSpec {
    FetchSpec {
        allow_private: fields.or_default("allow_private"),
        ignore_robots_txt: fields.or_default("ignore_robots_txt"),
        user_agent: fields.optional("user_agent"),
        timeout: fields.optional("timeout"),
        max_length: fields.optional("max_length"),
    }
}

impl FromNode for SearchType {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "`search` or `news`", |text| match text.to_lowercase().as_str() {
            "search" => Some(Self::Search),
            "news" => Some(Self::News),
            _ => None,
        })
    }
}
