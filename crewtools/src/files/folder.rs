//! A handle on one folder. Every path is resolved by cap-std, which no `..` or symbolic link leads out of.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use cap_std::fs::{Dir, OpenOptions};
use crewcore::base::text::{excerpt, nearest};

const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;
pub(crate) const MAX_WALKED: usize = 50_000;
/// Folders that are large and hold nothing of the user's own. They can still be named.
const NOT_WALKED: &[&str] = &[".git", ".venv", "__pycache__", "node_modules"];

pub(crate) struct Folder {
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
        let name = |entry: cap_std::fs::DirEntry| {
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
        // Looked at before it is opened, because opening a pipe would wait for ever.
        match self.dir.metadata(path).map_err(|error| error.to_string())? {
            found if found.is_dir() => return Err("it is a folder, so list it".to_owned()),
            found if !found.is_file() => return Err("it is not a regular file".to_owned()),
            found if found.len() > limit => return Err(format!("it is larger than the limit of {} MiB", limit >> 20)),
            _ => {}
        }
        let bytes = self.dir.read(path).map_err(|error| error.to_string())?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            Err(format!("it is {} bytes of binary data", bytes.len()))
        } else {
            Ok(text.replace("\r\n", "\n"))
        }
    }

    /// The real path of something that exists. The error for one that does not lists the nearest files that do.
    pub fn find(&self, path: &str) -> Result<PathBuf, String> {
        self.dir.canonicalize(self.relative(path)).and_then(unless_keys).map_err(|error| {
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
        let path = Path::new(path.trim());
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
