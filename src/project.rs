//! From a project's folder to a builder.

use std::path::Path;

use crewcore::load::{self, Found, find_project};
use crewcore::values::reading::Reading;

use crate::{Crew, CrewBuilder};

impl Crew {
    /// Starts from a project, given as its folder or its crew file. Add code to it, then `build` it.
    ///
    /// ```no_run
    /// # use crewkit::prelude::*;
    /// let crew = Crew::from_dir("my-crew").edit_agent("reader", |agent| agent.max_iter(5)).build()?;
    /// # Ok::<(), crewkit::Error>(())
    /// ```
    ///
    /// With the feature `crewai`, a CrewAI project's `crew.py` is read too. If `CREW_PYTHON` is set and the project has
    /// code of its own, that interpreter is started here, which blocks for some seconds.
    pub fn from_dir(path: impl AsRef<Path>) -> CrewBuilder {
        read(path.as_ref(), Reading::Bridged)
    }

    /// As [`from_dir`](Self::from_dir) without the feature `crewai`: it reads no Python, and takes none of CrewAI's
    /// tools by name. A run that was begun that way needs such a crew to go on.
    pub fn from_dir_without_python(path: impl AsRef<Path>) -> CrewBuilder {
        read(path.as_ref(), Reading::Yaml)
    }
}

/// As [`read`], for the crew that a flow's `from_declaration` names.
#[cfg(feature = "flow")]
pub(crate) fn read_declaration(path: &Path, furthest: Reading) -> CrewBuilder {
    read_found(path, load::find_declaration(path), furthest)
}

/// Reads the project as far as `furthest`, if it has that much.
pub(crate) fn read(path: &Path, furthest: Reading) -> CrewBuilder {
    read_found(path, find_project(path), furthest)
}

pub(crate) fn read_found(path: &Path, found: Found, furthest: Reading) -> CrewBuilder {
    #[cfg(feature = "crewai")]
    if furthest != Reading::Yaml
        && let Some(builder) = crate::crewai::read(path, &found, furthest)
    {
        return builder;
    }
    let reading = if furthest == Reading::Yaml { furthest } else { crate::define::DEFAULT_READING };
    match found {
        Ok((dir, files)) => CrewBuilder::of_read(dir, load::parse(&files, reading)),
        Err(error) => CrewBuilder::of_read(path.to_owned(), Err(error)),
    }
}
