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
use crate::request_error::RequestError;
use crate::session::Session;

const MAX_ITEMS: usize = 10_000;

/// These take as long as the server does: the caller sets the limit.
impl Session {
    pub async fn list_tools(&self, server: &Server) -> Result<Vec<ToolDefinition>, RequestError> {
        let text = |tool: &Value, key: &str| tool[key].as_str().unwrap_or_default().to_owned();
        let tools = self.list("tools/list", "tools", server).await?;
        let mut names = BTreeSet::new();
        let tools = tools.into_iter().filter(|tool| tool.is_object() && names.insert(text(tool, "name")));
        let definition = |mut tool: Value| {
            ToolDefinition::new(text(&tool, "name"), text(&tool, "description"), tool["inputSchema"].take())
                .with_annotations(tool["annotations"].take())
        };
        Ok(tools.map(definition).collect())
    }

    /// Templates first, because a long list is cut at its end.
    pub async fn list_resources(&self, server: &Server) -> Result<Vec<Value>, RequestError> {
        let templates = self.list("resources/templates/list", "resourceTemplates", server).await?;
        Ok([templates, self.list("resources/list", "resources", server).await?].concat())
    }

    /// Every page. A cursor that comes round again ends the list, and a server that has no such list has an empty one.
    async fn list(&self, method: &str, key: &str, server: &Server) -> Result<Vec<Value>, RequestError> {
        let mut items = Vec::new();
        let mut cursors = BTreeSet::new();
        let mut params = Map::new();
        let mut bytes = 0;
        loop {
            let unlimited = Deadline::new(Duration::MAX, Duration::MAX);
            let mut page = match self.request(method, params, (server, &RunContext::default()), unlimited).await {
                Err(RequestError::Answered(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => return Ok(items),
                page => page.map_err(|error| error.reworded(|reason| format!("listing its {key} failed: {reason}")))?,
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
