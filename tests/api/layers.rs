//! Each layer imports only from itself and from those before it, as docs/internals/architecture.md says.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const CREWCORE: &[&str] = &["base", "values", "spec", "load", "prompts", "plan", "step", "run"];
const CREWKIT: &[&str] = &[
    "blocking companion error hooks inputs model_settings output_file pacer pins schema",
    "folder runtime tool tools",
    "checked_flow columns crew offline_check",
    "builtin define macros",
    "live",
    "crewai",
    "project",
    "journal",
    "runs",
    "kickoff",
    "adapter eval flow pinning serve temporal testing",
    "service",
    "internal",
];

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => path.extension().filter(|kind| *kind == "rs").map(|_| path.to_owned()).into_iter().collect(),
    }
}

fn code_of(file: &Path) -> String {
    let text = std::fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The first name of the path that `text` starts with, or of each path in its braces.
fn first_names(text: &str) -> Vec<&str> {
    let paths =
        text.strip_prefix('{').map_or(vec![text], |group| group.split('}').next().unwrap().split(',').collect());
    paths.into_iter().filter_map(|path| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next()).collect()
}

fn upward_imports(folder: &str, layers: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let layer_of = |module: &str| layers.iter().position(|layer| layer.split(' ').any(|name| name == module));
    let library = code_of(&root.join("lib.rs"));
    let exports = library.split("\npub use ").skip(1).filter_map(|export| export.split_once("::"));
    let homes: BTreeMap<_, _> =
        exports.flat_map(|(module, names)| first_names(names).into_iter().map(move |name| (name, module))).collect();
    let mut found = Vec::new();
    for file in sources(&root).into_iter().filter(|file| *file != root.join("lib.rs")) {
        let module = Path::new(file.strip_prefix(&root).unwrap().iter().next().unwrap()).file_stem().unwrap();
        let own = layer_of(module.to_str().unwrap()).unwrap_or_else(|| panic!("{module:?} is in no layer"));
        for name in code_of(&file).split("crate::").skip(1).flat_map(first_names) {
            if layer_of(name).or_else(|| layer_of(homes.get(name)?)).is_some_and(|layer| layer > own) {
                found.push(format!("{} imports {name}", file.display()));
            }
        }
    }
    found
}

#[test]
fn no_import_points_to_a_later_layer() {
    assert_eq!(upward_imports("crewcore/src", CREWCORE), [""; 0]);
    assert_eq!(upward_imports("src", CREWKIT), [""; 0]);
    let reversed: Vec<_> = CREWCORE.iter().copied().rev().collect();
    assert!(!upward_imports("crewcore/src", &reversed).is_empty());
}
