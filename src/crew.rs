//! A crew that has been checked and can be run.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crewcore::base::problem::{Place, Problem};
use crewcore::base::text::suggest;
use crewcore::plan::{Plan, Wiring, validate};
use crewcore::run::{PlannedCrew, run_crew};
use crewcore::spec::CrewSpec;
use crewcore::step::{Backend, StepPath, Steps};
use crewcore::values::context::States;
use crewcore::values::report::Report;
use serde_json::Value;

use crate::checked_flow::FlowDefinition;
use crate::companion::Companion;
use crate::folder::Folder;
use crate::schema::Validator;
use crate::{Failure, Hooks, Inputs, Runtime};

/// The option of a run that names its flow's file, from the project's folder.
pub const FLOW_FILE: &str = "flow";

/// Agents and their tasks, checked and ready to run any number of times, also at once. It is cheap to clone.
///
/// Two crews are equal when they describe the same work, whether in YAML, with builders or with attributes. Code is
/// compared by its name.
#[derive(Clone)]
pub struct Crew(pub(crate) Arc<Definition>);

/// A flow is defined as a crew with no tasks, which has the flow's settings, its methods and its crews.
#[derive(Clone)]
pub(crate) struct Definition {
    pub spec: CrewSpec,
    pub wiring: Wiring,
    pub warnings: Vec<Problem>,
    /// What is wrong with its knowledge, memory, skills or input files. It stops a run that would use them.
    pub knowledge_faults: Vec<Problem>,
    pub folder: Folder,
    pub validators: BTreeMap<String, Validator>,
    pub hooks: Vec<Arc<dyn Hooks>>,
    pub companion: Option<Arc<dyn Companion>>,
    pub states: States,
    pub person: Option<Arc<dyn crate::Person>>,
    pub journal: Option<Arc<dyn crate::Journal>>,
    pub pacer: Arc<crate::pacer::Pacer>,
    pub runtime: Runtime,
    pub flow: Option<Arc<FlowDefinition>>,
    /// A flow's crews, by the names that the paths of their steps give.
    pub inner: BTreeMap<String, Crew>,
    /// True for the crew that reads a person's feedback, since a label needs no reading.
    pub may_lack_a_model: bool,
}

impl Definition {
    /// Itself, and then any crews within it.
    pub fn crews(&self) -> impl Iterator<Item = &Self> + Clone {
        [self].into_iter().chain(self.inner.values().map(|crew| &*crew.0))
    }

    /// The crew whose step this is.
    #[cfg(feature = "temporal")]
    pub fn crew_at(&self, path: &StepPath) -> &Self {
        path.crew_name().and_then(|name| self.inner.get(&name)).map_or(self, |crew| &crew.0)
    }

    /// The names of its tasks, or of a flow's methods.
    pub fn parts(&self) -> Vec<String> {
        self.flow.as_ref().map_or_else(|| self.spec.tasks.keys().cloned().collect(), |flow| flow.method_names())
    }

    /// The fault, if `name` is none of its tasks or methods.
    pub fn check_part(&self, name: &str) -> Option<Problem> {
        let parts = self.parts();
        let lack = if self.flow.is_some() { "the flow has no method" } else { "the crew has no task" };
        let fix = || suggest(name, parts.iter().map(String::as_str), "correct it");
        (!parts.iter().any(|part| part == name)).then(|| Place::default().error(format!("{lack} `{name}`"), fix()))
    }

    /// Drives the loop. What it comes to goes to `report`.
    pub async fn run<B: Backend>(&self, backend: &B, report: &Arc<Report>, plan: &Plan) -> Result<(), Failure> {
        if let Some(flow) = &self.flow {
            return Box::pin(flow.run(self, backend, report, plan)).await;
        }
        let check_answer = |task: &str, answer: &_| self.check_answer(task, answer);
        let crew = PlannedCrew { plan, wiring: &self.wiring, check_answer: &check_answer };
        run_crew(&Steps::new(backend, report), &StepPath::root(), crew).await
    }

    /// What the command line must know to open it again.
    pub fn options(&self) -> Inputs {
        self.flow.iter().filter_map(|flow| Some((FLOW_FILE.to_owned(), flow.file()?.into()))).collect()
    }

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

    /// The crew as the first release had it, which ignored knowledge, memory, skills and input files. `None` if that is
    /// this crew.
    pub(crate) fn without_knowledge(&self) -> Option<Self> {
        let has_keys =
            |crew: &Definition| crew.spec.knowledge_keys().next().is_some() || !crew.knowledge_faults.is_empty();
        let mut crew = self.0.crews().any(has_keys).then(|| Definition::clone(&self.0))?;
        crew.spec.forget_knowledge();
        crew.wiring = validate(&crew.spec, &mut Vec::new());
        crew.knowledge_faults.clear();
        crew.inner.values_mut().for_each(|inner| *inner = inner.without_knowledge().unwrap_or_else(|| inner.clone()));
        let fault = "this run began without knowledge, memory, skills and input files, so it goes on without them";
        crew.warnings.push(Place::default().warning(fault, "start a new run to have them"));
        Some(Self(Arc::new(crew)))
    }

    /// The same, for the key `a2a`.
    pub(crate) fn without_a2a(&self) -> Option<Self> {
        let has_any = |crew: &Definition| crew.spec.agents.values().any(|agent| !agent.a2a.is_empty());
        let mut crew = self.0.crews().any(has_any).then(|| Definition::clone(&self.0))?;
        crew.spec.agents.values_mut().for_each(|agent| agent.value.a2a.clear());
        crew.wiring = validate(&crew.spec, &mut Vec::new());
        crew.inner.values_mut().for_each(|inner| *inner = inner.without_a2a().unwrap_or_else(|| inner.clone()));
        let fault = "this run began without its `a2a` agents, so it goes on without them";
        crew.warnings.push(Place::default().warning(fault, "start a new run to have them"));
        Some(Self(Arc::new(crew)))
    }

    /// The crew as the first release had it, which left a placeholder such as `{Ticket ID}` as it was.
    pub(crate) fn with_plain_names(&self) -> Self {
        let mut crew = Definition::clone(&self.0);
        crew.spec.fills_plain_names_only = true;
        Self(Arc::new(crew))
    }

    /// The crew with these variables laid over its environment, each as a secret.
    pub(crate) fn with_secrets(&self, secrets: &BTreeMap<String, String>) -> Self {
        if secrets.is_empty() {
            return self.clone();
        }
        let mut crew = Definition::clone(&self.0);
        crew.folder.environment = crew.folder.environment.overlaid(secrets.clone());
        crew.spec.secrets.extend(secrets.keys().cloned());
        crew.inner.values_mut().for_each(|inner| *inner = inner.with_secrets(secrets));
        Self(Arc::new(crew))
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
            && self.0.flow == other.0.flow
            && self.0.inner == other.0.inner
    }
}

impl fmt::Debug for Crew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Crew").field(&self.0.spec).finish()
    }
}
