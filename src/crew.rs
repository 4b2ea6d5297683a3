//! A crew that has been checked and can be run.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crewcore::base::problem::Problem;
use crewcore::plan::Wiring;
use crewcore::spec::CrewSpec;
use crewcore::values::context::States;
use serde_json::Value;

use crate::companion::Companion;
use crate::folder::Folder;
use crate::schema::Validator;
use crate::{Hooks, Runtime};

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
    pub companion: Option<Arc<dyn Companion>>,
    pub states: States,
    pub person: Option<Arc<dyn crate::Person>>,
    pub journal: Option<Arc<dyn crate::Journal>>,
    pub pacer: Arc<crate::pacer::Pacer>,
    pub runtime: Runtime,
}

impl Definition {
    pub fn journal(&self) -> Option<&Arc<dyn crate::Journal>> {
        self.journal.as_ref().or(self.runtime.0.settings.journal.as_ref())
    }

    /// Says why `answer` is not what the task's `output_json` asks for.
    pub fn check_answer(&self, task: &str, answer: &Value) -> Result<(), String> {
        self.validators.get(task).map_or(Ok(()), |validator| validator.check(answer))
    }
}

impl Crew {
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
        let ours = &self.0.spec;
        let theirs = &other.0.spec;
        // Where a schema was read from is no part of the work.
        *ours == CrewSpec { schema_files: ours.schema_files.clone(), ..theirs.clone() }
            && ours.tasks.keys().eq(theirs.tasks.keys())
    }
}

impl fmt::Debug for Crew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Crew").field(&self.0.spec).finish()
    }
}
