//! Starting the Python that serves a file's functions, or a CrewAI project's code. It needs nothing installed.

use crewcore::plan::server::{Process, Python};
use serde_json::json;

/// The sources travel in this variable, so that no file is written and the list of processes stays readable.
const SOURCES_VARIABLE: &str = "CREWKIT_SOURCES";

/// It first takes the working directory off the path, where a project's `json.py` would hide Python's own.
const LAUNCHER: &str = "import sys; sys.path[:] = filter(None, sys.path); import json, os, types
for name, source in json.loads(os.environ.pop('CREWKIT_SOURCES')):
    module = sys.modules[name] = types.ModuleType(name); exec(compile(source, name, 'exec'), vars(module))
module.main(*sys.argv[1:])";

macro_rules! sources {
    ($($module:literal),*) => {
        json!([$([$module, include_str!(concat!("../../python/", $module, ".py"))]),*])
    };
}

pub(crate) fn process(python: &Python, interpreter: &Process) -> Result<Process, String> {
    let (file, function, sources) = match python {
        Python::Functions { file, function } => {
            (file, function.clone(), sources!("crewkit_wire", "crewkit_hints", "crewkit_functions"))
        }
        Python::Bridge { file } => {
            (file, None, sources!("crewkit_wire", "crewkit_construct", "crewkit_describe", "crewkit_bridge"))
        }
    };
    if !file.is_file() {
        return Err(format!("there is no file {}; write its path from the project's folder", file.display()));
    }
    let mut process = interpreter.clone();
    process.args =
        ["-c".to_owned(), LAUNCHER.to_owned(), file.display().to_string()].into_iter().chain(function).collect();
    process.env.insert(SOURCES_VARIABLE.to_owned(), sources.to_string());
    process.env.entry("PYTHONIOENCODING".to_owned()).or_insert_with(|| "utf-8".to_owned());
    Ok(process)
}
