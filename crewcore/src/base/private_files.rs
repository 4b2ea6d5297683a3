//! Files and folders that only their owner can read.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::path::Path;

/// Opens it for writing, and makes it if it is missing.
pub fn private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).write(true).truncate(false).open(path)
}

/// Makes it if it is missing, with a file that keeps it out of git.
pub fn private_folder(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    private_file(&path.join(".gitignore"))?.write_all(b"*\n")
}
