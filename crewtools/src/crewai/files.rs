//! `FileReadTool`, `FileWriterTool` and `DirectoryReadTool`. A path that a model gives stays within one folder.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use crewcore::spec::{DirectoryReadSpec, FileReadSpec, FileWriterSpec};
use crewcore::values::tools::ToolResult;
use crewcore::values::tools::typed::{read, schema_of};
use crewdocs::Folder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CrewAiTool, no_parameters};
use crate::paging;

/// Folders are opened at each call, since an earlier task may be what makes them.
async fn within(
    folder: PathBuf,
    work: impl FnOnce(Folder) -> Result<String, String> + Send + 'static,
) -> Result<ToolResult, String> {
    let opened = move || work(Folder::open(&folder).map_err(|error| format!("The folder cannot be opened: {error}."))?);
    tokio::task::spawn_blocking(opened).await.map_err(|error| error.to_string())?.map(ToolResult::success)
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// The file's path.
    #[serde(default)]
    file_path: String,
    /// The first line to read, from 1.
    #[serde(default, deserialize_with = "paging::count")]
    start_line: usize,
    /// How many lines to read. Leave it out for all.
    #[serde(default, deserialize_with = "paging::count")]
    line_count: usize,
}

pub(crate) struct FileRead {
    folder: PathBuf,
    default_path: Option<String>,
}

impl FileRead {
    pub fn new(spec: &FileReadSpec, base: &Path) -> Self {
        Self { folder: base.join(spec.base_dir.as_deref().unwrap_or(".")), default_path: spec.file_path.clone() }
    }
}

#[async_trait]
impl CrewAiTool for FileRead {
    fn description(&self) -> String {
        match &self.default_path {
            Some(path) => format!("Reads a text file. With no file_path, it reads {path}."),
            None => "Reads a text file.".to_owned(),
        }
    }

    fn parameters(&self) -> Value {
        let mut schema = schema_of::<Read>();
        for property in
            schema["properties"].as_object_mut().into_iter().flatten().filter_map(|(_, it)| it.as_object_mut())
        {
            property.shift_remove("default");
        }
        schema["required"] = if self.default_path.is_some() { json!([]) } else { json!(["file_path"]) };
        schema
    }

    async fn run(&self, arguments: Value) -> Result<ToolResult, String> {
        let Read { file_path, start_line, line_count } = read(&arguments)?;
        // The file that the crew's author named may be anywhere.
        let named = self.default_path.as_ref().filter(|path| file_path.trim().is_empty() || file_path == **path);
        let (folder, path) = match named.map(|path| self.folder.join(path)) {
            Some(file) => {
                (file.parent().unwrap_or(&file).to_owned(), file.file_name().unwrap_or_default().display().to_string())
            }
            None => (self.folder.clone(), file_path),
        };
        within(folder, move |folder| {
            let text = folder.read(&path)?;
            let lines = text.split_inclusive('\n').skip(start_line.saturating_sub(1));
            let part: String = lines.take(if line_count == 0 { usize::MAX } else { line_count }).collect();
            if part.is_empty() && start_line > 1 {
                return Err(format!("`{path}` has only {} lines.", text.lines().count()));
            }
            Ok(part)
        })
        .await
    }
}

#[derive(Deserialize, JsonSchema)]
struct Write {
    /// The file's name.
    filename: String,
    /// All of its text.
    content: String,
    /// Its folder, which is made if it is missing.
    #[serde(default)]
    directory: String,
    /// Replace the file if it exists.
    #[serde(default)]
    #[schemars(extend("type" = ["boolean", "string"], "default" = false))]
    overwrite: Value,
}

pub(crate) struct FileWriter {
    folder: PathBuf,
}

impl FileWriter {
    pub fn new(spec: &FileWriterSpec, base: &Path) -> Self {
        Self { folder: base.join(spec.base_dir.as_deref().unwrap_or(".")) }
    }
}

#[async_trait]
impl CrewAiTool for FileWriter {
    const CHANGES_NOTHING: bool = false;

    fn description(&self) -> String {
        "Writes a text file.".to_owned()
    }

    fn parameters(&self) -> Value {
        schema_of::<Write>()
    }

    async fn run(&self, arguments: Value) -> Result<ToolResult, String> {
        let Write { filename, content, directory, overwrite } = read(&arguments)?;
        let is_yes = |word: &str| ["true", "yes", "y", "on", "1"].contains(&word.trim().to_lowercase().as_str());
        let may_overwrite = overwrite == true || overwrite.as_str().is_some_and(is_yes);
        let path = Path::new(directory.trim()).join(filename.trim()).display().to_string();
        tokio::fs::create_dir_all(&self.folder)
            .await
            .map_err(|error| format!("The folder cannot be made: {error}."))?;
        within(self.folder.clone(), move |folder| {
            if folder.exists(&path) && !may_overwrite {
                return Err(format!(
                    "`{path}` already exists, and was not written. To replace it, set overwrite to true."
                ));
            }
            folder.write(&path, &content)
        })
        .await
    }
}

#[derive(Deserialize, JsonSchema)]
struct List {
    /// The folder's path.
    directory: String,
}

pub(crate) struct DirectoryRead {
    base: PathBuf,
    directory: Option<String>,
}

impl DirectoryRead {
    pub fn new(spec: &DirectoryReadSpec, base: &Path) -> Self {
        Self { base: base.to_owned(), directory: spec.directory.clone() }
    }
}

#[async_trait]
impl CrewAiTool for DirectoryRead {
    fn description(&self) -> String {
        format!("Lists every file in and below {}.", self.directory.as_deref().unwrap_or("a folder"))
    }

    fn parameters(&self) -> Value {
        if self.directory.is_some() { no_parameters() } else { schema_of::<List>() }
    }

    async fn run(&self, arguments: Value) -> Result<ToolResult, String> {
        let start = match self.directory {
            Some(_) => String::new(),
            None => read::<List>(&arguments)?.directory,
        };
        // Paths are shown from the project's folder, as the tool that reads them takes them.
        let fixed = PathBuf::from(self.directory.clone().unwrap_or_default());
        within(self.base.join(&fixed), move |folder| {
            let lines: String =
                folder.walk(&folder.find(&start)?).map(|file| format!("\n- {}", fixed.join(file).display())).collect();
            Ok(format!("File paths:{}", if lines.is_empty() { " there are none." } else { &lines }))
        })
        .await
    }
}
