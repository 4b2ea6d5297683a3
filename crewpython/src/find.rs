//! Finding a crew that is not in a `crew.py` beside its YAML.

use std::fs;
use std::path::{Path, PathBuf};

use crewcore::load::read_text;

/// The files that use `@CrewBase`: those in `package`, or else in the project's folder, in `src` and in its packages.
pub fn crew_files(dir: &Path, package: Option<&Path>) -> Vec<PathBuf> {
    let folders = match package {
        Some(package) => vec![package.to_owned()],
        None => [dir.to_owned(), dir.join("src")].into_iter().chain(children(&dir.join("src"))).collect(),
    };
    let has_a_crew = |path: &PathBuf| {
        path.extension().is_some_and(|kind| kind == "py")
            && read_text(path).is_ok_and(|text| text.lines().any(|line| line.starts_with("@CrewBase")))
    };
    let mut found: Vec<_> = folders.iter().flat_map(|folder| children(folder)).filter(has_a_crew).collect();
    found.sort();
    found
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
