//! Modules: those of the project are read, and any other is only a name.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crewcore::base::problem::Place;
use crewcore::load::shown;
use ruff_python_ast::{StmtImport, StmtImportFrom};

use super::Interpreter;
use crate::source::Source;
use crate::value::{Frame, Id, Kind, Object, Value};

/// The folders that would be on Python's path: each from the crew's own up to the project's, and `src`.
pub(super) fn roots(dir: &Path, file: &Path) -> Vec<PathBuf> {
    let plain = |path: &Path| PathBuf::from(shown(path));
    let dir = plain(dir);
    let above = file.ancestors().skip(1).map(plain).take_while(|folder| folder.starts_with(&dir));
    let mut roots: Vec<_> = above.collect();
    roots.reverse();
    roots.insert(0, dir.join("src"));
    roots
}

impl Interpreter<'_> {
    /// Reads a file, or a package's folder, once.
    pub fn module(&mut self, path: &Path) -> Id {
        let path = PathBuf::from(shown(path));
        if let Some(id) = self.modules.get(&path) {
            return *id;
        }
        let place = Place::file(&shown(&path));
        let id = self.add(Object::new(Kind::Module, &place));
        self.modules.insert(path.clone(), id);
        let is_a_package = path.extension().is_none_or(|kind| kind != "py");
        let file = if is_a_package { path.join("__init__.py") } else { path.clone() };
        // A module is the same whichever branch is the first to import it.
        let doubt = self.doubt.take();
        let tries = std::mem::take(&mut self.tries);
        let absolute = std::path::absolute(&file).unwrap_or_default().display().to_string();
        self.set(id, "__file__", Value::text(absolute).at(&place));
        self.set(id, "__name__", Value::text(path.file_stem().unwrap_or_default().to_string_lossy()).at(&place));
        if is_a_package {
            self.set(id, "__path__", Value::text(path.display().to_string()).at(&place));
        }
        match file.is_file().then(|| Source::read(&file)) {
            Some(Ok((source, module))) => drop(self.block(&module.body, &Frame { source: Rc::new(source), scope: id })),
            Some(Err(problem)) => self.problems.push(problem),
            None => {}
        }
        self.doubt = doubt;
        self.tries = tries;
        id
    }

    /// The module `name` in a folder. As in Python, a file comes before a folder that has no `__init__.py`.
    fn module_in(&mut self, folder: &Path, name: &str) -> Option<Id> {
        let package = folder.join(name);
        let file = folder.join(format!("{name}.py"));
        let is_the_file = file.is_file() && !package.join("__init__.py").is_file();
        let path = if is_the_file { file } else { Some(package).filter(|package| package.is_dir())? };
        Some(self.module(&path))
    }

    pub(super) fn submodule(&mut self, package: Id, name: &str) -> Option<Value> {
        let folder = PathBuf::from(self.object(package).fields.get("__path__")?.string()?);
        self.module_in(&folder, name).map(Value::Object)
    }

    fn top_module(&mut self, name: &str) -> Value {
        // A project's own `crewai` folder, or the `crew.py` of one that is called that, does not hide the library.
        let roots = if name.starts_with("crewai") && !self.roots[0].join(name).is_dir() {
            Vec::new()
        } else {
            self.roots.clone()
        };
        let found = roots.iter().find_map(|root| self.module_in(root, name));
        found.map_or_else(|| Value::External(name.into()), Value::Object)
    }

    fn descend<'n>(&mut self, top: Value, names: impl Iterator<Item = &'n str>, place: &Place) -> Value {
        names.fold(top, |module, name| match module.id().and_then(|package| self.submodule(package, name)) {
            Some(submodule) => submodule,
            None => self.attribute(&module, name, place),
        })
    }

    pub fn import_dotted(&mut self, dotted: &str, place: &Place) -> Value {
        let mut names = dotted.split('.');
        let top = self.top_module(names.next().unwrap_or_default());
        self.descend(top, names, place)
    }

    pub(super) fn import(&mut self, statement: &StmtImport, frame: &Frame) {
        let place = frame.source.place_of(statement);
        for alias in &statement.names {
            let module = self.import_dotted(&alias.name, &place);
            let top = alias.name.split('.').next().unwrap_or_default();
            let (name, value) = match &alias.asname {
                Some(name) => (name.as_str(), module),
                None => (top, self.top_module(top)),
            };
            self.set(frame.scope, name, value.at(&place));
        }
    }

    pub(super) fn import_from(&mut self, statement: &StmtImportFrom, frame: &Frame) {
        let place = frame.source.place_of(statement);
        let dotted = statement.module.as_deref().unwrap_or_default();
        let module = match frame.source.path.ancestors().nth(statement.level as usize) {
            _ if statement.level == 0 => self.import_dotted(dotted, &place),
            Some(folder) => {
                let package = Value::Object(self.module(folder));
                self.descend(package, dotted.split('.').filter(|name| !name.is_empty()), &place)
            }
            None => Value::unknown("this import is from above the project", &place),
        };
        for alias in &statement.names {
            if alias.name.as_str() == "*" {
                let all = self.object_of(&module).map(|module| module.fields.clone()).unwrap_or_default();
                self.afford(all.len());
                all.into_iter()
                    .filter(|(name, _)| !name.starts_with('_'))
                    .for_each(|(name, item)| self.set(frame.scope, &name, item));
            } else {
                let value = self.attribute(&module, &alias.name, &place);
                self.set(frame.scope, alias.asname.as_ref().unwrap_or(&alias.name), value.at(&place));
            }
        }
    }
}
