//! The files that a `#[crew]` embeds.

use std::path::{Path, PathBuf};

use crewcore::base::problem::{Place, Problem};
use crewcore::load::{self, Part, SourceFile};
use crewcore::spec::{CrewSpec, OutputSpec};
use crewcore::values::lockfile::{FILE_NAME, Lockfile, MAX_BYTES};
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Error, Expr, Result};

use crate::settings::{Settings, literal_text};

pub(super) struct Files {
    /// Named from the crate's folder, each with the setting that led to it.
    pub sources: Vec<SourceFile>,
    pub spans: Vec<Span>,
    /// The text of the lockfile, and of each schema file by the path that the YAML gives.
    pub others: Vec<(String, String)>,
    /// Every file that was read, so that editing one triggers a rebuild.
    pub watched: Vec<PathBuf>,
    root: PathBuf,
    project: PathBuf,
}

impl Files {
    pub fn read(settings: &Settings) -> Result<Self> {
        // Cargo's own variable, and the only one that the macro reads.
        let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());

        let mut files = Self {
            sources: Default::default(),
            spans: Default::default(),
            others: Default::default(),
            watched: Default::default(),
            project: root.clone(),
            root,
        };
        if let Some(config) = settings.get("config") {
            let path = files.path(config)?;
            let (project, found) = load::find_project(&path).map_err(|error| files.error(config.span(), error))?;
            files.project = project;
            found.into_iter().for_each(|file| files.add(file, config.span()));
        }
        for (key, part) in [("agents", Part::Agents), ("tasks", Part::Tasks)] {
            let Some(setting) = settings.get(key) else { continue };
            let file = SourceFile::read(part, &files.path(setting)?)
                .map_err(|problem| files.error(setting.span(), problem))?;
            if files.watched.contains(&PathBuf::from(&file.name)) {
                continue;
            }
            if let Some(other) = files.sources.iter().find(|other| other.part == part) {
                let fault = format!("`config` already brings {}\n  fix: remove `{key}`, or that file", other.name);
                return Err(Error::new_spanned(setting, fault));
            }
            files.add(file, setting.span());
        }
        Ok(files)
    }

    /// Embeds the schema files that are there now. Any other is looked for when the crew is built.
    pub fn embed_schemas(&mut self, spec: &CrewSpec) -> Result<()> {
        for output in spec.tasks.values().filter_map(|task| task.output_json.as_deref()) {
            let OutputSpec::Reference(reference) = output else { continue };
            let path = self.project.join(reference);
            if path.is_file() {
                let read = load::read_text(&path).and_then(|text| load::parse_schema(reference, &text).map(|_| text));
                self.others.push((reference.clone(), read.map_err(|problem| self.fault(&problem))?));
                self.watched.push(path);
            }
        }
        Ok(())
    }

    /// Embeds the project's lockfile, if it has one now. Otherwise one is looked for when the crew is built.
    pub fn embed_lockfile(&mut self) -> Result<()> {
        let path = self.project.join(FILE_NAME);
        if path.is_file() {
            let read = load::read_text_within(&path, MAX_BYTES);
            let read = read.and_then(|text| Lockfile::parse(&Place::file(FILE_NAME), &text).map(|_| text));
            self.others.push((FILE_NAME.to_owned(), read.map_err(|problem| self.fault(&problem))?));
            self.watched.push(path);
        }
        Ok(())
    }

    /// A problem as a compile error, at the setting that names its file.
    pub fn fault(&self, problem: &Problem) -> Error {
        let position = self.sources.iter().position(|file| Some(file.name.as_str()) == problem.file());
        self.error(position.map_or_else(Span::call_site, |position| self.spans[position]), problem)
    }

    fn add(&mut self, file: SourceFile, span: Span) {
        let path = PathBuf::from(&file.name);
        let name = path.strip_prefix(&self.root).unwrap_or(&path).display().to_string();
        self.sources.push(SourceFile { name, ..file });
        self.spans.push(span);
        self.watched.push(path);
    }

    fn path(&self, setting: &Expr) -> Result<PathBuf> {
        let fault = "expected a path from the crate's folder\n  fix: write it as a string literal";
        literal_text(setting).map(|path| self.root.join(path)).ok_or_else(|| Error::new_spanned(setting, fault))
    }

    fn error(&self, span: Span, fault: impl ToString) -> Error {
        Error::new(span, fault.to_string().replace(&Path::join(&self.root, "").display().to_string(), ""))
    }
}
