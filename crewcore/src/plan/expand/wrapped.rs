//! The settings of tools that have no server, expanded.

use std::path::Path;

use super::Expander;
use super::server::{exposure, with_home};
use crate::base::problem::{Located, Place};
use crate::base::secret_guess::name_suggests_a_secret;
use crate::plan::server::{Api, Command, Document, Process, Python, Target};
use crate::spec::{Address, Builtin, SerperSpec, ServerSpec, Wrapped};

/// The variable that names the interpreter, and that lets a CrewAI project's own code run.
pub const PYTHON_VARIABLE: &str = "CREW_PYTHON";

impl Expander<'_> {
    pub(super) fn wrapped(
        &mut self,
        name: &str,
        wrapped: &Wrapped,
        spec: &Located<ServerSpec>,
        dir: &Path,
    ) -> Option<Target> {
        let place = &spec.place;
        Some(match wrapped {
            Wrapped::Command { description, parameters } => Target::Command(Command {
                name: name.to_owned(),
                description: description.clone(),
                parameters: parameters.clone(),
                process: self.process(&spec.endpoint, place, dir)?,
            }),
            Wrapped::Python { file, function } => {
                let process = self.process(&spec.endpoint, place, dir);
                let file = dir.join(self.plain(&with_home(file), place)?);
                let process = Process { command: self.interpreter(dir), ..process? };
                Target::Python(Python::Functions { file, function: function.clone() }, process)
            }
            Wrapped::OpenApi { document } => Target::Api(self.api(name, document, spec, dir)?),
            Wrapped::Agent => {
                let address = spec.endpoint.url.as_ref()?;
                let (url, headers) = (self.url(address, place), self.headers(&spec.endpoint.headers, place));
                let (url, headers) = url.zip(headers)?;
                self.problems.extend(exposure(&format!("the agent `{name}`"), &url, &headers, address, place));
                Target::Agent(url, headers)
            }
        })
    }

    /// `CREW_PYTHON`, else the project's `.venv`, else `python3`.
    pub fn interpreter(&self, dir: &Path) -> String {
        if let Some(named) = self.environment.get(PYTHON_VARIABLE) {
            let named = with_home(named.trim());
            // A relative path is tried from where the command was given, and then from the project's folder.
            let candidates = [std::path::absolute(&named).unwrap_or_default(), dir.join(&named)];
            let found = candidates.into_iter().find(|path| named.contains(std::path::is_separator) && path.is_file());
            return found.map_or(named, |path| path.display().to_string());
        }
        let own = [".venv/bin/python", ".venv/Scripts/python.exe"].map(|path| dir.join(path));
        own.iter().find(|path| path.is_file()).map_or_else(|| "python3".to_owned(), |path| path.display().to_string())
    }

    fn api(&mut self, name: &str, document: &Address, spec: &Located<ServerSpec>, dir: &Path) -> Option<Api> {
        let Located { value: ServerSpec { endpoint, .. }, place } = spec;
        let headers = self.headers(&endpoint.headers, place);
        let base_url = endpoint.url.as_ref().map(|address| self.url(address, place));
        let document = match self.plain(&with_home(document.expose()), place)? {
            url if url.contains("://") => Document::Url(self.url(document, place)?),
            path => Document::File(dir.join(path)),
        };
        let api = Api { document, base_url: base_url.map_or(Some(None), |url| url.map(Some))?, headers: headers? };
        if let Some((url, written)) = api.base_url.as_ref().zip(endpoint.url.as_ref()) {
            self.problems.extend(exposure(&format!("the API `{name}`"), url, &api.headers, written, place));
        }
        Some(api)
    }

    /// Notes the secrets of a built-in tool. A missing key is a warning, since the agent may do without that tool.
    pub fn builtin(&mut self, builtin: &Builtin, place: &Place) {
        const KEY: &str = SerperSpec::KEY_VARIABLE;
        let Builtin::Serper(serper) = builtin else { return };
        if let Some(address) = &serper.base_url {
            self.url(address, place);
        }
        match self.environment.get(KEY) {
            Some(key) => self.secrets.add(KEY, &key),
            None => self.problems.push(place.warning(
                format!("{KEY} is not set, so every web search will fail"),
                "set it in the environment or in .env",
            )),
        }
    }

    /// Notes the secrets of a process that gets the whole environment.
    pub fn whole_environment(&mut self) {
        let own =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        // The shell's `PWD` and `SSH_AUTH_SOCK` are paths, whatever their names suggest.
        let own = own.filter(|(name, value)| name_suggests_a_secret(name) && !Path::new(value).exists());
        let of_project: Vec<_> = self.environment.dotenv().map(|(name, value)| (name.to_owned(), value)).collect();
        for (name, value) in of_project.into_iter().chain(own) {
            self.note(&[&name], &value);
        }
    }
}
