//! `files`: one folder, and nothing outside it.

mod search;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::spec::FilesSpec;
use crewcore::values::context::RunContext;
use crewcore::values::tools::typed::{read, schema_of};
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use crewdocs::Folder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::paging;

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// The file's path within the folder.
    path: String,
    /// Only to read on in a file that was cut.
    #[serde(default, deserialize_with = "paging::count")]
    start_index: usize,
}

#[derive(Deserialize, JsonSchema)]
struct List {
    /// A folder within the folder. Leave it out for the top.
    #[serde(default)]
    path: String,
    /// Only to read on in a list that was cut.
    #[serde(default, deserialize_with = "paging::count")]
    start_index: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// Text to find in names and contents, or a glob such as *.md.
    pattern: String,
    /// A folder to search in. Leave it out for all.
    #[serde(default)]
    path: String,
}

#[derive(Deserialize, JsonSchema)]
struct Write {
    /// The file's path within the folder.
    path: String,
    /// All of its new text.
    content: String,
}

const PART_CHARS: usize = 20_000;

pub(crate) struct Files {
    folder: Arc<Folder>,
    may_write: bool,
}

impl Files {
    pub fn open(spec: &FilesSpec, base: &Path) -> Result<Self, String> {
        let path = base.join(spec.dir.as_deref().unwrap_or(".").trim());
        let folder =
            Folder::open(&path).map_err(|error| format!("its folder {} cannot be opened: {error}", path.display()))?;
        Ok(Self { folder: Arc::new(folder), may_write: spec.write })
    }
}

#[async_trait]
impl Toolset for Files {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        let mut tools = [
            ToolDefinition::new("read_file", "Reads a text file, or the text of a document.", schema_of::<Read>()),
            ToolDefinition::new("list_directory", "Lists the files in a folder.", schema_of::<List>()),
            ToolDefinition::new("search_files", "Finds files by name or by the text in them.", schema_of::<Search>()),
        ]
        .into_iter()
        .map(|tool| tool.with_annotations(crewcore::values::tools::read_only()))
        .collect::<Vec<_>>();
        tools.extend(
            self.may_write
                .then(|| ToolDefinition::new("write_file", "Creates or replaces a text file.", schema_of::<Write>())),
        );
        Ok(tools)
    }

    async fn call(&self, name: &str, arguments: Value, _: &RunContext) -> ToolResult {
        let folder = self.folder.clone();
        let name = name.to_owned();
        let may_write = self.may_write;
        let run = move || match name.as_str() {
            "read_file" => read(&arguments)
                .and_then(|Read { path, start_index }| paging::part(&folder.read(&path)?, start_index, PART_CHARS)),
            "list_directory" => read(&arguments)
                .and_then(|List { path, start_index }| paging::part(&folder.list(&path)?, start_index, PART_CHARS)),
            "search_files" => {
                read(&arguments).and_then(|Search { pattern, path }| search::search(&folder, &path, &pattern))
            }
            "write_file" if may_write => {
                read(&arguments).and_then(|Write { path, content }| folder.write(&path, &content))
            }
            "write_file" => {
                Err("The folder is read-only. The user can change that with its setting `write`.".to_owned())
            }
            _ => Err(format!("There is no tool named `{name}`.")),
        };
        let outcome = tokio::task::spawn_blocking(run).await.unwrap_or_else(|error| Err(error.to_string()));
        outcome.map_or_else(ToolResult::error, ToolResult::success)
    }
}
