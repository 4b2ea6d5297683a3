//! Where a crew's relative paths start, and the variables that it sees.

use std::path::{Path, PathBuf};

use crewcore::base::problem::{Located, Place, Problem};
use crewcore::base::vars::Environment;
use crewcore::load::dotenv;
use crewcore::plan::server::Process;
use crewcore::spec::LlmSpec;

use crate::pins::Pinning;

#[derive(Clone)]
pub(crate) struct Folder {
    /// Absolute, so that a later change of working directory moves nothing.
    pub path: PathBuf,
    pub environment: Environment,
    pub pins: Pinning,
    /// What `command: crew` means. Unset, it is looked for on `PATH` like any other.
    pub own_program: Option<PathBuf>,
}

impl Folder {
    /// With no folder given it is the working directory, whose `.env` is not ours to read.
    pub fn open(given: Option<&Path>, problems: &mut Vec<Problem>) -> Self {
        let path = given.unwrap_or(Path::new("."));
        let environment = given.and_then(|path| dotenv::read(path).map_err(|problem| problems.push(problem)).ok());
        Self {
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            environment: environment.unwrap_or_default(),
            pins: Pinning::default(),
            own_program: None,
        }
    }

    /// With the variables and pins of a flow's folder beneath its own.
    #[cfg(feature = "flow")]
    pub fn within(self, outer: &Self) -> Self {
        Self {
            environment: self.environment.within(&outer.environment),
            pins: self.pins.within(&outer.pins),
            own_program: outer.own_program.clone(),
            ..self
        }
    }

    /// Makes `command: crew` the program that is running, if that is `crew`.
    pub fn find_own_program(&self, process: &mut Process) {
        if let Some(program) = self.own_program.as_ref().filter(|_| process.command == "crew") {
            process.command = program.display().to_string();
        }
    }

    /// The model that `MODEL` names. A CrewAI project's `.env` has more names for it, and for its address.
    pub fn model(&self, is_from_crewai: bool) -> Option<Located<LlmSpec>> {
        let names: &[_] = if is_from_crewai { &["MODEL", "MODEL_NAME", "OPENAI_MODEL_NAME"] } else { &["MODEL"] };
        let (variable, model) = self.environment.first(names)?;
        let address = self.environment.first(&["BASE_URL", "OPENAI_API_BASE", "OPENAI_BASE_URL", "API_BASE"]);
        let address = address.filter(|(name, _)| is_from_crewai && !name.starts_with("OPENAI"));
        let value = LlmSpec { base_url: address.map(|(_, url)| url.into()), ..LlmSpec::named(model.trim()) };
        Some(Located { value, place: Place::file(variable) })
    }
}
