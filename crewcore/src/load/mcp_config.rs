//! `mcp_config`: the files in which Claude, Cursor, VS Code and others keep their MCP servers.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::fields::{Fields, entries};
use super::files::{read_text, shown};
use super::node::{Node, Shape};
use super::{declare, dotenv, jsonc};
use crate::base::problem::{Located, Place, Problem};
use crate::base::vars::{Piece, pieces};
use crate::spec::{Address, CrewSpec, OAuthSpec, ServerSpec};

/// Where each editor keeps its map of servers.
const SECTIONS: [&[&str]; 5] = [&["mcpServers"], &["servers"], &["mcp", "servers"], &["mcp.servers"], &["mcp_servers"]];

/// Adds the servers of each file to the crew's. An entry of its own that has no address takes the imported one's.
pub fn import(spec: &mut CrewSpec, dir: &Path, problems: &mut Vec<Problem>) {
    let mut imported = IndexMap::new();
    for setting in &spec.mcp_config {
        let path = match setting.trim().strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => dir.join(setting.trim()),
        };
        if path.is_file() {
            let file = ConfigFile { workspace: workspace_of(&path, dir), path };
            file.read(&mut imported, problems).unwrap_or_else(|problem| problems.push(problem));
        } else {
            let fault = format!("the `mcp_config` file {} does not exist", setting.trim());
            problems.push(setting.place.error(fault, "write its path from the project's folder"));
        }
    }
    for (name, server) in imported {
        match spec.mcp_servers.get_mut(&name) {
            None => drop(spec.mcp_servers.insert(name, server)),
            Some(own) if own.has_address() => {
                let fault = format!("the server `{name}` is also in `mcp_config`, and this one is used instead");
                problems.push(own.place.warning(fault, "rename one, or remove `command` and `url` here to use both"));
            }
            Some(own) => complete(&mut own.value, server.value),
        }
    }
}

/// The imported entry's restrictions hold too, unless the crew's own replace them.
fn complete(own: &mut ServerSpec, imported: ServerSpec) {
    let ours = &mut own.endpoint;
    let theirs = imported.endpoint;
    ours.command = theirs.command;
    ours.url = theirs.url;
    own.transport = own.transport.or(imported.transport);
    ours.args.splice(..0, theirs.args);
    ours.env = theirs.env.into_iter().chain(std::mem::take(&mut ours.env)).collect();
    ours.headers = theirs.headers.into_iter().chain(std::mem::take(&mut ours.headers)).collect();
    ours.cwd = ours.cwd.take().or(theirs.cwd);
    ours.terms.oauth = ours.terms.oauth.take().or(theirs.terms.oauth);
    own.connect_timeout = own.connect_timeout.or(imported.connect_timeout);
    own.call_timeout = own.call_timeout.or(imported.call_timeout);
    own.instructions = own.instructions.or(imported.instructions);
    own.read_only |= imported.read_only;
    own.require_approval.extend(imported.require_approval);
    let ours = &mut own.tool_filter;
    let theirs = imported.tool_filter;
    ours.lists.blocked_tool_names.extend(theirs.lists.blocked_tool_names);
    ours.lists.allowed_tool_names = ours.lists.allowed_tool_names.take().or(theirs.lists.allowed_tool_names);
    ours.roles = theirs.roles.into_iter().chain(std::mem::take(&mut ours.roles)).collect();
}

/// The entries of a file that is itself the map of servers. Those that are not maps, such as `$schema`, are not servers.
fn top_level_servers(root: &Node) -> Option<Vec<(&str, &Node)>> {
    let Shape::Map(entries) = &root.shape else { return None };
    let has_address =
        |node: &Node| ["command", "url", "serverUrl", "httpUrl"].iter().any(|key| node.get(key).is_some());
    let maps = entries.iter().filter(|(_, node)| matches!(node.shape, Shape::Map(_)));
    entries.iter().any(|(_, node)| has_address(node)).then(|| maps.map(|(name, node)| (name.as_str(), node)).collect())
}

fn workspace_of(path: &Path, project: &Path) -> PathBuf {
    let is_an_editors = |folder: &&Path| folder.ends_with(".vscode") || folder.ends_with(".cursor");
    let workspace = path.parent().filter(is_an_editors).and_then(Path::parent).unwrap_or(project);
    std::path::absolute(workspace.join(".")).unwrap_or_else(|_| workspace.to_owned()).components().collect()
}

struct ConfigFile {
    path: PathBuf,
    /// What `${workspaceFolder}` means in it.
    workspace: PathBuf,
}

