//! Lists that come in pages.

use std::collections::BTreeSet;
use std::time::Duration;

use crewcore::plan::server::Server;
use crewcore::values::context::RunContext;
use crewcore::values::tools::ToolDefinition;
use rmcp::model::ErrorCode;
use serde_json::{Map, Value};

use crate::MAX_MESSAGE_BYTES;
use crate::deadline::Deadline;
use crate::session::Session;
use crate::trouble::Trouble;

const MAX_ITEMS: usize = 10_000;

/// These take as long as the server does: the caller sets the limit.
impl Session {
    pub async fn list_tools(&self, server: &Server) -> Result<Vec<ToolDefinition>, Trouble> {
        let text = |tool: &Value, key: &str| tool[key].as_str().unwrap_or_default().to_owned();
        let (tools, mut names) = (self.list("tools/list", "tools", server).await?, BTreeSet::new());
        let tools = tools.into_iter().filter(|tool| tool.is_object() && names.insert(text(tool, "name")));
        let definition = |mut tool: Value| {
            ToolDefinition::new(text(&tool, "name"), text(&tool, "description"), tool["inputSchema"].take())
                .with_annotations(tool["annotations"].take())
        };
        Ok(tools.map(definition).collect())
    }

    /// Templates first, because a long list is cut at its end.
    pub async fn list_resources(&self, server: &Server) -> Result<Vec<Value>, Trouble> {
        let templates = self.list("resources/templates/list", "resourceTemplates", server).await?;
        Ok([templates, self.list("resources/list", "resources", server).await?].concat())
    }

    /// Every page. A cursor that comes round again ends the list, and a server that has no such list has an empty one.
    async fn list(&self, method: &str, key: &str, server: &Server) -> Result<Vec<Value>, Trouble> {
        let (mut items, mut cursors, mut params, mut bytes) = (Vec::new(), BTreeSet::new(), Map::new(), 0);
        loop {
            let unlimited = Deadline::new(Duration::MAX, Duration::MAX);
            let mut page = match self.request(method, params, (server, &RunContext::default()), unlimited).await {
                Err(Trouble::Answered(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => return Ok(items),
                page => {
                    page.map_err(|trouble| trouble.reworded(|reason| format!("listing its {key} failed: {reason}")))?
                }
            };
            bytes += page.to_string().len();
            let Some(Value::Array(more)) = page.get_mut(key).map(Value::take) else {
                return Err(format!("its list of {key} is not in MCP's format").into());
            };
            items.extend(more);
            if items.len().max(cursors.len()) > MAX_ITEMS || bytes > MAX_MESSAGE_BYTES {
                let size = MAX_MESSAGE_BYTES >> 20;
                return Err(
                    format!("its list is past the limit of {MAX_ITEMS} {key}, as many pages or {size} MiB").into()
                );
            }
            match page["nextCursor"].as_str().filter(|next| !next.is_empty() && cursors.insert((*next).to_owned())) {
                Some(next) => params = Map::from_iter([("cursor".to_owned(), next.into())]),
                None => return Ok(items),
            }
        }
    }
}
