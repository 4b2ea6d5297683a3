//! A handle on one folder. Every path is resolved by cap-std, which no `..` or symbolic link leads out of.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use cap_std::fs::{Dir, DirEntry, Metadata, OpenOptions};
use crewcore::base::text::{excerpt, nearest};

pub const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;
/// How many files are looked through for a model.
pub const MAX_WALKED: usize = 50_000;
/// Folders that are large and hold nothing of the user's own. They can still be named.
const NOT_WALKED: &[&str] = &[".git", ".venv", "__pycache__", "node_modules"];
/// How many entries of a folder are looked at together.
const BATCH: usize = 2048;

pub struct Folder {
    dir: Dir,
    /// Only for understanding an absolute path that is inside it.
    location: PathBuf,
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        Ok(Self { dir, location: path.canonicalize()? })
    }

    pub fn read(&self, path: &str) -> Result<String, String> {
        self.text(&self.find(path)?, MAX_FILE_BYTES).map_err(|reason| format!("`{path}` cannot be read: {reason}."))
    }

    pub fn list(&self, path: &str) -> Result<String, String> {
        let entries =
            self.dir.read_dir(self.find(path)?).map_err(|error| format!("`{path}` cannot be listed: {error}."))?;
        let entries = entries.flatten().filter(|entry| !holds_keys(entry.file_name().as_ref()));
        let name = |entry: DirEntry| {
            format!(
                "{}{}",
                entry.file_name().display(),
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" }
            )
        };
        let mut names: Vec<_> = entries.map(name).collect();
        names.sort();
        Ok(if names.is_empty() { "The folder is empty.".to_owned() } else { names.join("\n") })
    }

    pub fn write(&self, path: &str, content: &str) -> Result<String, String> {
        let given = self.relative(path);
        let target = match self.dir.canonicalize(given) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(given.to_owned()),
            resolved => resolved,
        };
        let written = target.and_then(unless_keys).and_then(|target| self.replace(&target, content));
        written.map_err(|error| format!("`{path}` cannot be written: {error}."))?;
        Ok(format!("Wrote {} to {path}.", crewcore::base::text::counted(content.chars().count(), "character")))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.dir.exists(self.relative(path))
    }

    /// Through a temporary file, so that a failure leaves the old text whole.
    fn replace(&self, target: &Path, content: &str) -> io::Result<()> {
        // Several tools may write to one folder at once.
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let parent = target.parent().unwrap_or(target);
        self.dir.create_dir_all(parent)?;
        let temporary = parent.join(format!(".crew-{}-{}", std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed)));
        let mut file = self.dir.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
        let kept = self.dir.metadata(target).map_or(Ok(()), |old| file.set_permissions(old.permissions()));
        let replaced = kept
            .and_then(|()| file.write_all(content.as_bytes()))
            .and_then(|()| self.dir.rename(&temporary, &self.dir, target));
        replaced.inspect_err(|_| drop(self.dir.remove_file(&temporary)))
    }

    pub fn text(&self, path: &Path, limit: u64) -> Result<String, String> {
        crate::as_text(&path.to_string_lossy(), &self.bytes(path, limit)?)
    }

    pub fn bytes(&self, path: &Path, limit: u64) -> Result<Vec<u8>, String> {
        // Looked at before it is opened, because opening a pipe would wait for ever.
        match self.dir.metadata(path).map_err(|error| error.to_string())? {
            found if found.is_dir() => return Err("it is a folder, so list it".to_owned()),
            found if !found.is_file() => return Err("it is not a regular file".to_owned()),
            found if found.len() > limit => return Err(format!("it is larger than the limit of {} MiB", limit >> 20)),
            _ => {}
        }
        self.dir.read(path).map_err(|error| error.to_string())
    }

    pub fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.dir.metadata(path)
    }

    /// The real path of something that exists, and that may be served.
    pub fn resolve(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        self.dir.canonicalize(self.inside(path.as_ref())).and_then(unless_keys)
    }

    /// Calls `visit` with each file below `start` that a person would see there, in no order. It goes on
    /// while `visit` says so, and follows no link.
    pub fn visit_files(&self, start: &Path, visit: &mut dyn FnMut(PathBuf, &Metadata) -> bool) -> io::Result<()> {
        let mut pending = vec![start.strip_prefix(".").unwrap_or(start).to_owned()];
        while let Some(folder) = pending.pop() {
            let entries = self.dir.read_dir(Path::new(".").join(&folder))?;
            let mut entries = entries.filter(|entry| entry.as_ref().map_or(true, is_walked));
            // The first few come at once, for a caller that wants only one.
            for size in std::iter::once(16).chain(std::iter::repeat(BATCH)) {
                let batch = entries.by_ref().take(size).collect::<io::Result<Vec<_>>>()?;
                for (entry, metadata) in batch.iter().zip(metadata_of(&batch)) {
                    match metadata {
                        Ok(found) if found.is_dir() => pending.push(folder.join(entry.file_name())),
                        Ok(found) if !visit(folder.join(entry.file_name()), &found) => return Ok(()),
                        Ok(_) => {}
                        Err(error) if error.kind() == ErrorKind::NotFound => {}
                        Err(error) => return Err(error),
                    }
                }
                if batch.len() < size {
                    break;
                }
            }
        }
        Ok(())
    }

    /// As [`Self::resolve`], with an error that lists the nearest files.
    pub fn find(&self, path: &str) -> Result<PathBuf, String> {
        self.resolve(path.trim()).map_err(|error| {
            let files: Vec<_> = self.walk(Path::new(".")).collect();
            let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
            let (namesakes, others): (Vec<_>, Vec<_>) =
                files.iter().map(String::as_str).partition(|file| Path::new(file).ends_with(name) && !name.is_empty());
            let near: Vec<_> = namesakes
                .into_iter()
                .chain(nearest(self.relative(path).to_str().unwrap_or(name), others, 5))
                .take(5)
                .collect();
            let reason = match error.kind() {
                ErrorKind::NotFound => "does not exist".to_owned(),
                _ => format!("cannot be used: {error}"),
            };
            let hint = if near.is_empty() {
                "There are no files.".to_owned()
            } else {
                format!("The nearest files are: {}", near.join(", "))
            };
            format!("`{}` {reason}. {hint}", excerpt(path, 200))
        })
    }

    /// The files below `start`, nearest first, up to [`MAX_WALKED`] entries. Symbolic links are not followed.
    pub fn walk(&self, start: &Path) -> impl Iterator<Item = String> {
        let mut pending = VecDeque::from([(start.to_owned(), self.dir.is_dir(start))]);
        let visit = move || {
            let (path, is_folder) = pending.pop_front()?;
            let entries =
                is_folder.then(|| self.dir.read_dir(&path)).into_iter().flatten().flatten().flatten().take(MAX_WALKED);
            let mut inside: Vec<_> = entries
                .filter_map(|entry| {
                    Some((entry.file_name(), entry.file_type().ok().filter(|kind| !kind.is_symlink())?.is_dir()))
                })
                .collect();
            inside.retain(|(name, _)| !holds_keys(name.as_ref()) && !NOT_WALKED.iter().any(|skipped| name == skipped));
            inside.sort();
            pending.extend(inside.into_iter().map(|(name, is_folder)| (path.join(name), is_folder)));
            Some((!is_folder).then(|| path.strip_prefix(".").unwrap_or(&path).display().to_string()))
        };
        std::iter::from_fn(visit).take(MAX_WALKED).flatten()
    }

    fn relative<'a>(&self, path: &'a str) -> &'a Path {
        self.inside(Path::new(path.trim()))
    }

    fn inside<'a>(&self, path: &'a Path) -> &'a Path {
        let path = path.strip_prefix(&self.location).unwrap_or(path);
        if path.as_os_str().is_empty() || path == Path::new("/") { Path::new(".") } else { path }
    }
}

/// The served folder is often the project's own, where its keys and its journal are.
fn holds_keys(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    path.iter().any(|part| part.eq_ignore_ascii_case(".crew"))
        || name == ".env"
        || (name.starts_with(".env.") && name != ".env.example")
}

fn unless_keys(path: PathBuf) -> io::Result<PathBuf> {
    if holds_keys(&path) { Err(io::Error::other(".env files and .crew are never served")) } else { Ok(path) }
}

fn is_walked(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    // Office keeps `~$NAME` beside a file that is open.
    let is_hidden = [".", "~$"].iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()));
    !is_hidden && !NOT_WALKED.iter().any(|skipped| name == *skipped)
}

/// This is most of what an unchanged folder costs a run, so a second thread takes half of a large batch.
fn metadata_of(entries: &[DirEntry]) -> Vec<io::Result<Metadata>> {
    let look_at = |entries: &[DirEntry]| Vec::from_iter(entries.iter().map(DirEntry::metadata));
    if entries.len() < BATCH / 8 {
        return look_at(entries);
    }
    let (first, second) = entries.split_at(entries.len() / 2);
    std::thread::scope(|scope| {
        let helper = scope.spawn(|| look_at(second));
        let mut all = look_at(first);
        all.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        all
    })
}
