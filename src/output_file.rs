//! Writing a file so that a reader, or a crash, finds the old one or the new one and never a part.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// Fails as [`replace_with`] would for want of a folder or a permission, and leaves the file alone.
pub fn check_writable(path: &Path) -> io::Result<()> {
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    match fs::metadata(path) {
        Ok(existing) if existing.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(existing) if !existing.is_file() => Ok(()),
        _ => {
            let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            tempfile::tempfile_in(folder).map(drop)
        }
    }
}

pub(crate) fn replace(path: &Path, text: &str, create_directory: bool) -> io::Result<()> {
    replace_with(path, create_directory, |file| file.write_all(text.as_bytes()))
}

/// Replaces the file with what `write` writes.
pub fn replace_with(
    path: &Path,
    create_directory: bool,
    write: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> io::Result<()> {
    // A symbolic link is written through, not replaced.
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // Nor is a device or a pipe replaced.
        return write(&mut fs::File::create(path)?);
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    if create_directory {
        fs::create_dir_all(folder)?;
    }
    // `File::create_new`, because a temporary file is by default private to its owner.
    let mut file = tempfile::Builder::new().prefix(".crew-").make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    write(file.as_file_mut())?;
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
