//! Where a crew's relative paths start, and the variables that it sees.

use std::path::{Path, PathBuf};

use crewcore::base::problem::Problem;
use crewcore::base::vars::Environment;
use crewcore::load::dotenv;

use crate::pinning::Pinning;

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
}
