//! Tools and MCP servers.

use crewcore::base::problem::Place;
use crewcore::load::{Node, Section, Shape};

use super::data::Variables;
use super::{Describer, Entries, entry, list, map};
use crate::interpreter::WHOLE_ENVIRONMENT;
use crate::value::{Doubt, Item, Kind, Object, Value, last_part};

/// The tools that are built in, each with the options that it takes. The first may be given by position.
const BUILT_IN: [(&str, &[&str]); 5] = [
    ("SerperDevTool", &["n_results", "search_type", "country", "location", "locale", "base_url"]),
    ("ScrapeWebsiteTool", &["website_url"]),
    ("FileReadTool", &["file_path", "base_dir"]),
    ("FileWriterTool", &["base_dir"]),
    ("DirectoryReadTool", &["directory"]),
];

impl Describer<'_, '_> {
    /// `tools`, and `mcps` for those that are from `get_mcp_tools`.
    pub(super) fn tools(&mut self, listed: &Item) -> Entries {
        let is_an_agent = matches!(self.owner, Some((Section::Agents, _)));
        let mut tools = Vec::<Node>::new();
        let mut servers = Vec::new();
        for item in self.items(listed) {
            let item = self.through_method("tool", &item);
            match self.python.object_of(&item).cloned() {
                Some(call) if call.made_by_crewai() == Some("get_mcp_tools") && is_an_agent => {
                    servers.extend(self.class_servers(&call))
                }
                _ => tools.extend(
                    self.tool(&item).filter(|tool| tools.iter().all(|other| other.to_json() != tool.to_json())),
                ),
            }
            if !self.python.afford(tools.len()) {
                break;
            }
        }
        if tools.is_empty() && matches!(self.owner, Some((Section::Tasks, _))) {
            let fault =
                format!("{} is left with no tools of its own, so it has any that its agent has", self.owner_label());
            self.hole(Some("tools"), &listed.place, fault);
        }
        let both = [("tools", tools), ("mcps", servers)].into_iter().filter(|(_, nodes)| !nodes.is_empty());
        both.map(|(key, nodes)| entry(key, list(nodes, &listed.place))).collect()
    }

    fn tool(&mut self, item: &Item) -> Option<Node> {
        if let Some(node) = self.built_in(item).or_else(|| self.data(item, Variables::Kept).ok()) {
            return Some(node);
        }
        match self.label(item) {
            Some(name) => {
                let is_built_in = BUILT_IN.iter().any(|(class, _)| *class == name);
                let reason =
                    if is_built_in { "has an option that only its Python can honour" } else { "is Python code" };
                self.hole(
                    Some("tools"),
                    &item.place,
                    format!("the tool `{name}` {reason}, so {} goes without it", self.owner_label()),
                );
            }
            None => self.unread(Some("tools"), "some of the `tools`", &self.doubt(item, "tool"), "those are left out"),
        }
        None
    }

    fn built_in(&mut self, item: &Item) -> Option<Node> {
        let call = self.python.object_of(item).filter(|call| call.doubt.is_none() && call.items.len() <= 1)?.clone();
        let (class, options) = BUILT_IN.into_iter().find(|(class, _)| call.made_by_crewai() == Some(class))?;
        let positional = call.items.into_iter().map(|item| (options[0].to_owned(), item));
        let mut entries = Vec::new();
        for (name, item) in positional.chain(call.fields).filter(|(_, item)| !matches!(item.value, Value::None)) {
            options.contains(&name.as_str()).then_some(())?;
            let variables = if name == "base_url" { Variables::Kept } else { Variables::Filled };
            entries.push(entry(&name, self.data(&item, variables).ok()?));
        }
        Some(map(vec![entry(class, map(entries, &call.place))], &call.place))
    }

    pub(super) fn servers(&mut self, listed: &Item) -> Node {
        let servers = self.items(listed).iter().filter_map(|item| self.server(item)).collect();
        list(servers, &listed.place)
    }

