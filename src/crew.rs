//! A crew that has been checked and can be run.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crewcore::base::problem::{Place, Problem};
use crewcore::load::find_project;
use crewcore::plan::Wiring;
use crewcore::spec::CrewSpec;
use crewcore::values::context::States;
use serde::Serialize;

use crate::folder::Folder;
use crate::journal::Origin;
use crate::schema::Validator;
use crate::{Batch, CrewBuilder, Hooks, Kickoff, Resume, Runtime};

/// Agents and their tasks, checked and ready to run any number of times, also at once. It is cheap to clone.
///
/// Two crews are equal when they describe the same work, whether in YAML, with builders or with attributes. Code is
/// compared by its name.
#[derive(Clone)]
pub struct Crew(pub(crate) Arc<Definition>);

pub(crate) struct Definition {
    pub spec: CrewSpec,
    pub wiring: Wiring,
    pub warnings: Vec<Problem>,
    pub folder: Folder,
    pub validators: BTreeMap<String, Validator>,
    pub hooks: Vec<Arc<dyn Hooks>>,
    pub states: States,
    pub person: Option<Arc<dyn crate::Person>>,
    pub journal: Option<Arc<dyn crate::Journal>>,
    pub pacer: Arc<crate::local::Pacer>,
    pub runtime: Runtime,
}

impl Crew {
    /// Starts an empty crew.
    #[track_caller]
    pub fn builder() -> CrewBuilder {
        let mut builder = CrewBuilder::default();
        builder.spec.place = Place::caller();
        builder
    }

    /// Starts from a YAML project, given as its folder or its crew file. Add code to it, then `build` it.
    ///
    /// ```no_run
    /// # use crewkit::prelude::*;
    /// let crew = Crew::from_dir("my-crew").edit_agent("reader", |agent| agent.max_iter(5)).build()?;
    /// # Ok::<(), crewkit::Error>(())
    /// ```
    pub fn from_dir(path: impl AsRef<Path>) -> CrewBuilder {
        match find_project(path.as_ref()) {
            Ok((dir, files)) => CrewBuilder::of_files(dir, Ok(files)),
            Err(error) => CrewBuilder::of_files(path.as_ref().to_owned(), Err(error)),
        }
    }

    /// A run of the crew, which starts when it is awaited.
    ///
    /// `inputs` fill the `{placeholders}`: pairs, a map, a struct, or `()` for none.
    #[track_caller]
    pub fn kickoff(&self, inputs: impl Serialize) -> Kickoff {
        Kickoff::new(self.clone(), crate::inputs::gather(inputs))
    }

    /// Goes on with a run in the crew's [journal](CrewBuilder::journal), from the very call where it stopped.
    ///
    /// Finished calls are read back, and not made again. Tasks that the run had begun must be as they were.
    pub fn resume(&self, run: impl Into<Resume>) -> Kickoff {
        let resume = run.into();
        Kickoff::new(self.clone(), resume.inputs.clone()).with(|order| order.origin = Origin::Journal(resume))
    }

    /// One run for each set of inputs, several at a time. Await it for all the outcomes, or read them as a stream.
    ///
    /// The inputs are drawn only as they are needed, so there may be any number.
    pub fn kickoff_for_each<I>(&self, inputs: I) -> Batch
    where
        I: IntoIterator<Item: Serialize, IntoIter: Send + 'static>,
    {
        let crew = self.clone();
        Batch::new(futures::stream::iter(inputs.into_iter().map(move |inputs| crew.kickoff(inputs))))
    }

    /// The crew's name.
    pub fn name(&self) -> &str {
        self.0.spec.name()
    }

    /// What is doubtful in its configuration. Each run reports these too.
    pub fn warnings(&self) -> &[Problem] {
        &self.0.warnings
    }

    /// The runtime that it runs on.
    pub fn runtime(&self) -> &Runtime {
        &self.0.runtime
    }
}

impl PartialEq for Crew {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.0.spec, &other.0.spec);
        ours == theirs && ours.tasks.keys().eq(theirs.tasks.keys())
    }
}

impl fmt::Debug for Crew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Crew").field(&self.0.spec).finish()
    }
}