impl ConfigFile {
    fn read(
        &self,
        servers: &mut IndexMap<String, Located<ServerSpec>>,
        problems: &mut Vec<Problem>,
    ) -> Result<(), Problem> {
        let mut root = jsonc::parse(&shown(&self.path), &read_text(&self.path)?)?;
        self.translate_variables(&mut root);
        let section = SECTIONS.iter().find_map(|keys| keys.iter().try_fold(&root, |node, key| node.get(key)));
        let address = root.get("command").or(root.get("url")).filter(|address| address.text().is_some());
        let declared: Vec<_> = match (section, address) {
            (Some(section), _) => (entries("mcpServers", section, problems).unwrap_or_default().iter())
                .map(|(name, node)| (name.as_str(), node))
                .collect(),
            (None, Some(_)) => {
                let name = root.get("server_name").or(root.get("name")).and_then(Node::text);
                vec![(name.or_else(|| self.path.file_stem()?.to_str()).unwrap_or("server"), &root)]
            }
            (None, None) => top_level_servers(&root).ok_or_else(|| {
                let fix = "put them under `mcpServers` or `servers`, or give one a `server_name` and a `command`";
                root.place.error("this file declares no MCP servers", fix)
            })?,
        };
        for (name, node) in declared {
            if let Some(value) = self.server(name, node, problems) {
                declare(
                    "server",
                    name.trim().to_owned(),
                    Located { value, place: node.place.clone() },
                    servers,
                    problems,
                );
            }
        }
        Ok(())
    }

    /// `None` for one that is switched off.
    fn server(&self, name: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<ServerSpec> {
        let mut fields = Fields::of("an MCP server", name, node, problems)?;
        if fields.or_default("disabled") || fields.optional("enabled") == Some(false) {
            return None;
        }
        let mut server = ServerSpec::read(&mut fields);
        let endpoint = &mut server.endpoint;
        endpoint.url = endpoint.url.take().or(fields.either::<Address>("serverUrl", "httpUrl"));
        if let Some(file) = fields.optional::<String>("envFile") {
            let path = self.workspace.join(file);
            match read_text(&path).and_then(|text| dotenv::parse(&Place::file(&shown(&path)), &text)) {
                Ok(variables) => variables.into_iter().for_each(|(name, value)| {
                    endpoint.env.entry(name).or_insert_with(|| value.replace("${", "$${").into());
                }),
                Err(problem) => fields.problems.push(crate::base::problem::as_warning(problem)),
            }
        }
        if let Some(mut auth) = fields.node("auth").and_then(|auth| Fields::of("`auth`", "auth", auth, fields.problems))
        {
            let client_id = auth.optional("CLIENT_ID");
            let client_secret = auth.optional("CLIENT_SECRET");
            let scopes = auth.or_default("scopes");
            auth.warn_of_the_rest();
            endpoint.terms.oauth = Some(OAuthSpec { client_id, client_secret, scopes, ..OAuthSpec::default() });
        }
        server.tool_filter.lists.blocked_tool_names.extend(fields.or_default::<Vec<String>>("disabledTools"));
        fields.node("server_name");
        fields.warn_of_the_rest();
        Some(server)
    }

    /// Writes out the editors' own variables. What an editor would prompt for, `${input:api-key}`, becomes `${API_KEY}`.
    fn translate_variables(&self, node: &mut Node) {
        match &mut node.shape {
            Shape::Scalar { text, .. } => *text = pieces(text).into_iter().map(|piece| self.translate(piece)).collect(),
            Shape::List(items) => items.iter_mut().for_each(|item| self.translate_variables(item)),
            Shape::Map(entries) => entries.iter_mut().for_each(|(_, item)| self.translate_variables(item)),
            Shape::Null => {}
        }
    }

    fn translate(&self, piece: Piece<'_>) -> String {
        let literal = match piece {
            Piece::Literal(text) => text.to_owned(),
            Piece::Variable { name: "workspaceFolder" | "workspaceRoot", .. } => self.workspace.display().to_string(),
            Piece::Variable { name: "workspaceFolderBasename", .. } => {
                self.workspace.file_name().unwrap_or_default().display().to_string()
            }
            Piece::Variable { name: "userHome", .. } => std::env::home_dir().unwrap_or_default().display().to_string(),
            Piece::Variable { name: "pathSeparator" | "/", .. } => std::path::MAIN_SEPARATOR.to_string(),
            Piece::Variable { name, default } => {
                let input = name.strip_prefix("input:");
                let input = input.map(|id| id.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_"));
                let default = default.map(|default| format!(":-{default}")).unwrap_or_default();
                return format!("${{{}{default}}}", input.as_deref().unwrap_or(name));
            }
        };
        literal.replace("${", "$${")
    }
}
