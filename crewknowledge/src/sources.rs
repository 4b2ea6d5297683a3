//! The files that a source names. As with `files`, no path or link leads out of the folder, or to its keys.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crewcore::base::problem::{Located, Problem};
use crewcore::base::text::{likely, quoted};
use crewcore::spec::{KnowledgeSource, SourceContent};
use crewdocs::{Folder, MAX_FILE_BYTES, MAX_WALKED, Metadata};
use globset::{GlobBuilder, GlobMatcher};

const MAX_FILES: usize = 1_000_000;
const OWN_FOLDER: &str = "knowledge";

/// A fault and its fix.
type Fault = (String, String);

pub(crate) struct Found {
    folder: Folder,
    start: PathBuf,
    glob: Option<GlobMatcher>,
    is_one_file: bool,
}

pub(crate) struct File {
    path: PathBuf,
    /// It changes whenever the file may have.
    pub stamp: String,
}

impl File {
    pub fn name(&self) -> String {
        self.path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }
}

/// Why a source names no file, if it does not.
pub fn check_source(project: &Path, source: &Located<KnowledgeSource>) -> Option<Problem> {
    let SourceContent::Path(path) = &source.content else { return None };
    Found::at(project, path).err().map(|(fault, fix)| source.place.error(fault, fix))
}

impl Found {
    /// In `knowledge/` if it is there, and else in the project.
    pub fn at(project: &Path, path: &str) -> Result<Self, Fault> {
        let folders = || [project.join(OWN_FOLDER), project.to_owned()].into_iter().flat_map(|it| Folder::open(&it));
        let fault = |reason: &str, fix: &str| (format!("the knowledge source `{path}` {reason}"), fix.to_owned());
        let mut refusal = None;
        for folder in folders().filter(|_| !path.is_empty()) {
            match Self::within(folder, path) {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => refusal = Some(fault("has no files", "put some there, or remove it")),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    let fix = "name files within the project; `knowledge/` itself may be a link to another folder";
                    refusal = Some(fault(&format!("cannot be used: {error}"), fix));
                }
            }
        }
        Err(refusal.unwrap_or_else(|| {
            let near: Vec<_> =
                folders().flat_map(|it| it.walk(Path::new(".")).take(MAX_WALKED).collect::<Vec<_>>()).collect();
            let fix =
                likely(path, near.iter().map(String::as_str)).map(|name| format!("did you mean {}?", quoted([name])));
            fault("does not exist", fix.as_deref().unwrap_or("put it in the project's folder `knowledge/`"))
        }))
    }

    /// `None` if it has no files.
    fn within(folder: Folder, path: &str) -> std::io::Result<Option<Self>> {
        let is_special = |text: &str| text.contains(['*', '?', '[', '{']);
        let (start, glob) = match folder.resolve(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && is_special(path) => {
                let parts: Vec<_> = path.split('/').collect();
                let (start, pattern) = parts.split_at(parts.iter().take_while(|part| !is_special(part)).count());
                let glob = GlobBuilder::new(&pattern.join("/")).literal_separator(true).build();
                (folder.resolve(start.join("/"))?, Some(glob.map_err(std::io::Error::other)?.compile_matcher()))
            }
            start => (start?, None),
        };
        let is_one_file = !folder.metadata(&start)?.is_dir();
        let found = Self { folder, start, glob, is_one_file };
        let mut has_files = false;
        found.visit(&mut |_, _| {
            has_files = true;
            false
        })?;
        Ok(has_files.then_some(found))
    }

    fn visit(&self, visit: &mut dyn FnMut(PathBuf, &Metadata) -> bool) -> std::io::Result<()> {
        if self.is_one_file {
            visit(self.start.clone(), &self.folder.metadata(&self.start)?);
            return Ok(());
        }
        self.folder.visit_files(&self.start, &mut |path, metadata| {
            let below = path.strip_prefix(&self.start).unwrap_or(&path);
            !self.glob.as_ref().is_none_or(|glob| glob.is_match(below)) || visit(path, metadata)
        })
    }

    /// In the order of their names.
    pub fn files(&self) -> Result<Vec<File>, String> {
        let mut files = Vec::new();
        let listed = self.visit(&mut |path, metadata| {
            let target = metadata.is_symlink().then(|| self.folder.metadata(&path).ok()).flatten();
            files.push(File { stamp: stamp(target.as_ref().unwrap_or(metadata)), path });
            files.len() <= MAX_FILES
        });
        listed.map_err(|error| format!("its files cannot be listed: {error}\n  fix: check their permissions"))?;
        if files.len() > MAX_FILES {
            return Err(format!("it has more than the limit of {MAX_FILES} files\n  fix: name fewer"));
        }
        files.sort_unstable_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        Ok(files)
    }

    pub fn read(&self, file: &File) -> Result<Vec<u8>, String> {
        // A link within the folder may lead to its keys.
        let target = self.folder.resolve(&file.path).map_err(|error| error.to_string())?;
        self.folder.bytes(&target, MAX_FILE_BYTES)
    }
}

/// A copy may keep a file's size and its time of writing, but not the time at which it was changed.
#[cfg(unix)]
fn stamp(metadata: &Metadata) -> String {
    use crewdocs::MetadataExt;
    format!("{} {} {}", metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn stamp(metadata: &Metadata) -> String {
    format!("{} {:?}", metadata.len(), metadata.modified().ok())
}
