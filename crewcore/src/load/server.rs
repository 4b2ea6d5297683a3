use super::checks::approvals;
use super::fields::Fields;
use super::node::Node;
use super::values::{FromNode, scalar};
use crate::base::problem::Problem;
use crate::spec::{Endpoint, ExpectedTools, FilterSpec, McpEntry, NameLists, ServerSpec, Terms, Transport};

const UNSUPPORTED: &[&str] = &["streamable"];

impl FromNode for McpEntry {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        match node.text() {
            Some(text) => Some(text.into()),
            None => ServerSpec::from_node(key, node, problems).map(|server| Self::Inline(Box::new(server))),
        }
    }
}

impl FromNode for ServerSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if let Some(url) = node.text() {
            return Some(Self::at_url(url.trim()));
        }
        let mut fields = Fields::of("an MCP server", key, node, problems)?;
        let server = Self::read(&mut fields);
        fields.finish(UNSUPPORTED);
        Some(server)
    }
}

impl ServerSpec {
    pub(super) fn read(fields: &mut Fields<'_>) -> Self {
        let (require_approval, approval_rules) = approvals(fields);
        Self {
            endpoint: Endpoint {
                command: fields.optional::<String>("command").map(|command| command.trim().to_owned()),
                args: fields.or_default("args"),
                env: fields.or_default("env"),
                cwd: fields.optional("cwd"),
                inherit_env: fields.or_default("inherit_env"),
                url: fields.optional("url"),
                headers: fields.or_default("headers"),
                terms: Terms {
                    protocol_version: fields.optional::<String>("protocol_version").map(|date| date.trim().to_owned()),
                    roots: fields.or_default("roots"),
                    sampling: fields.or_default("sampling"),
                    oauth: fields.optional("oauth"),
                },
                in_process: None,
                wraps: None,
            },
            transport: fields.either("transport", "type"),
            name: fields.optional("name"),
            tool_filter: fields.or_default("tool_filter"),
            connect_timeout: fields.optional("connect_timeout"),
            call_timeout: fields.optional("call_timeout"),
            max_call_timeout: fields.optional("max_call_timeout"),
            read_only: fields.or_default("read_only"),
            resources: fields.or_default("resources"),
            instructions: fields.optional("instructions"),
            required: fields.or_default("required"),
            expect_tools: fields.optional("expect_tools"),
            cache_tools_list: fields.or_default("cache_tools_list"),
            shared: fields.or_default("shared"),
            max_result_chars: fields.optional("max_result_chars"),
            secrets: fields.or_default("secrets"),
            not_secret: fields.or_default("not_secret"),
            safe_to_repeat: fields.names_or_all("safe_to_repeat"),
            require_approval,
            approval_rules,
        }
    }
}

impl FromNode for ExpectedTools {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        match node.text().filter(|text| text.trim().parse::<f64>().is_ok()) {
            Some(_) => u32::from_node(key, node, problems).map(Self::Count),
            None => Vec::from_node(key, node, problems).map(Self::Names),
        }
    }
}

impl FromNode for Transport {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "`stdio`, `streamable-http` or `sse`", |text| {
            match text.to_lowercase().replace(['-', '_'], "").as_str() {
                "stdio" => Some(Self::Stdio),
                "streamablehttp" | "http" => Some(Self::StreamableHttp),
                "sse" => Some(Self::Sse),
                _ => None,
            }
        })
    }
}

impl FromNode for FilterSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("a tool filter", key, node, problems)?;
        let filter = Self { lists: name_lists(&mut fields), roles: fields.or_default("roles"), functions: Vec::new() };
        // CrewAI's files tag a filter with its kind.
        if let Some(kind) = fields.node("type") {
            scalar("type", kind, fields.problems, "`static`", |text| (text == "static").then_some(()));
        }
        fields.finish(&[]);
        Some(filter)
    }
}

impl FromNode for NameLists {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("a role's tool filter", key, node, problems)?;
        let lists = name_lists(&mut fields);
        fields.finish(&[]);
        Some(lists)
    }
}

fn name_lists(fields: &mut Fields<'_>) -> NameLists {
    // Filters fail closed: an allow-list whose items were all commented out allows nothing.
    let allowed = fields.node("allowed_tool_names");
    NameLists {
        allowed_tool_names: allowed.and_then(|names| Vec::from_node("allowed_tool_names", names, fields.problems)),
        blocked_tool_names: fields.or_default("blocked_tool_names"),
    }
}
