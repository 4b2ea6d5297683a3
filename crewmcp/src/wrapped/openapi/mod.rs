//! The operations of an OpenAPI 3 document as tools.
//!
//! The document is read as plain JSON. The crates that give it types take either 3.0 or 3.1, and refuse a whole
//! document for one broken operation.

mod document;
mod operation;
mod request;
mod schema;

use std::collections::BTreeMap;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::base::text::{counted, excerpt, free_name};
use crewcore::plan::server::Api;
use crewcore::values::context::RunContext;
use crewcore::values::report::Report;
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use crewhttp::Clients;
use serde_json::Value;

use document::Document;
use operation::Operation;
use request::Caller;

const METHODS: [&str; 7] = ["get", "put", "post", "delete", "patch", "head", "options"];
const SKIPPED_SHOWN: usize = 20;

pub(crate) struct ApiTools {
    caller: Caller,
    definitions: Vec<ToolDefinition>,
    operations: BTreeMap<String, Operation>,
}

impl ApiTools {
    /// An operation that cannot be read is left out, with a warning.
    pub async fn load(label: &str, api: &Api, clients: &Clients, report: &Report) -> Result<Self, String> {
        let document = Document::load(api, clients).await?;
        let paths =
            || document.root["paths"].as_object().into_iter().flatten().filter(|(path, _)| !path.starts_with("x-"));
        let caller =
            Caller::new(api, document.base_url(api)?, clients, paths().map(|(path, _)| path.clone()).collect())?;
        let mut tools = Self { caller, definitions: Vec::new(), operations: BTreeMap::new() };
        let mut skipped = Vec::new();
        for (path, item) in paths() {
            let Ok(item) = document.resolve(item).map_err(|reason| skipped.push(format!("{path}: {reason}"))) else {
                continue;
            };
            for (method, written) in METHODS.into_iter().filter_map(|method| Some((method, item.get(method)?))) {
                let names = operation::names(method, path, written);
                match Operation::read(&document, &tools.caller, method, path, item) {
                    Ok(operation) => tools.add(&names, operation),
                    Err(reason) => skipped.push(format!("`{}` ({} {path}): {reason}", names[0], method.to_uppercase())),
                }
            }
        }
        for fault in skipped.iter().take(SKIPPED_SHOWN) {
            report.warn(format!("{label} goes without {}", excerpt(fault, 400)));
        }
        if skipped.len() > SKIPPED_SHOWN {
            report.warn(format!("{label} goes without {} more", counted(skipped.len() - SKIPPED_SHOWN, "operation")));
        }
        Ok(tools)
    }

    fn add(&mut self, [short, long]: &[String; 2], operation: Operation) {
        let is_free = |name: &str| !self.operations.contains_key(name);
        let name = if is_free(short) { short.clone() } else { free_name(long, is_free) };
        self.definitions.push(operation.definition(&name));
        self.operations.insert(name, operation);
    }
}

#[async_trait]
impl Toolset for ApiTools {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        Ok(self.definitions.clone())
    }

    async fn call(&self, name: &str, arguments: Value, _: &RunContext) -> ToolResult {
        match self.operations.get(name) {
            Some(operation) => {
                self.caller.call(operation, &arguments).await.map_or_else(ToolResult::error, ToolResult::success)
            }
            None => ToolResult::error(format!("there is no operation named `{name}`")),
        }
    }
}