    /// Those of the class's `mcp_server_params`, with only the tools that the call names.
    fn class_servers(&mut self, call: &Object) -> Vec<Node> {
        let place = &call.place;
        let names = self.python.list(call.items.clone(), place).at(place);
        let names = match call.doubt.clone().map_or_else(|| self.data(&names, Variables::Filled), Err) {
            Ok(names) => names,
            Err(why) => return self.lost_server(&why).into_iter().collect(),
        };
        let parameters =
            self.python.attribute(&Value::Object(self.project.instance), "mcp_server_params", place).at(place);
        let mut servers: Vec<_> = self.items(&parameters).iter().filter_map(|item| self.server(item)).collect();
        let mut shared = Entries::new();
        if !call.items.is_empty() {
            shared.push(entry("tool_filter", map(vec![entry("allowed_tool_names", names)], place)));
        }
        let timeout = self.python.attribute(&Value::Object(self.project.instance), "mcp_connect_timeout", place);
        shared.extend(self.data(&timeout.at(place), Variables::Filled).map(|node| entry("connect_timeout", node)));
        for server in &mut servers {
            if let Shape::Map(entries) = &mut server.shape {
                entries.extend(shared.clone());
            }
        }
        servers
    }

    /// A server of which any part is unknown is left out whole, since that part may be its filter.
    fn server(&mut self, item: &Item) -> Option<Node> {
        match self.server_settings(item) {
            Ok(node) => Some(node),
            Err(why) => self.lost_server(&why),
        }
    }

    fn lost_server(&mut self, why: &Doubt) -> Option<Node> {
        self.unread(Some("mcps"), "an MCP server", why, "the agent goes without it");
        None
    }

    fn server_settings(&mut self, item: &Item) -> Result<Node, Doubt> {
        let Some(Object { kind: Kind::Call(class), fields, place, doubt: None, .. }) =
            self.python.object_of(item).cloned()
        else {
            return self.data(item, Variables::Kept);
        };
        let mut entries = match last_part(&class) {
            "MCPServerSSE" => vec![entry("transport", Node::of_text("sse", &place))],
            "MCPServerStdio" | "MCPServerHTTP" | "StdioServerParameters" => Vec::new(),
            _ => return self.data(item, Variables::Kept),
        };
        for (key, item) in
            fields.iter().filter(|(key, item)| *key != "streamable" && !matches!(item.value, Value::None))
        {
            match key.as_str() {
                "tool_filter" => entries.push(entry(key, self.filter(item, &place)?)),
                "env" => entries.extend(self.variables(item)?),
                _ => entries.push(entry(key, self.data(item, Variables::Kept)?)),
            }
        }
        Ok(map(entries, &place))
    }

    /// A server's `env`, in which `**os.environ` is `inherit_env`.
    fn variables(&mut self, item: &Item) -> Result<Entries, Doubt> {
        let inherits = entry("inherit_env", Node::of_json(&true.into(), &item.place));
        let is_whole = |dict: &&Object| dict.doubt.as_ref().is_some_and(|why| why.value == WHOLE_ENVIRONMENT);
        match (&item.value, self.python.object_of(item).filter(is_whole).cloned()) {
            (Value::External(name), _) if &**name == "os.environ" => Ok(vec![inherits]),
            (_, Some(dict)) => {
                let own = Value::Object(self.python.add(Object { doubt: None, ..dict })).at(&item.place);
                Ok(vec![inherits, entry("env", self.data(&own, Variables::Kept)?)])
            }
            _ => Ok(vec![entry("env", self.data(item, Variables::Kept)?)]),
        }
    }

    fn filter(&mut self, item: &Item, place: &Place) -> Result<Node, Doubt> {
        let is_static =
            |call: &&Object| matches!(call.made_by_crewai(), Some("create_static_tool_filter" | "StaticToolFilter"));
        let Some(call) = self.python.object_of(item).filter(is_static).filter(|call| call.doubt.is_none()).cloned()
        else {
            return self.data(item, Variables::Filled);
        };
        let positional = ["allowed_tool_names", "blocked_tool_names"].map(str::to_owned).into_iter().zip(call.items);
        let mut entries = Vec::new();
        // To CrewAI an empty list is no list.
        for (key, names) in positional.chain(call.fields) {
            if !self.items(&names).is_empty() {
                entries.push(entry(&key, self.data(&names, Variables::Filled)?));
            }
        }
        Ok(map(entries, place))
    }
}
